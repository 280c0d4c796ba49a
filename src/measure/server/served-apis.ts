/** Finds out which APIs a server has. */

import { API_TRAITS, type Api } from '../../core/schema/apis.ts';
import type { DialectName, RequestSettings } from '../../core/schema/settings.ts';
import type { Endpoint } from '../transport/endpoint.ts';
import type { Outcome } from '../transport/exchange.ts';
import { probe } from '../transport/probe.ts';
import { shapeRequests } from '../transport/request.ts';

/** The Responses API takes no lower limit at OpenAI. */
const MOST_PROBE_TOKENS = 16;
const PATIENCE_MS = 15_000;

export interface Asked {
  endpoint: Endpoint;
  dialect: DialectName;
  model: string;
  request: RequestSettings;
}

/** A status alone does not tell, since llama.cpp answers a bad request to Messages with 500. So each API gets a real one. */
export async function servedAmong(
  apis: readonly Api[],
  { endpoint, dialect, model, request }: Asked,
  signal: AbortSignal,
): Promise<Api[]> {
  const request_ms = Math.min(PATIENCE_MS, request.timeouts.request_ms);
  const timeouts = { ...request.timeouts, request_ms };
  const served: Api[] = [];
  for (const api of apis) {
    const settings = { ...request, api, body: {}, stream: undefined, ignore_eos: false };
    const shape = shapeRequests(endpoint, dialect, model, settings, ['temperature']);
    const send = (maxTokens: number): Promise<Outcome> =>
      probe(endpoint, shape, { text: 'Hello', maxTokens }, timeouts, signal);
    const first = await send(1);
    const mayBeTooShort = first.failure?.http_status === 400 && API_TRAITS[api].generates;
    const { failure } = mayBeTooShort ? await send(MOST_PROBE_TOKENS) : first;
    if (!failure || failure.cause === 'empty') served.push(api);
  }
  return served;
}
