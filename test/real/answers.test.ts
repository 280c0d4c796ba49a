/** Real llama.cpp is checked under load and in its tool calls. */

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SMOL } from '../../benchmarks/llama.ts';
import { faultUnderLoad } from '../../benchmarks/proxy.ts';
import { seededRandom } from '../../src/core/base/random.ts';
import { parityCheck } from '../../src/index.ts';
import { benchAt, ROOT, scratch } from '../support/product.ts';
import { proxy } from '../support/sims.ts';
import { startLlama } from './llama-server.ts';

/** SmolLM2's own template has no tools, so the server gets this one. */
const TEMPLATE = join(ROOT, 'test/fixtures/tools.jinja');

test('tiny.gguf passes under load, and fails behind a proxy that swaps a reply in 20', async () => {
  const upstream = await startLlama();
  const load = {
    scenario: 'D(64,8)',
    concurrency: 16,
    requests: 240,
    verify: true,
    verifyShare: '50%',
  };
  expect((await benchAt(upstream, load)).run.exit_code).toBe(0);
  const url = await proxy(upstream, faultUnderLoad('swap', 8, seededRandom('swap')));
  expect((await benchAt(url, load)).run.exit_code).toBe(1);
});

test('a proxy that breaks tool calls only when streaming is caught', async () => {
  const out = scratch();
  const cases = join(out, 'cases.jsonl');
  const parameters = {
    type: 'object',
    properties: { city: { enum: ['Oslo', 'Lima'] } },
    required: ['city'],
  };
  const tools = [
    {
      type: 'function',
      function: { name: 'get_weather', description: 'Gives the weather.', parameters },
    },
  ];
  // SmolLM2 was not trained for tools, but it follows two examples.
  const ask = (city) => ({ role: 'user', content: `What is the weather in ${city}?` });
  const call = {
    id: 'call00000',
    type: 'function',
    function: { name: 'get_weather', arguments: '{"city": "Lima"}' },
  };
  const example = [
    ask('Lima'),
    { role: 'assistant', content: '', tool_calls: [call] },
    { role: 'tool', tool_call_id: call.id, content: 'ok' },
  ];
  writeFileSync(
    cases,
    JSON.stringify({ messages: [...example, ...example, ask('Oslo')], tools, expects_call: true }),
  );

  const upstream = await startLlama(join(SMOL, 'q8_0.gguf'), ['--chat-template-file', TEMPLATE]);
  const check = (url) =>
    parityCheck({ url, cases, out, replyTokens: 60, body: { cache_prompt: true } });
  expect(await check(upstream)).toMatchObject({ passed: true });
  const lose = (reply) => reply.replace(/"arguments":"(?:[^"\\]|\\.)+"/, '"arguments":""');
  const { outcome, message } = await check(
    await proxy(upstream, { reply: ({ stream }) => (stream ? lose : undefined) }),
  );
  expect([outcome, message]).toEqual([
    'failed',
    expect.stringContaining('every streamed reply differed'),
  ]);
});
