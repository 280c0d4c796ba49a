/** Parity through chat, at length and from a cache, and the distance from a reference. */

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { parityCheck, parityRecord } from '../../src/index.ts';
import { oracle } from '../support/oracle.ts';
import { ROOT, scratch, storedText } from '../support/product.ts';
import { proxy, simulate } from '../support/sims.ts';
import { project } from '../support/suites.ts';

async function recorded(options = {}, url = undefined) {
  const out = scratch();
  const file = join(out, 'reference.json');
  const reference = await parityRecord({
    url: url ?? (await simulate()),
    reference: file,
    maxTokens: 8,
    ...options,
  });
  const check = (other, more) =>
    parityCheck({ url: other, reference: file, out: join(out, 'runs'), ...more });
  return {
    reference,
    out,
    check,
    checkWith: async (sim, more) => check(await simulate(sim), more),
  };
}

const behind = async (meddling) => proxy(await simulate(), meddling);

const outcomesOf = ({ modes }) => modes.map(({ outcome }) => outcome);

test('a wrong template and a dropped system prompt pass raw prompts, and fail through chat', async () => {
  const [raw, chat] = [await recorded(), await recorded({ api: 'chat' })];
  expect(await chat.checkWith({})).toMatchObject({
    passed: true,
    modes: [{}, { streamed: true }, {}],
  });
  expect((await raw.checkWith({ fault: 'wrong-template,no-system-prompt' })).passed).toBe(true);
  expect((await chat.checkWith({ fault: 'wrong-template' })).counts.FAIL).toBe(
    chat.reference.prompts.length,
  );

  expect((await chat.checkWith({ fault: 'wrong-template' }, { maxKl: 1 })).outcome).toBe('failed');

  const withSystem = chat.reference.prompts.filter(({ messages }) => messages[0].role === 'system');
  expect(await chat.checkWith({ fault: 'no-system-prompt' })).toMatchObject({
    counts: { FAIL: withSystem.length },
    message: expect.stringContaining('Check its chat template'),
  });
});

test('a prompt of the right length with another token fails by its ids', async () => {
  const { check } = await recorded({ api: 'chat' });
  const rename = (reply) => reply.replace(/("prompt_token_ids":\[)\d+/, '$17');
  const { modes } = await check(await behind({ reply: () => rename }));
  expect(modes[0].prompts[0].differences.at(-1).reason).toMatch(
    /token 0 of the server's prompt has the id 7/,
  );
});

test.each([
  ['loses a word', (reply) => reply.replace(/"content":" \w+"/, '"content":""')],
  ['loses its spaces', (reply) => reply.replaceAll('"content":" ', '"content":"')],
])('a stream that %s fails only the streamed mode', async (_, alter) => {
  const { check } = await recorded({ api: 'chat' });
  const result = await check(await behind({ reply: ({ stream }) => (stream ? alter : undefined) }));
  expect(outcomesOf(result)).toEqual(['passed', 'failed', 'passed']);
});

test('without logprobs on either side, the text is checked, and a note says what that cannot show', async () => {
  const textOnly = { fault: 'no-logprobs' };
  for (const [source, note] of [
    [{}, /server gave no logprobs/],
    [textOnly, /reference has no logprobs/],
  ]) {
    const { checkWith } = await recorded({ api: 'chat' }, await simulate(source));
    expect(await checkWith(textOnly)).toMatchObject({
      passed: true,
      notes: expect.arrayContaining([expect.stringMatching(note)]),
    });
    expect((await checkWith({ ...textOnly, weights: 1 })).outcome).toBe('failed');
  }
});

test("the user's conversations keep their turns, and stay out of the stored run", async () => {
  const prompts = join(scratch(), 'chats.jsonl');
  const messages = ['zygomycosis', 'yes', 'go on'].map((content, at) => ({
    role: at === 1 ? 'assistant' : 'user',
    content,
  }));
  writeFileSync(prompts, JSON.stringify({ messages }));
  const { reference, checkWith, out } = await recorded({ api: 'chat', prompts });
  expect(reference.prompts[0].messages).toEqual(messages);
  expect((await checkWith({ weights: 1 })).outcome).toBe('failed');
  expect(storedText(join(out, 'runs'))).not.toContain('zygomycosis');
});

test('prompts have the lengths that were asked for, and only the long ones show a short memory', async () => {
  const { reference, checkWith } = await recorded({ lengths: [200, 2000] });
  const lengths = reference.prompts.map(({ input_ids }) => input_ids.length);
  expect(
    lengths.map((length, at) => Math.abs(length / (at < 3 ? 200 : 2000) - 1) < 0.05),
  ).not.toContain(false);
  const { modes } = await checkWith({ fault: 'short-memory' });
  expect(modes[0].prompts.map(({ index }) => index)).toEqual([3, 4, 5]);
});

test('a cache is judged only in the state that the server reports', async () => {
  const { checkWith, check } = await recorded({ lengths: 200 });
  const states = {
    batchSizes: 1,
    concurrency: 1,
    cache: 'warm,evicted,offloaded',
    evictTokens: 2000,
  };
  expect(outcomesOf(await checkWith({ cacheTokens: 1000 }, states))).toEqual([
    'passed',
    'passed',
    'passed',
    'error',
  ]);
  expect(outcomesOf(await checkWith({}, states))).toEqual(['passed', 'passed', 'error', 'passed']);
  expect(outcomesOf(await checkWith({ cacheTokens: 0 }, states))).toEqual([
    'passed',
    'error',
    'error',
    'error',
  ]);
  expect(outcomesOf(await checkWith({ fault: 'stale-cache' }, states))).toEqual([
    'passed',
    'failed',
    'failed',
    'failed',
  ]);

  const uncounted = await behind({
    reply: () => (reply) => reply.replace('cached_tokens', 'other'),
  });
  expect((await check(uncounted, { cache: 'warm' })).modes.at(-1)).toMatchObject({
    outcome: 'passed',
    cache_hits: 3,
  });
  await expect(checkWith({}, { cache: 'evicted' })).rejects.toThrow('evict-tokens');
});

test('examples/kv-cache fails a cache that is fast and wrong', async () => {
  const { parity } = parse(readFileSync(join(ROOT, 'examples/kv-cache/suite.yaml'), 'utf8'));
  const plain = { url: await simulate({ cacheTokens: 0 }) };
  const codeWith = async (fault) => {
    const servers = { plain, cached: { url: await simulate({ fault }) } };
    return (await project({ servers, parity, workloads: undefined }).run()).code;
  };
  expect([await codeWith(), await codeWith('stale-cache')]).toEqual([0, 1]);
});

test('the distance is that of the two distributions, also past a difference', async () => {
  const { check } = await recorded({}, (await oracle({ gap: () => 2 })).url);
  const { distance } = await check((await oracle({ gap: () => 3 })).url, { maxKl: 1 });
  const chances = (gap) => [0, 1, 2, 3, 4].map((rank) => Math.exp(-0.5 - rank * gap));
  const [p, q] = [2, 3].map((gap) => [...chances(gap), 1 - chances(gap).reduce((a, b) => a + b)]);
  const truth = p.reduce((sum, own, at) => sum + own * Math.log(own / q[at]), 0);
  expect(distance).toMatchObject({
    method: 'by-position',
    kl_divergence: { value: expect.closeTo(truth, 6), samples: 320 },
  });

  const swapping = await oracle({ pick: () => 1 });
  expect((await check(swapping.url, { maxKl: 0.001 })).distance.kl_divergence.samples).toBe(320);
});

test('prompt logprobs give the distance that single positions do, and a budget replaces the token rule', async () => {
  const { check } = await recorded();
  const url = await simulate({ fault: 'quantised' });
  const [atOnce, singly] = [
    await check(url, { maxKl: 0.1 }),
    await check(url, { maxKl: 0.001, dialect: 'sglang' }),
  ];
  expect([atOnce.distance.method, atOnce.outcome, singly.distance.method, singly.outcome]).toEqual([
    'prompt-logprobs',
    'passed',
    'by-position',
    'failed',
  ]);
  expect(singly.distance.kl_divergence.value).toBeCloseTo(atOnce.distance.kl_divergence.value, 9);
  expect(await check(url, { distance: true })).toMatchObject({ outcome: 'failed', distance: {} });
  expect((await check(await simulate({ fault: 'no-logprobs' }), { maxKl: 1 })).outcome).toBe(
    'error',
  );
});

test('two models are compared only beside their distance, which gates can use', async () => {
  const servers = {
    full: { url: await simulate({ model: 'full' }) },
    small: { url: await simulate({ model: 'small', fault: 'quantised' }) },
  };
  const suite = {
    servers,
    baseline: 'full',
    gates: { threshold: { output_tokens_per_s: '99.9%' } },
  };
  const { run, rewrite } = project(suite);
  expect((await run()).json.comparisons[0].obstacle).toMatch(/The models differ/);

  const parity = { record: { server: 'full', 'max-tokens': 4 }, 'max-kl': 0.1 };
  rewrite({ ...suite, parity });
  const { json } = await run();
  expect([json.comparisons[0].obstacle, json.comparisons[0].notes]).toEqual([
    undefined,
    expect.arrayContaining([expect.stringMatching(/KL divergence.*for small/)]),
  ]);

  rewrite({ servers, parity, gates: { max: { kl_divergence: 0.0001 } } });
  const gated = (await run(['--server', 'small'])).json;
  expect(gated.gates).toMatchObject([
    {
      outcome: 'failed',
      candidate: expect.closeTo(gated.checks[0].distance.kl_divergence.value, 4),
    },
  ]);
});
