/** A simulated OpenAI-compatible server. It shares no parser with the client that measures it. */

import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import * as z from 'zod';
import { messageOf, UsageError } from '../core/base/errors.ts';
import { Generator } from './generator.ts';
import type { SimOptions } from './options.ts';
import { refuse, sendJson } from './reply.ts';
import { generationRequest } from './request.ts';

export interface Sim {
  url: string;
  close(): Promise<void>;
}

const MAX_BODY_BYTES = 64 * 1024 * 1024;

export async function startSim(options: SimOptions): Promise<Sim> {
  const generator = new Generator(options);
  const model = {
    object: 'model',
    id: options.model,
    root: options.model,
    owned_by: 'tokendyno-sim',
    max_model_len: options.context,
  };

  const route = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const name = `${request.method} ${request.url?.split('?')[0]}`;
    if (name === 'GET /health') return sendJson(response, 200, { status: 'ok' });
    if (name === 'GET /metrics') return void response.end(generator.metrics());
    if (name === 'GET /server_info') return sendJson(response, 200, options);
    if (name === 'GET /v1/models')
      return sendJson(response, 200, { object: 'list', data: [model] });
    if (!/^POST \/v1\/(chat\/)?completions$/.test(name))
      return refuse(response, 404, 'No such route.');
    if (!(Number(request.headers['content-length']) <= MAX_BODY_BYTES)) {
      return refuse(response, 413, 'The body needs a Content-Length of at most 64 MiB.');
    }

    const body = generationRequest.safeParse(await json(request));
    if (!body.success) return refuse(response, 400, z.prettifyError(body.error));
    return generator.generate(body.data, name.includes('/chat/'), response);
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
