import { now } from '../../core/base/clock.ts';
import type { Timeouts } from '../../core/schema/settings.ts';
import { API_DEFINITIONS } from '../apis/apis.ts';
import type { Connection } from './connection.ts';
import type { Endpoint } from './endpoint.ts';
import { Exchange, type Outcome, unsent } from './exchange.ts';
import type { RequestShape } from './request.ts';
import { serialise } from './serialise.ts';
import { SocketConnection } from './socket-connection.ts';

const TIMEOUT_CHECK_MS = 50;

export interface ProbeRequest {
  text: string;
  maxTokens: number;
  tools?: unknown[];
}

/** Sends a prompt in the same way as a measured request. It throws only if `signal` aborts. */
export async function probe(
  endpoint: Endpoint,
  shape: RequestShape,
  { text, maxTokens, tools }: ProbeRequest,
  timeouts: Timeouts,
  signal: AbortSignal,
): Promise<Outcome> {
  const context = { api: API_DEFINITIONS[shape.api], timeouts, secrets: endpoint.secrets };
  const bytes = serialise(shape, [{ role: 'user', content: text }], maxTokens, { tools });

  let connection: Connection;
  try {
    // Many probes connect at once, and Node warns of more than ten listeners on one signal.
    connection = await SocketConnection.open(endpoint, AbortSignal.any([signal]));
  } catch (error) {
    signal.throwIfAborted();
    return unsent(error, context);
  }

  const exchange = new Exchange(connection, { bytes, maxTokens, keepsText: false }, context);
  const watch = setInterval(
    () => (signal.aborted ? exchange.cutOff() : exchange.checkTimeouts(now())),
    TIMEOUT_CHECK_MS,
  );
  const outcome = await exchange.outcome;
  clearInterval(watch);
  connection.close();

  signal.throwIfAborted();
  return outcome;
}
