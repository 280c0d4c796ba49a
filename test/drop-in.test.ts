import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runCommand } from './support/command.ts';
import { scratch, storedText } from './support/product.ts';
import { serve } from './support/scripted.ts';
import { wordTokenizerFolder } from './support/tokenizer.ts';

/** Of a file that `vllm bench serve --save-result` 0.35.0 wrote. */
const VLLM_KEYS = [
  ...`date endpoint_type backend label model_id tokenizer_id num_prompts request_rate burstiness
    max_concurrency duration completed failed total_input_tokens total_output_tokens
    request_throughput request_goodput output_throughput total_token_throughput latencies queue_times
    max_output_tokens_per_s max_concurrent_requests rtfx`.split(/\s+/),
  ...['ttft', 'tpot', 'itl'].flatMap((name) =>
    ['mean', 'median', 'std', 'p99'].map((figure) => `${figure}_${name}_ms`),
  ),
];

async function dropIn(line, more = [], script = undefined) {
  const server = await serve(script);
  const result = await runCommand([
    'compat',
    ...line.replace('URL', server.url).split(' '),
    ...more,
  ]);
  const read = (...path) => readFileSync(join(result.cwd, ...path), 'utf8');
  const range = (field) =>
    [Math.min, Math.max].map((pick) => pick(...server.calls.map((call) => call[field])));
  return Object.assign(result, { read, range, calls: server.calls });
}

test('a script for vllm bench serve gets its table and its file, and no store', async () => {
  const { code, stdout, stderr, cwd, read, calls } = await dropIn(
    'vllm bench serve --base-url URL --random-input 30 --random_output_len=5 --num-prompts 6 --max-concurrency 2 --top-k -1 --save-result',
  );
  const [name, ...others] = readdirSync(cwd);
  expect([code, name, others]).toEqual([
    0,
    expect.stringMatching(/^openai-infqps-concurrency2-.+-\d{8}-\d{6}\.json$/),
    [],
  ]);

  const result = JSON.parse(read(name));
  expect(Object.keys(result).sort()).toEqual(VLLM_KEYS.toSorted());
  expect(result).toMatchObject({
    completed: 6,
    total_input_tokens: 180,
    total_output_tokens: 30,
    request_rate: 'inf',
  });
  expect(stdout).toMatch(/^={12} Serving Benchmark Result ={12}\nSuccessful requests: {21}6 {9}\n/);
  expect(stdout).toContain('\n---------------Time to First Token----------------\n');
  expect(stderr).toContain('few-samples');
  expect(calls[0].body).toMatchObject({ ignore_eos: true, top_k: -1, max_tokens: 5 });
  expect(calls[0].body).not.toHaveProperty('temperature');
});

test.each([
  ['vllm', [5, 15]],
  ['inferencex bench --dataset-name random', [5, 10]],
])('for %s, a range ratio of 0.5 means %j', async (tool, lengths) => {
  const { range } = await dropIn(
    `${tool} --base-url URL --random-input-len 10 --random-output-len 10 --random-range-ratio 0.5 --num-prompts 150 --max-concurrency 4`,
  );
  expect([range('inputTokens'), range('maxTokens')]).toEqual([lengths, lengths]);
});

test('a prefix is added to the input, and results can be appended and read back', async () => {
  const file = join(scratch(), 'all.json');
  const line = `vllm --base-url URL --backend openai-chat --endpoint /v1/chat/completions --input-len 10 --output-len 3 --random-prefix-len 20 --num-prompts 2 --append-result --result-filename ${file} --goodput ttft:60000 --metadata tp=2`;
  const { calls } = await dropIn(line);
  await dropIn(line, ['--request-rate', 100]);

  const [first, second] = calls.map(({ prompt }) => prompt.split(' '));
  expect([first.length, first.slice(0, 20)]).toEqual([30, second.slice(0, 20)]);
  const result = JSON.parse(readFileSync(file, 'utf8').split('\n')[0]);
  expect([result.tp, result.request_goodput]).toEqual([
    '2',
    expect.closeTo(result.request_throughput, 1),
  ]);
  expect((await runCommand(['report', file, '--json'])).json.runs).toHaveLength(2);
});

test("of ShareGPT, only first turns of vLLM's lengths are sent", async () => {
  const dataset = join(scratch(), 'sharegpt.json');
  const words = (count) => Array(count).fill('a').join(' ');
  const dialogue = (...counts) => ({
    conversations: counts.map((count, at) => ({
      from: at % 2 ? 'gpt' : 'human',
      value: words(count),
    })),
  });
  writeFileSync(
    dataset,
    JSON.stringify([
      dialogue(10, 6, 9, 9),
      dialogue(2, 9),
      dialogue(1100, 9),
      dialogue(20, 2),
      dialogue(30, 8),
    ]),
  );
  const { calls } = await dropIn(
    `vllm --base-url URL --dataset-name sharegpt --dataset-path ${dataset} --num-prompts 2 --tokenizer ${wordTokenizerFolder()}`,
  );
  expect(calls.map(({ inputTokens, maxTokens }) => [inputTokens, maxTokens]).sort()).toEqual([
    [10, 6],
    [30, 8],
  ]);
});

test.each([
  ['vllm --ramp-up-strategy linear', 'needs --ramp-up-start-rps'],
  ['vllm --profile', '--profile is not supported'],
  ['vllm --save', '--save could be'],
  ['vllm --dataset-name sonnet', '--dataset-name'],
  ['vllm --random-range-ratio 1', 'must be below 1'],
  ['vllm --backend openai-chat --endpoint /v1/completions', '--endpoint'],
  ['inferencex bench --dsv4', '--dsv4 is not supported'],
  ['genai-bench benchmark --upload-results', '--upload-results is not supported'],
])('%s is refused by name', async (line, message) => {
  const { code, stderr } = await dropIn(
    `${line} ${line.startsWith('genai') ? '--api-base' : '--base-url'} URL`,
  );
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});

test("genai-bench's grid fills its folder, with a time limit in minutes and without the key", async () => {
  const { code, cwd, read, calls } = await dropIn(
    `genai-bench benchmark --api-backend vllm --api-base URL --api-key hunter2secret --api-model-name m --model-tokenizer ${wordTokenizerFolder()} --task text-to-text --max-time-per-run 2 --max-requests-per-run 8 --traffic-scenario D(40,5) --num-concurrency 1 --num-concurrency 2 --warmup-ratio 0.25 --experiment-folder-name e --server-gpu-count 4 --out store`,
  );
  const names = readdirSync(join(cwd, 'e'));
  expect([code, calls.length, calls[0].headers.authorization]).toEqual([
    0,
    16,
    'Bearer hunter2secret',
  ]);
  expect(names.map((name) => name.replace(/_time.*/, ''))).toEqual([
    'D40_5_text-to-text_num_concurrency_1',
    'D40_5_text-to-text_num_concurrency_2',
    'experiment_metadata.json',
  ]);
  expect(JSON.parse(read('e', names[0])).aggregated_metrics).toMatchObject({
    num_requests: 8,
    stats: { num_output_tokens: { sum: 30 } },
  });
  expect(storedText(cwd)).toContain('"duration_ms": 120000');
  expect(storedText(cwd)).not.toContain('hunter2');

  const { json } = await runCommand(['report', 'e', '--json'], { cwd });
  expect(json.runs.map(({ cells }) => cells[0])).toMatchObject(
    [1, 2].map((concurrency) => ({
      server: 'm',
      workload: 'D(40,5)',
      load: { concurrency },
      labels: { gpus: 4 },
    })),
  );
});
