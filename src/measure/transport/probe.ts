import { now } from '../../core/base/clock.ts';
import { API_TRAITS } from '../../core/schema/apis.ts';
import type { Message } from '../../core/schema/conversation.ts';
import type { RequestShape } from '../../core/schema/request-shape.ts';
import type { Timeouts } from '../../core/schema/settings.ts';
import type { Connection } from './connection.ts';
import type { Endpoint } from './endpoint.ts';
import { Exchange, type Outcome, unsent } from './exchange.ts';
import { serialise } from './serialise.ts';
import { SocketConnection } from './socket-connection.ts';

const TIMEOUT_CHECK_MS = 50;

export interface ProbeRequest {
  text: string;
  maxTokens: number;
  tools?: unknown[];
  /** This is sent in place of the text. */
  message?: Message;
}

/** A probe's query is one token, which calibration counts as part of the template. */
const QUERY: Message = { role: 'user', content: 'a' };

/** Sends a prompt in the same way as a measured request. It throws only if `signal` aborts. */
export async function probe(
  endpoint: Endpoint,
  shape: RequestShape,
  { text, maxTokens, tools, message = { role: 'user', content: text } }: ProbeRequest,
  timeouts: Timeouts,
  signal: AbortSignal,
): Promise<Outcome> {
  const context = { timeouts, secrets: endpoint.secrets };
  const { generates, hasQuery } = API_TRAITS[shape.api];
  const bytes = serialise(shape, hasQuery ? [QUERY, message] : [message], maxTokens, { tools });
  const request = { bytes, shape, maxTokens, inputs: generates ? undefined : 1, keepsText: true };

  let connection: Connection;
  try {
    // Many probes connect at once, and Node warns of more than ten listeners on one signal.
    connection = await SocketConnection.open(endpoint, AbortSignal.any([signal]));
  } catch (error) {
    signal.throwIfAborted();
    return unsent(request, error, context);
  }

  const exchange = new Exchange(connection, request, context);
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
