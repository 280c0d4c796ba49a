export const REDACTED = '[redacted]';

/** A shorter value is a placeholder such as `x`, and hiding it would garble every message. */
const MIN_SECRET_LENGTH = 4;

const SECRET_NAME =
  /secret|passw(or)?d|credential|authorization|cookie|signature|(api|access|auth)[-_]?(key|token)|(^|[-_.])(key|token|auth|sig|pass|pat)$/i;

/** Whether a header, variable, flag or field of this name is likely to hold a secret. */
export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

export function redact(text: string, secrets: readonly string[]): string {
  return secrets
    .filter((secret) => secret.length >= MIN_SECRET_LENGTH)
    .sort((a, b) => b.length - a.length)
    .reduce((rest, secret) => rest.replaceAll(secret, REDACTED), text);
}

/** A copy of JSON data without the text of its secret-looking fields, and the text taken out. */
export function splitSecrets<Data>(data: Data): { visible: Data; secrets: string[] } {
  const secrets: string[] = [];
  const json = JSON.stringify(data, (name, value: unknown) => {
    if (typeof value !== 'string' || !isSecretName(name)) return value;
    secrets.push(value);
    return REDACTED;
  });
  return { visible: JSON.parse(json), secrets };
}
