/** Each API against real llama.cpp, with a tiny random model. test/engines has real models, and vLLM. */

import { expect, test } from 'vitest';
import { doctor } from '../../src/index.ts';
import { countedBy, keeping } from '../support/counters.ts';
import { alarmsOf, BUSY_MACHINE, benchAt, findingOf } from '../support/product.ts';
import { serve } from '../support/scripted.ts';
import { startLlama } from './llama-server.ts';

const COUNTERS = ['llamacpp:prompt_tokens_total', 'llamacpp:tokens_predicted_total'];
const SCHEMA = {
  type: 'object',
  properties: { a: { type: 'boolean' } },
  required: ['a'],
  additionalProperties: false,
};
const EMBEDDING = ['--embeddings', '--pooling', 'mean'];

const tiny = (...flags) => startLlama(undefined, flags);

const audit = BUSY_MACHINE;
const bench = (url, options) => benchAt(url, { audit, warmup: 0, requests: 4, ...options });

test.each(['chat', 'completions', 'responses', 'messages'])(
  "%s is valid, streamed and not, and its totals equal the server's counters",
  async (api) => {
    const url = await tiny();
    for (const stream of [true, false]) {
      const [, before] = await countedBy(url, COUNTERS);
      const options = { api, stream, scenario: 'D(100,16)', ...keeping(COUNTERS) };
      const { cell } = await bench(url, options);
      const { verdict, tokens, metrics, trials } = cell;
      expect([verdict, alarmsOf(cell)]).toEqual(['valid', []]);
      expect(tokens).toMatchObject({ input: 400, output: 64 });
      // Its counter of input leaves out the tokens that came from its cache.
      expect(COUNTERS.map((name) => metrics.counter[name])).toEqual([400 - tokens.cached, 64]);
      // Each probe makes one token.
      const [, after] = await countedBy(url, COUNTERS);
      expect(after - before).toBe(64 + trials[0].engine.probes);
      expect(metrics.ttft_ms?.n).toBe(stream ? 4 : undefined);
      expect(findingOf(cell, 'unforced-length') !== undefined).toBe(api === 'messages');
    }
  },
);

test.each([
  ['embeddings', EMBEDDING],
  ['rerank', ['--reranking']],
])('%s is valid with a batch', async (api, flags) => {
  const { cell } = await bench(await tiny(...flags), { api, scenario: 'D(50)', batch: 3 });
  expect([cell.verdict, cell.tokens, cell.inputs]).toEqual([
    'valid',
    { input: 600 },
    { count: 12, tokens: 600, batch: 3 },
  ]);
  expect(cell.metrics.input_tokens_per_s / cell.metrics.inputs_per_s).toBeCloseTo(50, 1);
});

test('token ids give exact lengths', async () => {
  const url = await tiny(...EMBEDDING);
  for (const [options, length] of [
    [{ api: 'completions', scenario: 'D(37,4)' }, 37],
    [{ api: 'embeddings', scenario: 'D(37)', batch: 2 }, 74],
  ]) {
    const { cell, records } = await bench(url, { tokenIds: true, ...options });
    expect(cell.verdict).toBe('valid');
    expect(records.map(({ tokens }) => [tokens.source, tokens.input])).toEqual(
      Array(4).fill(['usage', length]),
    );
  }
});

test('a schema is never forced, which would abort the server', async () => {
  const url = await tiny('--no-jinja');
  const response_format = { type: 'json_schema', json_schema: { name: 'reply', schema: SCHEMA } };
  for (const asked of [{ responseFormat: JSON.stringify(SCHEMA) }, { body: { response_format } }]) {
    const { cell, records } = await bench(url, { scenario: 'D(100,200)', ...asked });
    expect(cell.verdict).toBe('valid');
    // This model never stops by itself, so only the schema can have ended these replies.
    expect(records.map((record) => record.finish_reason)).toEqual(Array(4).fill('stop'));
    expect(findingOf(cell, 'unforced-length').message).toMatch(/4 of 4 .* a format/);
  }
  expect((await fetch(`${url}/health`)).ok).toBe(true);
});

test('what the server ignores or lacks is refused before the load', async () => {
  const url = await tiny('--no-jinja');
  const refusals = [
    ...['responses', 'messages'].map((api) => [
      { api, responseFormat: JSON.stringify(SCHEMA) },
      `the server ignores one on the ${api} API`,
    ]),
    ...['chat', 'responses', 'messages'].map((api) => [{ api, images: 1 }, 'with an --mmproj']),
    [
      { api: 'rerank', scenario: 'D(50)' },
      /does not serve the rerank API .* It serves chat, completions, responses, messages;/,
    ],
  ];
  for (const [options, message] of refusals)
    await expect(bench(url, { scenario: 'D(100,200)', ...options })).rejects.toThrow(message);
  // The probes together made fewer tokens than one request of a load would have.
  expect((await countedBy(url, COUNTERS))[1]).toBeLessThan(200);
});

test("an input that fits the context but not the server's batch is refused before the load", async () => {
  const url = await tiny(...EMBEDDING, '-b', '256', '-ub', '256');
  await expect(bench(url, { api: 'embeddings', scenario: 'D(300)' })).rejects.toThrow(
    /refused a prompt of 300 tokens .*batch size/,
  );
});

test("a reranking server's vectors of zeros fail", async () => {
  // Many of its vectors hold stray numbers among the zeros, so each request asks for several.
  const options = { api: 'embeddings', scenario: 'D(50)', batch: 8 };
  const { cell } = await bench(await tiny('--reranking'), options);
  expect([cell.verdict, Object.keys(cell.requests.failed_by_cause)]).toEqual([
    'invalid',
    ['bad-result'],
  ]);
  expect(cell.findings[0].message).toMatch(/is all zeros|not a finite number/);
});

test.each(['responses', 'messages'])('%s carries turns with tools', async (api) => {
  const options = { api, scenario: 'D(200,8)', turns: 3, tools: 2, requests: 3 };
  const { cell, records } = await bench(await tiny('-np', '1'), options);
  expect([cell.verdict, cell.requests.ok, cell.tokens.output]).toEqual(['valid', 3, 24]);
  const [first, second, third] = records.map(({ tokens }) => tokens);
  // The server finds a turn's history in its cache only if it was sent as before.
  expect(second.cached).toBeGreaterThan(0.9 * first.input);
  expect(third.cached).toBeGreaterThan(0.9 * second.input);
});

test('doctor lists the APIs that the server was started for', async () => {
  const { apis } = await doctor({ url: await tiny(...EMBEDDING) });
  expect(apis).toEqual(['chat', 'completions', 'responses', 'messages', 'embeddings']);
});

test('a server whose model cannot generate is not taken for one that is still loading', async () => {
  // The tiny model always generates, so this script answers as llama.cpp does with an encoder.
  const error = { message: 'the current context does not logits computation. skipping' };
  const answer = (call) =>
    call.target === '/v1/embeddings'
      ? call.json(200, { data: [{ index: 0, embedding: [1] }], usage: { prompt_tokens: 3 } })
      : call.json(500, { error });
  const { url } = await serve(answer, { probe: answer });
  await expect(bench(url)).rejects.toThrow(/does not serve the chat API .* It serves embeddings;/);
  expect(await doctor({ url })).toMatchObject({
    measurable: true,
    apis: ['embeddings'],
    features: { chat: { status: 'missing', remedy: 'Measure it with --api embeddings.' } },
  });
});
