/** A simulated OpenAI-compatible server. It shares no parser with the client that measures it. */
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { z } from 'zod';
import { messageOf, UsageError } from '../base/errors.ts';
import { Engine, type Sequence } from './engine.ts';
import { type Fault, faultsOf } from './faults.ts';
import type { SimOptions } from './options.ts';
import { PrefixCache } from './prefix-cache.ts';
import { sendJson, startReply } from './reply.ts';
import { type GenerationRequest, generationRequest, tokenise } from './request.ts';

export interface Sim {
  url: string;
  close(): Promise<void>;
}

const MAX_BODY_BYTES = 64 * 1024 * 1024;
const DEFAULT_OUTPUT_TOKENS = 16;

function refuse(response: ServerResponse, code: number, message: string): void {
  sendJson(response, code, { error: { message, code } });
}

export async function startSim(options: SimOptions): Promise<Sim> {
  const generate = createGenerator(options);
  const model = { id: options.model, owned_by: 'tokendyno-sim', max_model_len: options.context };

  const route = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const name = `${request.method} ${request.url?.split('?')[0]}`;
    if (name === 'GET /health') return sendJson(response, 200, { status: 'ok' });
    if (name === 'GET /v1/models') {
      return sendJson(response, 200, { object: 'list', data: [{ object: 'model', ...model }] });
    }
    if (!/^POST \/v1\/(chat\/)?completions$/.test(name))
      return refuse(response, 404, 'No such route.');
    if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) {
      return refuse(response, 413, 'The body needs a Content-Length of at most 64 MiB.');
    }

    const body = generationRequest.safeParse(await json(request));
    if (!body.success) return refuse(response, 400, z.prettifyError(body.error));
    return generate(body.data, name.includes('/chat/'), response);
  };

  const server = createServer((request, response) => {
    route(request, response).catch((error: unknown) => refuse(response, 400, messageOf(error)));
  });
  server.listen({ host: options.host, port: options.port, backlog: 4096 });
  await once(server, 'listening').catch((error: unknown) => {
    throw new UsageError(`cannot listen: ${messageOf(error)}. Choose another --port.`);
  });

  const { address, family, port } = server.address() as AddressInfo;
  return {
    url: `http://${family === 'IPv6' ? `[${address}]` : address}:${port}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

function createGenerator(options: SimOptions) {
  const cache = new PrefixCache(options.cacheTokens);
  const engine = new Engine({
    prefillMs: options.prefill,
    decodeMs: options.decode,
    decodePerRequestMs: options.decodePerRequest,
    maxBatch: options.maxBatch,
  });
  let requests = 0;
  let longRequests = 0;

  return (request: GenerationRequest, isChat: boolean, response: ServerResponse): void => {
    const { model, context } = options;
    const asked = request.max_completion_tokens ?? request.max_tokens ?? DEFAULT_OUTPUT_TOKENS;
    const tokens = tokenise(request);
    // One-token requests are spared, so that a client's probes find a server that looks healthy.
    const faults = asked > 1 ? faultsOf(++longRequests, options.fault) : new Set<Fault>();

    const refusal: [number, string] | false =
      ((request.model ?? model) !== model && [
        404,
        `The model "${request.model}" does not exist.`,
      ]) ||
      (tokens.length + asked > context && [
        400,
        `${tokens.length} prompt tokens and ${asked} new ones exceed the context of ${context}.`,
      ]) ||
      (faults.has('failed-requests') && [500, 'simulated failure']) ||
      (faults.has('throttled') && [429, 'simulated rate limit']);
    if (refusal) {
      refuse(response, ...refusal);
      return;
    }

    const inputTokens = Math.round(tokens.length * (faults.has('input-drift') ? 1.1 : 1));
    const falseHits = faults.has('cache-hits') ? Math.floor(inputTokens / 2) : 0;
    const cachedTokens = Math.max(cache.admit(tokens), falseHits);
    const outputTokens = faults.has('short-output') ? Math.ceil(asked / 2) : asked;

    const sequence: Sequence = {
      prefillTokens: inputTokens - cachedTokens,
      outputTokens,
      onToken: startReply(response, {
        id: `sim-${++requests}`,
        ...{ model, isChat, request, faults },
        ...{ inputTokens, cachedTokens, outputTokens },
      }),
    };
    response.on('close', () => engine.cancel(sequence));
    engine.submit(sequence);
  };
}
