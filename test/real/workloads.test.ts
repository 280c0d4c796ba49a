import { expect, test } from 'vitest';
import { alarmsOf, benchAt, startSim, tokendyno } from '../support/product.ts';
import { project } from '../support/suites.ts';
import { PATH, shared, startLlama } from './llama-server.ts';

// Worked out with Python's csv, json and decimal, and for ShareGPT with transformers' chat template.
test.each([
  ['azure_llm_2023_code.csv', 500, 1081658, 12040, 232.801087],
  ['azure_llm_2023_conv.csv', 500, 467684, 132536, 129.012474],
  ['burstgpt_first3.csv', 3, 1976, 524, 113],
  ['mooncake_conversation_trace.jsonl', 500, 7124855, 180942, 165.0],
  ['mooncake_synthetic_trace.jsonl', 300, 3853165, 57331, 86.79],
  ['sharegpt_shaped_fastchat.json', 399, 21988, 6068, undefined],
])('a dry run of %s is exact', async (file, requests, input, output, span_s) => {
  const tokenizer = span_s ? [] : ['--tokenizer', 'HuggingFaceTB/SmolLM2-135M-Instruct'];
  const { json } = await tokendyno([
    'bench',
    '--dry-run',
    '--json',
    '--dataset',
    shared(`traces/${file}`),
    ...tokenizer,
  ]);
  expect([json.requests, json.tokens, json.span_s]).toEqual([requests, { input, output }, span_s]);
});

test("llama.cpp's cache hits on a slice of the Mooncake trace are close to the ideal", async () => {
  // A slot for each of many prompts, so that little is evicted.
  const url = await startLlama(undefined, [
    '-c',
    '262144',
    '-np',
    '64',
    '--slot-prompt-similarity',
    '0.01',
  ]);
  const trace = {
    dataset: shared('traces/mooncake_conversation_trace.jsonl'),
    scale: 0.03,
    window: '..100s',
    speed: 10,
  };
  const { cell } = await benchAt(url, {
    ...trace,
    scenario: undefined,
    requests: undefined,
    api: 'completions',
  });
  const { cache_hit_percent: measured, ideal_cache_hit_percent: ideal } = cell.metrics;

  console.log(`${cell.requests.ok} requests: ${measured}% hits, and ideally ${ideal}%`);
  expect(cell.requests.failed).toBe(0);
  expect(Math.abs(measured / ideal - 1)).toBeLessThan(0.2);
});

test('llama.cpp holds conversations, and finds their history in its cache', async () => {
  const { cell } = await benchAt(await startLlama(), {
    scenario: 'D(80,8)',
    turns: 4,
    requests: 16,
    think: '10ms',
  });
  const inputs = Object.values(cell.turns).map(({ tokens }) => tokens.input);

  expect([cell.requests.ok, alarmsOf(cell)]).toEqual([16, []]);
  expect(inputs).toEqual(inputs.toSorted((a, b) => a - b));
  expect(cell.turns[4].metrics.cache_hit_percent).toBeGreaterThan(60);
});

test("the long-document gate passes with llama.cpp's prompt cache, and fails without", async () => {
  const llama = (cache) => ({
    command: `llama-server -m "$MODEL" --host 127.0.0.1 --port "$PORT" -t 1 -c 16384 -np 4 ${cache}`,
  });
  const suite = project({
    model: shared('llama-cpp/tiny.gguf'),
    servers: { plain: llama('--no-cache-prompt'), on: llama(''), off: llama('--no-cache-prompt') },
    workloads: { documents: { scenario: 'D(3000,4)', documents: 4 } },
    baseline: 'plain',
    gates: { 'min-improvement': { warm_ttft_ms: '60%' } },
  });
  const { code, json } = await suite.run([], { env: { PATH } });
  console.log(json.gates.map(({ message }) => message).join('\n'));
  expect([code, ...json.gates.map(({ server, outcome }) => `${server} ${outcome}`)]).toEqual([
    1,
    'on passed',
    'off failed',
  ]);
});

test("a search lands within 5% of the simulator's capacity in at most 10 trials", async () => {
  // Eight at a time, each for ten steps of 20 ms: 40 requests a second.
  const url = await startSim(
    '--max-batch',
    8,
    '--decode',
    '20ms',
    '--decode-per-request',
    '0ms',
    '--prefill',
    '0ms',
  );
  const search = { search: 'rate', arrivals: 'constant', max: { 'ttft_ms.p99': '150ms' } };
  const { cell } = await benchAt(url, { ...search, scenario: 'D(20,10)', requests: 200 });
  const { low, trials, confirmed } = cell.trials[0].search;

  console.log(`${low} requests/s in ${trials} trials`);
  expect([confirmed, trials <= 10, Math.abs(low / 40 - 1) <= 0.05]).toEqual([true, true, true]);
});
