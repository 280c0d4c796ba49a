/** Holds the backends and datasets of `compat vllm` against `vllm/benchmarks`, as of 0.35.0. */

import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { countBy, range } from 'es-toolkit';
import { expect, onTestFinished, test } from 'vitest';
import { runCommand } from '../support/command.ts';
import { scratch } from '../support/product.ts';
import { simulate } from '../support/sims.ts';

/** Runs a line against the simulator. `sent` are the bodies of the measured requests, which come last. */
async function compat(line, files = {}) {
  const [upstream, cwd, bodies] = [await simulate({ adapters: ['a', 'b'] }), scratch(), []];
  const recorder = createServer(async (asked, answer) => {
    const { method, headers, url } = asked;
    const body = await text(asked);
    if (body) bodies.push(JSON.parse(body));
    request(upstream + url, { method, headers }, (reply) =>
      reply.pipe(answer.writeHead(reply.statusCode, reply.headers)),
    ).end(body);
  });
  await once(recorder.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => recorder.close().closeAllConnections());

  for (const [name, rows] of Object.entries(files))
    writeFileSync(
      join(cwd, name),
      Array.isArray(rows) ? rows.map((row) => JSON.stringify(row)).join('\n') : rows,
    );
  const { code, stdout, stderr } = await runCommand(
    `compat vllm --port ${recorder.address().port} --save-result --save-detailed --max-concurrency 1 ${line}`.split(
      ' ',
    ),
    { cwd },
  );
  const name = readdirSync(cwd).find((file) => file.endsWith('.json'));
  const result = name && JSON.parse(readFileSync(join(cwd, name), 'utf8'));
  if (!result && code !== 2) throw new Error(stderr);
  return { code, stdout, stderr, name, result, sent: bodies.slice(-result?.completed) };
}

const limitsOf = (sent) => sent.map((body) => body.max_completion_tokens ?? body.max_tokens);

test("embeddings come in batches, with vLLM's file and table for pooling", async () => {
  const { result, stdout, sent } = await compat(
    '--backend openai-embeddings --endpoint /v1/embeddings --input-len 20 --random-batch-size 4 --num-prompts 12',
  );
  expect(Object.keys(result).sort()).toEqual(
    `date endpoint_type backend label model_id tokenizer_id num_prompts request_rate burstiness
    max_concurrency duration completed total_input_tokens total_input_sequences request_throughput
    input_sequence_throughput total_token_throughput input_lens latencies queue_times errors
    mean_e2el_ms median_e2el_ms std_e2el_ms p99_e2el_ms`
      .split(/\s+/)
      .sort(),
  );
  expect(result).toMatchObject({
    completed: 3,
    total_input_sequences: 12,
    total_input_tokens: 240,
  });
  expect(result.total_token_throughput / result.input_sequence_throughput).toBeCloseTo(20, 1);
  expect(sent[0].truncate_prompt_tokens).toBe(-1);
  expect(stdout.match(/^.+(?=:)/gm)).toEqual([
    ...['Successful requests', 'Failed requests', 'Maximum request concurrency'],
    ...['Benchmark duration (s)', 'Total input tokens', 'Request throughput (req/s)'],
    ...['Input throughput (inputs/s)', 'Total token throughput (tok/s)'],
    ...['Mean E2EL (ms)', 'Median E2EL (ms)', 'P99 E2EL (ms)'],
  ]);
});

test.each([
  ['--backend vllm-rerank', 'documents', 3],
  ['--backend infinity-embeddings --no-reranker --num-prompts 10', 'input', 3],
  ['--backend openai-embeddings --no-reranker', 'input', 4],
])('random-rerank with %s has four of %s in each of %d requests', async (line, field, count) => {
  const { result, sent } = await compat(
    `--dataset-name random-rerank --input-len 40 --random-batch-size 4 --num-prompts 12 ${line}`,
  );
  expect(sent.map((body) => body[field].length)).toEqual(Array(count).fill(4));
  expect(result.input_lens).toEqual(Array(count).fill(160));
});

test('only the documents of random-rerank vary in length', async () => {
  const { result } = await compat(
    '--backend vllm-rerank --dataset-name random-rerank --input-len 40 --random-range-ratio 0.1 --num-prompts 40',
  );
  expect([Math.min(...result.input_lens), Math.max(...result.input_lens)]).toEqual([38, 42]);
});

test('adapters take turns, here on the Responses API', async () => {
  const { sent } = await compat(
    '--backend openai-responses --input-len 20 --output-len 3 --num-prompts 4 --logprobs 2 --lora-modules a b --lora-assignment round-robin',
  );
  expect(sent.map(({ model }) => model)).toEqual(['a', 'b', 'a', 'b']);
  expect(sent[0]).toMatchObject({ max_output_tokens: 3, ignore_eos: true, store: false });
  expect(sent[0]).not.toHaveProperty('logprobs');
});

/** A PNG has its width and height from its 17th byte on. */
function sizesIn({ messages: [{ content }] }) {
  const images = [content].flat().flatMap((part) => part.image_url?.url.split(',')[1] ?? []);
  return images
    .map((data) => Buffer.from(data, 'base64'))
    .map((png) => `${png.readUInt32BE(16)}x${png.readUInt32BE(20)}`)
    .join();
}

test.each([
  ['{(16,32,1):3,(8,8,1):1,(8,8,16):0}', { '32x16': 3, '8x8': 1 }],
  [
    '{"(8,8,1)":1} --random-mm-base-items-per-request 2 --random-mm-num-mm-items-range-ratio 1 --random-mm-limit-mm-per-prompt {"image":3}',
    { '': 1, '8x8': 1, '8x8,8x8': 1, '8x8,8x8,8x8': 1 },
  ],
])('random-mm with the buckets %s', async (line, shares) => {
  const { sent } = await compat(
    `--backend openai-chat --dataset-name random-mm --input-len 20 --output-len 2 --num-prompts 4 --random-mm-bucket-config ${line}`,
  );
  expect(countBy(sent, sizesIn)).toEqual(shares);
});

const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==',
  'base64',
);

test('custom_image sends both kinds of row, with their parts in order', async () => {
  const rows = [
    { prompt: 'What is it?', image_files: ['a.png'] },
    {
      content: [
        { type: 'image', image: 'a.png' },
        { type: 'text', text: 'And this?' },
      ],
    },
  ];
  const { sent } = await compat(
    '--backend openai-chat --dataset-name custom_image --dataset-path r.jsonl --custom-output-len 3 --disable-shuffle --no-oversample --custom-ensure-client-side-data --enable-multimodal-chat',
    { 'r.jsonl': rows, 'a.png': PNG },
  );
  const image = { image_url: { url: `data:image/png;base64,${PNG.toString('base64')}` } };
  expect(sent.map(({ messages }) => messages[0].content)).toMatchObject([
    [{ text: 'What is it?' }, image],
    [image, { text: 'And this?' }],
  ]);
});

const TRACE = [
  { at: 0, in: 40, out: 2, ids: [1, 2] },
  { at: 15, in: 99, out: 3, ids: [1, 3] },
  { at: 9999, in: 20, out: 4, ids: [4] },
];
const TRACE_FLAGS =
  '--dataset-name timed_trace --dataset-path t.jsonl --timed-trace-chunk-hash-size 20 --timed-trace-sec-multiplier 0.01 --timed-trace-label-timestamp at --timed-trace-label-input-length in --timed-trace-label-output-length out --timed-trace-label-hash-ids ids';

test("a timed trace's first rows go out as token ids, at their times and with their shared blocks", async () => {
  const { sent, result } = await compat(`${TRACE_FLAGS} --num-prompts 2`, { 't.jsonl': TRACE });
  const [first, second] = sent.map(({ prompt }) => prompt);
  expect([first.length, second.length, limitsOf(sent)]).toEqual([40, 40, [2, 3]]);
  expect(first.slice(0, 20)).toEqual(second.slice(0, 20));
  expect(first.slice(20)).not.toEqual(second.slice(20));
  expect([typeof first[0], sent[0].ignore_eos]).toEqual(['number', true]);
  expect(result.duration).toBeGreaterThan(0.1);
});

test('without its own times, a trace is sent once at the pace of the flags', async () => {
  const { sent } = await compat(`${TRACE_FLAGS} --no-self-timed`, { 't.jsonl': TRACE });
  expect(limitsOf(sent)).toEqual([2, 3, 4]);
});

test('a row that lacks a label is named', async () => {
  const { code, stderr } = await compat(TRACE_FLAGS, { 't.jsonl': [TRACE[0], { in: 4 }] });
  expect([code, stderr]).toEqual([2, expect.stringContaining('t.jsonl:2: at: ')]);
});

test("of BurstGPT, only GPT-4's answered requests are sent, and without their times", async () => {
  const { result } = await compat('--dataset-name burstgpt --dataset-path b.csv --num-prompts 4', {
    'b.csv': `Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type
5,ChatGPT,11,2,13,API log
500,GPT-4,20,3,23,API log
900,GPT-4,25,0,25,API log
990,GPT-4,30,4,34,Conversation log`,
  });
  expect(result.input_lens.map((input, at) => `${input},${result.output_lens[at]}`).sort()).toEqual(
    ['20,3', '20,3', '30,4', '30,4'],
  );
});

test.each([
  [
    'spec_bench --dataset-path s.jsonl --spec-bench-category qa --spec-bench-output-len 3',
    undefined,
  ],
  [
    'speed_bench --dataset-path . --speed-bench-dataset-subset throughput_1k --speed-bench-category qa --speed-bench-output-len 3 --output-len 9',
    { thinking: true },
  ],
])('%s sends the first question of that category', async (line, kwargs) => {
  const questions = [
    { category: 'qa', turns: ['Why so?', 'And then?'] },
    { category: 'math', turns: ['How many?'] },
  ];
  const { sent } = await compat(
    `--dataset-name ${line} --no-oversample --chat-template-kwargs {"thinking":true}`,
    {
      's.jsonl': questions,
      'throughput_1k.jsonl': questions.map(({ category, turns }) => ({
        category,
        messages: turns.map((content) => ({ role: 'user', content })),
      })),
    },
  );
  expect(sent).toMatchObject([{ messages: [{ content: 'Why so?' }] }]);
  expect([limitsOf(sent), sent[0].chat_template_kwargs]).toEqual([[3], kwargs]);
});

test('without a tokenizer, a custom prompt has no template and gets one token', async () => {
  const { sent, result, stdout } = await compat(
    '--dataset-name custom --dataset-path r.jsonl --skip-tokenizer-init --num-prompts 1',
    { 'r.jsonl': [{ prompt: 'Why so?' }] },
  );
  expect(sent).toMatchObject([{ prompt: 'Why so?', max_tokens: 1 }]);
  expect([result.tokenizer_id, result.mean_ttft_ms]).toEqual([null, undefined]);
  expect(stdout).not.toContain('tok/s');
});

test('a ramp sends every request, and its file names each rate that was reached', async () => {
  const { name, result } = await compat(
    '--input-len 20 --output-len 2 --num-prompts 30 --ramp-up-strategy linear --ramp-up-start-rps 20 --ramp-up-end-rps 60 --burstiness 0.5',
  );
  expect(name).toMatch(/^openai-ramp-up-linear-20qps-60qps-concurrency1-sim-/);
  expect(result).toMatchObject({ completed: 30, ramp_up_strategy: 'linear', request_rate: 'inf' });
  expect(result.rps_change_events.map(({ rps }) => rps)).toEqual(range(20, 61));
  // The duration ends with the last request, and not with the stage that is held for late ones.
  expect(result.duration).toBeCloseTo(result.start_times.at(-1) + result.latencies.at(-1), 0);
});
