/** Sound real engines must pass every check of their answers. */

import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { doctor, parityCheck, parityRecord } from '../../src/index.ts';
import { alarmsOf, benchAt } from '../support/product.ts';
import { PARTS, TRANSFORMERS, WEIGHTS } from './parts.ts';
import { startByHand } from './processes.ts';

const out = mkdtempSync(join(tmpdir(), 'tokendyno-test-'));
const [native, own, prompts] = ['native.json', 'own.json', 'chats.jsonl'].map((name) =>
  join(out, name),
);
const recording = { api: 'chat', prompts, maxTokens: 10, force: true };

beforeAll(async () => {
  const say = (role, content) => ({ role, content });
  const chats = [
    [say('system', 'Answer in one word.'), say('user', 'What is the capital of France?')],
    [say('user', 'Say: 東京 🎉'), say('assistant', '東京 🎉'), say('user', 'Say: 東京 🎉')],
    [say('user', `${'The key is in the blue jar. '.repeat(20)}Where is the key?`)],
  ];
  writeFileSync(prompts, chats.map((messages) => JSON.stringify({ messages })).join('\n'));
  await parityRecord({
    ...recording,
    library: 'transformers',
    python: TRANSFORMERS,
    model: WEIGHTS,
    reference: native,
  });
});
afterAll(() => rmSync(out, { recursive: true }));

const NAMES = ['llama.cpp-metrics', 'vllm', 'sglang-metrics', 'ollama'];

describe.each(PARTS.filter(({ name }) => NAMES.includes(name)))('$name', (part) => {
  let server = {};
  beforeAll(async () => {
    server = await startByHand(part);
    await doctor({ url: server.url, startupTimeout: '8m' });
  });
  afterAll(() => server.stop());
  const check = (options) => parityCheck({ url: server.url, out, concurrency: 1, ...options });
  const problemsOf = ({ outcome, message, modes }) =>
    outcome === 'passed' ? [] : [message, JSON.stringify(modes.flatMap((mode) => mode.prompts))];

  test.each(['chat', 'completions'])(
    'verify passes in the %s API, and the audit is quiet',
    async (api) => {
      const load = {
        api,
        scenario: 'D(64,8)',
        concurrency: 2,
        requests: 12,
        verify: true,
        verifyShare: '50%',
      };
      const { cell, run } = await benchAt(server.url, load);
      const isByText = part.name === 'ollama' && api === 'completions';
      expect([run.reason, alarmsOf(cell).filter((code) => code !== 'drift')]).toEqual([
        expect.stringMatching(/^1 gate passed/),
        [],
      ]);
      expect(cell.trials[0].verification.judged_by).toBe(isByText ? 'text' : 'logprobs');
    },
  );

  test('it agrees with itself through chat', async () => {
    await parityRecord({ ...recording, url: server.url, reference: own });
    expect(problemsOf(await check({ reference: own }))).toEqual([]);
  });

  // Ollama serves quantised weights here, and does not report its cache hits.
  test.runIf(part.name !== 'ollama')('it agrees with transformers through chat', async () => {
    const result = await check({ reference: native, distance: true });
    expect(problemsOf(result)).toEqual([]);
    expect(result.distance.kl_divergence.value).toBeLessThan(1e-4);
    expect(result.distance.method).toBe(part.name === 'vllm' ? 'prompt-logprobs' : 'by-position');
  });

  test.runIf(part.name !== 'ollama')('it gives the same answers from its cache', async () => {
    await parityRecord({
      url: server.url,
      reference: own,
      lengths: 160,
      maxTokens: 4,
      force: true,
    });
    const result = await check({ reference: own, batchSizes: 1, cache: 'warm' });
    expect([problemsOf(result), result.modes.at(-1).cache_hits]).toEqual([[], 3]);
  });
});
