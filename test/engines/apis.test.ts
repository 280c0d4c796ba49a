/** Each API with real models, on llama.cpp and vLLM. `install.sh api-models` prepares them. */

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mapValues } from 'es-toolkit';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { doctor } from '../../src/index.ts';
import { countedBy, keeping } from '../support/counters.ts';
import { alarmsOf, BUSY_MACHINE, benchAt, findingOf, scratch } from '../support/product.ts';
import { ENGINES, EXAMPLE, llama, vllm, WEIGHTS } from './parts.ts';
import { startByHand } from './processes.ts';

const EMBEDDER = join(EXAMPLE, 'sentence-transformers/all-MiniLM-L6-v2');
const RERANKER = join(EXAMPLE, 'cross-encoder/ms-marco-MiniLM-L6-v2');
const VISION = join(EXAMPLE, 'HuggingFaceTB/SmolVLM-256M-Instruct');
const ADAPTER = join(ENGINES, '.cache/adapter');

const VLLM_COUNTERS = ['vllm:prompt_tokens_total', 'vllm:generation_tokens_total'];
const SCHEMA = { type: 'object', properties: { a: { type: 'boolean' } }, required: ['a'] };

/** contract.test.ts holds these engines to the audit's limits on timing. These tests are about counts. */
const audit = BUSY_MACHINE;

/** Keeps one server up for the tests of a `describe`. */
function serving(command) {
  const server = {};
  beforeAll(async () => {
    Object.assign(server, await startByHand({ processes: { command } }));
    const expectHealthy = async () => expect((await fetch(`${server.url}/health`)).ok).toBe(true);
    await vi.waitFor(expectHealthy, { timeout: 480_000, interval: 500 });
  });
  afterAll(() => server.stop());
  server.bench = async (options) => {
    const result = await benchAt(server.url, { audit, warmup: 0, requests: 2, ...options });
    expect([result.cell.verdict, alarmsOf(result.cell)]).toEqual(['valid', []]);
    return result;
  };
  return server;
}

const vllmWith = (model) =>
  `${ENGINES}/bin/vllm serve ${model}/hub --host 127.0.0.1 --port $PORT --dtype float32 --enforce-eager --kv-cache-memory-bytes 1G`;

describe.each([
  ['llama.cpp', 'embeddings', `${llama('$PORT', EMBEDDER)} --embeddings`],
  ['llama.cpp', 'rerank', `${llama('$PORT', RERANKER)} --reranking`],
  ['vLLM', 'embeddings', vllmWith(EMBEDDER)],
  ['vLLM', 'rerank', vllmWith(RERANKER)],
])('%s for %s', (engine, api, command) => {
  const server = serving(command);

  test.each(api === 'embeddings' ? [false, true] : [false])(
    'a batch is valid, with token ids %s',
    async (tokenIds) => {
      // llama.cpp counts no tokens of these APIs.
      const counters = engine === 'vLLM' ? [VLLM_COUNTERS[0]] : [];
      const options = { api, tokenIds, scenario: 'D(50)', batch: 4, ...keeping(counters) };
      const { cell } = await server.bench(options);
      expect([cell.tokens, cell.inputs.count]).toEqual([{ input: 400 }, 8]);
      for (const name of counters) expect(cell.metrics.counter[name]).toBe(400);
    },
  );

  test('doctor and bench name the API that it has in place of chat', async () => {
    const { measurable, apis } = await doctor({ url: server.url });
    expect([measurable, apis[0] === 'chat', apis.includes(api)]).toEqual([true, false, true]);
    await expect(server.bench({})).rejects.toThrow(
      new RegExp(`does not serve the chat API .* It serves .*${api}`),
    );
  });
});

const QUESTION = 'What is the capital of France? Answer with one word.';
const LIMIT = 24;

/** The model answers this workload's two prompts in a few tokens, unless it is made to go on. */
function shortAnswers() {
  const dataset = join(scratch(), 'prompts.txt');
  writeFileSync(dataset, `${QUESTION}\n${QUESTION}\n`);
  return { scenario: undefined, dataset, verbatim: true, outputTokens: LIMIT, tokenizer: WEIGHTS };
}

/** `choices` has the fields with which the engine's own manual chooses the base and the adapter. */
function testAdapter(server, choices) {
  test("each model's requests get that model's reply", async () => {
    const direct = {};
    for (const [name, fields] of Object.entries(choices)) {
      const messages = [{ role: 'user', content: QUESTION }];
      const answer = await fetch(`${server.url}/v1/chat/completions`, {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ messages, temperature: 0, max_tokens: LIMIT, ...fields }),
      });
      direct[name] = (await answer.json()).usage.completion_tokens;
    }
    // No text is stored, so the length of a reply has to show which model wrote it.
    expect(direct.noise).not.toBe(direct.smol);

    const models = { smol: 1, noise: 1 };
    const { cell } = await server.bench({ ...shortAnswers(), models, ignoreEos: false });
    expect(mapValues(cell.models, ({ tokens }) => tokens.output)).toEqual(direct);
  });
}

describe('llama.cpp with an adapter', () => {
  testAdapter(serving(`${llama('$PORT')} --lora ${ADAPTER}/noise.gguf --no-cache-prompt`), {
    smol: { lora: [{ id: 0, scale: 0 }] },
    noise: { lora: [{ id: 0, scale: 1 }] },
  });
});

describe('vLLM', () => {
  const server = serving(
    `${vllm} --enable-prompt-tokens-details --enable-auto-tool-choice --tool-call-parser hermes --enable-lora --lora-modules noise=${ADAPTER}`,
  );
  // With a tokenizer, calibration takes few probes.
  const bench = (options) => server.bench({ tokenizer: WEIGHTS, scenario: 'D(40,6)', ...options });

  describe.each(['chat', 'completions', 'responses', 'messages'])('%s', (api) => {
    test.each([true, false])(
      "totals equal the server's counters, with stream %s",
      async (stream) => {
        const [, before] = await countedBy(server.url, VLLM_COUNTERS);
        const { cell } = await bench({ api, stream, concurrency: 2, ...keeping(VLLM_COUNTERS) });
        expect(cell.tokens).toMatchObject({ input: 80, output: 12 });
        expect(VLLM_COUNTERS.map((name) => cell.metrics.counter[name])).toEqual([80, 12]);
        const [, after] = await countedBy(server.url, VLLM_COUNTERS);
        expect(after - before).toBe(12 + cell.trials[0].engine.probes);
        expect(findingOf(cell, 'unforced-length')).toBeUndefined();
      },
    );
  });

  test('min_tokens forces a reply on messages that would end sooner', async () => {
    const options = { api: 'messages', ...shortAnswers(), requests: 1 };
    expect((await bench(options)).cell.tokens.output).toBe(LIMIT);
    expect((await bench({ ...options, ignoreEos: false })).cell.tokens.output).toBeLessThan(LIMIT);
  });

  test('token ids give exact lengths', async () => {
    const { records } = await bench({ api: 'completions', tokenIds: true, scenario: 'D(37,2)' });
    expect(records.map(({ tokens }) => tokens.input)).toEqual([37, 37]);
  });

  test.each(['chat', 'responses', 'messages'])('%s takes a schema, unforced', async (api) => {
    const { cell } = await bench({ api, responseFormat: JSON.stringify(SCHEMA), requests: 1 });
    expect(findingOf(cell, 'unforced-length').message).toMatch(/a format/);
  });

  test.each(['responses', 'messages'])('%s carries turns with tools', async (api) => {
    const { cell } = await bench({ api, scenario: 'D(140,4)', turns: 2, tools: 1 });
    expect([cell.tokens.output, cell.turns[2].tokens.cached]).toEqual([8, 128]);
  });

  test('images and embeddings are refused before the load', async () => {
    await expect(bench({ images: 1 })).rejects.toThrow(/has images, and the server refuses/);
    await expect(bench({ api: 'embeddings', scenario: 'D(50)' })).rejects.toThrow(
      /does not serve the embeddings API .* It serves chat, completions, responses, messages;/,
    );
  });

  testAdapter(server, { smol: { model: 'smol' }, noise: { model: 'noise' } });
});

describe('llama.cpp with a vision model', () => {
  const server = serving(`${llama('$PORT', VISION)} --mmproj ${VISION}/mmproj.gguf`);

  test('each image is encoded, and none comes from the cache', async () => {
    const { records } = await server.bench({
      images: 1,
      imageSize: '256x256',
      scenario: 'D(20,4)',
    });
    expect(records).toHaveLength(2);
    // The model gives each tile of an image 64 tokens.
    for (const { tokens } of records) {
      expect(tokens.input - tokens.cached).toBeGreaterThan(64);
      expect(tokens.cached).toBeLessThan(20);
    }
  });
});
