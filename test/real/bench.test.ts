import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { benchAt, measure, tokendyno } from '../support/product.ts';
import { shared, startLlama } from './llama-server.ts';

async function counterOf(url, name) {
  const metrics = await (await fetch(`${url}/metrics`)).text();
  return Number(new RegExp(`^llamacpp:${name} (\\S+)`, 'm').exec(metrics)[1]);
}

// A shared machine can really halve its speed within a trial, but hardly ever within two in a row.
test.each(['completions', 'chat'])(
  "llama.cpp's own counts agree with bench's: %s",
  { retry: 1 },
  async (api) => {
    const url = await startLlama();
    const load = ['--scenario', 'D(300,64)', '--requests', 100, '--concurrency', 4, '--warmup', 0];
    const { code, json } = await tokendyno([
      'bench',
      '--url',
      url,
      '--api',
      api,
      ...load,
      '--json',
    ]);
    const [cell] = json.cells;
    const { dialect, probes } = cell.trials[0].engine;

    expect([code, cell.verdict, dialect], JSON.stringify(cell.findings)).toEqual([
      0,
      'valid',
      'llama.cpp',
    ]);
    expect(cell.requests).toMatchObject({ sent: 100, ok: 100, failed: 0, peak_in_flight: 4 });
    expect(cell.tokens.output).toBe(6400);
    expect(await counterOf(url, 'tokens_predicted_total')).toBe(cell.tokens.output + probes);
    expect(Math.abs(cell.tokens.input - 30_000)).toBeLessThanOrEqual(300);
  },
);

test("a scenario beyond llama.cpp's context is refused", async () => {
  await expect(benchAt(await startLlama(), { scenario: 'D(500,64)' })).rejects.toThrow(/holds 512/);
});

test.each([
  ['chat-stream-usage', { status: 'ok', tokens: { source: 'usage' } }],
  // It has no usage, but its last event has llama.cpp's `timings`.
  ['chat-stream-no-usage', { status: 'ok', tokens: { output: 4, source: 'usage' } }],
  ['utf8-multibyte-stream', { status: 'ok', tokens: { output: 7 }, gaps_us: [0, 0] }],
  ['wild-stream-error', { error: { cause: 'stream-error' } }],
  ['sigterm-stream', { error: { cause: 'disconnected' } }],
  ['overlong-stream', { error: { cause: 'http-error', http_status: 400 } }],
])('the capture %s', async (name, expected) => {
  const bytes = readFileSync(shared(`llama-cpp/captures/${name}.response`));
  const { record } = await measure((call) => call.socket.end(bytes), { scenario: 'D(20,2000)' });
  expect(record).toMatchObject(expected);
});

test("a hub tokenizer's prompts have their length, template included", async () => {
  const tokenizer = 'HuggingFaceTB/SmolLM2-135M-Instruct';
  const probe = (call) => call.end('data: {"choices":[{"text":"a"}]}\n\ndata: [DONE]\n\n');
  const { server } = await measure(undefined, { tokenizer, scenario: 'D(300,2)' }, { probe });
  // transformers' apply_chat_template puts 30 tokens round a message of one-token words.
  expect(server.calls[0].inputTokens).toBe(270);
});
