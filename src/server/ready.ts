/** A process's own signs of readiness. The token that ends a start-up is asked for from above. */

import { withoutCredentials } from '../base/secrets.ts';
import { expand, type Lookup } from '../base/variables.ts';
import type { Readiness } from '../schema/server.ts';
import { resolveEndpoint } from '../wire/endpoint.ts';
import { ask } from '../wire/http.ts';
import { isListening } from './ports.ts';

const ANSWER_TIMEOUT_MS = 5000;

/** The first condition that does not hold yet, in words. */
export async function unmetCondition(
  { port, http, log }: Readiness,
  state: { lookup: Lookup; hasLogged: boolean; signal: AbortSignal },
): Promise<string | undefined> {
  const { lookup, hasLogged, signal } = state;
  if (log !== undefined && !hasLogged) return `"${log}" in its log`;

  const number = port === undefined ? undefined : Number(expand(port, lookup));
  if (number !== undefined && !(await isListening('127.0.0.1', number)))
    return `port ${number} to open`;
  if (http === undefined) return undefined;

  const url = new URL(expand(http, lookup));
  const endpoint = { ...resolveEndpoint({ url: url.href }, {}), basePath: '' };
  const { failure } = await ask(
    endpoint,
    { route: url.pathname, timeoutMs: ANSWER_TIMEOUT_MS },
    signal,
  );
  if (!failure || failure.http_status === 204) return undefined;
  return `${withoutCredentials(url.href)} to answer with success (${failure.message})`;
}
