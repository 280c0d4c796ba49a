/** A process's own signs of readiness. The token that ends a start-up is asked for from above. */
import { withoutCredentials } from '../base/secrets.ts';
import { expand, type Lookup } from '../base/variables.ts';
import type { Readiness } from '../schema/server.ts';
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

  const url = expand(http, lookup);
  const answer = await fetch(url, {
    redirect: 'manual',
    signal: AbortSignal.any([signal, AbortSignal.timeout(ANSWER_TIMEOUT_MS)]),
  }).catch(() => undefined);
  await answer?.body?.cancel().catch(() => {});
  if (answer?.ok) return undefined;
  return `${withoutCredentials(url)} to answer${answer ? ` with success, not ${answer.status}` : ''}`;
}
