/** A simulated OpenAI-compatible server. It shares no parser with the client that measures it. */

import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import * as z from 'zod';
import { messageOf, UsageError } from '../core/base/errors.ts';
import { Generator } from './generator.ts';
import { messages } from './messages.ts';
import type { SimOptions } from './options.ts';
import { embeddings, type PoolingRequest, rerank } from './pooling.ts';
import { refuse, sendJson } from './reply.ts';
import { generationRequest } from './request.ts';
import { responses } from './responses.ts';
import { type GeneratingApi, openAi } from './wording.ts';

export interface Sim {
  url: string;
  close(): Promise<void>;
}

const MAX_BODY_BYTES = 64 * 1024 * 1024;

const GENERATING: Record<string, GeneratingApi> = {
  'POST /v1/chat/completions': openAi(true),
  'POST /v1/completions': openAi(false),
  'POST /v1/responses': responses,
  'POST /v1/messages': messages,
};

const POOLING: Record<string, (body: unknown) => PoolingRequest> = {
  'POST /v1/embeddings': embeddings,
  'POST /v1/rerank': rerank,
};

export async function startSim(options: SimOptions): Promise<Sim> {
  const generator = new Generator(options);
  const models = [options.model, ...(options.adapters ?? [])].map((id) => ({
    object: 'model',
    id,
    root: options.model,
    owned_by: 'tokendyno-sim',
    max_model_len: options.context,
  }));

  const route = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const name = `${request.method} ${request.url?.split('?')[0]}`;
    if (name === 'GET /health') return sendJson(response, 200, { status: 'ok' });
    if (name === 'GET /metrics') return void response.end(generator.metrics());
    if (name === 'GET /server_info') return sendJson(response, 200, options);
    if (name === 'GET /v1/models') return sendJson(response, 200, { object: 'list', data: models });
    const [generating, pooling] = [GENERATING[name], POOLING[name]];
    if (!generating && !pooling) return refuse(response, 404, 'No such route.');
    if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) {
      return refuse(response, 413, 'The body needs a Content-Length of at most 64 MiB.');
    }

    const body = await json(request);
    if (pooling) generator.pool(pooling(body), response);
    if (generating)
      generator.generate(generationRequest.parse(generating.translate(body)), generating, response);
  };

  const server = createServer((request, response) => {
    route(request, response).catch((error: unknown) =>
      refuse(
        response,
        400,
        error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error),
      ),
    );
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
