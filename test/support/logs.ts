/** Replays a log at the simulator, and keeps what was said and what was sent. */

import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { runCommand } from './command.ts';
import { lines } from './datasets.ts';
import { scratch } from './product.ts';
import { simulate } from './sims.ts';

/** `refuses` may give the message of an error for a body. */
export async function recordingServer({ refuses = () => false, ...sim } = {}) {
  const upstream = await simulate(sim);
  const [seen, fetched] = [[], []];
  const server = createServer(async (request, response) => {
    const sent = await text(request);
    const body = sent ? JSON.parse(sent) : undefined;
    if (!body) fetched.push(request.url);
    if (body && !request.headers['x-tokendyno-warm-up']) seen.push({ url: request.url, body });
    if (body && refuses(body))
      return response.writeHead(400).end(JSON.stringify({ error: { message: refuses(body) } }));
    const answer = await fetch(upstream + request.url, {
      method: request.method,
      body: sent || undefined,
    });
    response.writeHead(answer.status, { 'content-type': answer.headers.get('content-type') ?? '' });
    for await (const piece of answer.body ?? []) response.write(piece);
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, seen, fetched };
}

/** Each of `files` is a list of rows, or its content. */
export function folderWith(files) {
  const cwd = scratch();
  for (const [name, content] of Object.entries(files))
    writeFileSync(join(cwd, name), Array.isArray(content) ? lines(content) : content);
  return cwd;
}

/** The first file is the dataset. One user sends the rows in order, so the measured requests are the last that the server saw. */
export async function replay(files, flags = [], serverOptions = {}) {
  const { url, seen } = await recordingServer(serverOptions);
  const dataset = flags.includes('--mix') ? [] : ['--dataset', Object.keys(files)[0]];
  const result = await runCommand(
    ['bench', '--url', url, ...dataset, '--concurrency', 1, '--json', ...flags],
    { cwd: folderWith(files) },
  );
  const cell = result.stdout.includes('"cells"') ? result.json.cells[0] : undefined;
  const count = cell?.requests?.sent ?? 0;
  const sent = seen.slice(seen.length - count);
  const { code, store, stdout } = result;
  const said = result.stderr.replace(/\s+/g, ' ');
  return { code, store, stdout, said, cell, sent, bodies: sent.map(({ body }) => body) };
}

export const user = (content) => ({ role: 'user', content });

/** The names are those of `StandardLoggingPayload` in LiteLLM 1.115. */
export const callbackRow = (second, more = {}) => ({
  id: `chatcmpl-${second}`,
  call_type: 'acompletion',
  stream: true,
  status: 'success',
  prompt_tokens: 50,
  completion_tokens: 6,
  startTime: 1760000000.25 + second,
  endTime: 1760000009.5 + second,
  model: 'hosted_vllm/deployment',
  model_group: 'sim',
  api_base: 'http://127.0.0.1:1',
  metadata: { user_api_key_hash: 'hash' },
  cache_hit: null,
  messages: [user('Where is my parcel?')],
  model_parameters: { temperature: 0.3, max_tokens: 900 },
  ...more,
});

/** The names are those of its `SpendLogsPayload`. */
export const spendRow = (second, request = {}, more = {}) => ({
  request_id: `chatcmpl-${second}`,
  call_type: 'acompletion',
  api_key: 'hashed-key',
  prompt_tokens: 50,
  completion_tokens: 6,
  startTime: new Date(1760000000000 + 1000 * second).toISOString(),
  model: 'hosted_vllm/deployment',
  model_group: 'sim',
  cache_hit: 'False',
  messages: '{}',
  proxy_server_request: JSON.stringify(request),
  status: 'success',
  ...more,
});

const otlpValue = (value) =>
  Number.isInteger(value)
    ? { intValue: String(value) }
    : {
        [{ number: 'doubleValue', boolean: 'boolValue' }[typeof value] ?? 'stringValue']:
          typeof value === 'object' ? JSON.stringify(value) : value,
      };

export const span = (ms, attributes = {}, more = {}) => ({
  spanId: `span${ms}`,
  startTimeUnixNano: String(1760000000123456789n + BigInt(ms) * 1000000n),
  attributes: Object.entries({
    'operation.name': 'chat',
    'request.model': 'sim',
    'usage.input_tokens': 50,
    'usage.output_tokens': 6,
    ...attributes,
  }).map(([key, value]) => ({ key: `gen_ai.${key}`, value: otlpValue(value) })),
  ...more,
});

export const exported = (spans) => ({ resourceSpans: [{ resource: {}, scopeSpans: [{ spans }] }] });

export const batchRequest = (id) => ({
  custom_id: id,
  method: 'POST',
  url: '/v1/chat/completions',
  body: { model: 'sim', messages: [user(`Question ${id}`)], max_tokens: 100 },
});

export const batchReply = (id, output, more = {}) => ({
  id: `batch_req_${id}`,
  custom_id: id,
  response: { status_code: 200, body: { usage: { prompt_tokens: 20, completion_tokens: output } } },
  error: null,
  ...more,
});
