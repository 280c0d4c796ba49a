/** Says how a first suite reaches its server, with a variable in the place of each secret. */

import { relative, resolve } from 'node:path';
import { isEqual, mapValues } from 'es-toolkit';
import type { KnownSecrets } from '../../core/base/known-secrets.ts';
import type { ConnectionOptions } from '../../core/options/connection.ts';
import { parseUrl } from '../../measure/transport/endpoint.ts';

export interface FirstConnection {
  keys: Record<string, string | Record<string, string> | undefined>;
  /** The user must set each of these variables to the value that it describes. */
  variables: Record<string, string>;
}

/** `baseUrl` is the URL that answered, and `folder` is the suite's. */
export function connectionOf(
  { url, apiKeyEnv, headers, ca, proxy }: ConnectionOptions,
  { baseUrl, isStarted, folder }: { baseUrl?: string; isStarted: boolean; folder: string },
  secrets: KnownSecrets,
): FirstConnection {
  const variables: Record<string, string> = {};
  const isSecret = (written: object): boolean => !isEqual(secrets.hideInSettings(written), written);
  const byVariable = (name: string, meaning: string): string => {
    variables[name] = meaning;
    return `$${name}`;
  };
  // A suite reads a dollar sign as the start of a variable.
  const literal = (value: string): string => value.replaceAll('$', () => '$$');
  const address = (key: string, value: string | undefined): string | undefined => {
    if (value === undefined) return undefined;
    const { username, password } = parseUrl(value, key);
    return username || password || isSecret({ [key]: value })
      ? byVariable(`SERVER_${key.toUpperCase()}`, `what you gave as --${key}`)
      : literal(value);
  };

  const keys = {
    ...(isStarted
      ? { url: launchedUrl(baseUrl, secrets) }
      : {
          url: address('url', url),
          proxy: address('proxy', proxy),
          ca: ca && relative(folder, resolve(ca)),
        }),
    'api-key-env': apiKeyEnv,
    headers:
      headers &&
      mapValues(headers, (value, name) =>
        isSecret({ headers: { [name]: value } })
          ? byVariable(
              `HEADER_${name.toUpperCase().replace(/\W/g, '_')}`,
              `the value of the header ${name}`,
            )
          : literal(value),
      ),
  };
  return { keys, variables };
}

/** A server that the suite starts needs a URL only if its API is not under `/v1`. */
function launchedUrl(baseUrl: string | undefined, secrets: KnownSecrets): string | undefined {
  const path = baseUrl ? new URL(baseUrl).pathname : '/v1';
  return /^\/(v1)?$/.test(path) ? undefined : secrets.hide(`http://127.0.0.1:$PORT${path}`);
}
