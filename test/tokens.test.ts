import { describe, expect, test } from 'vitest';
import { alarmsOf, benchAt, findingOf, measure } from './support/product.ts';
import { DONE, FIN, serve, text } from './support/scripted.ts';
import { wordTokenizerFolder } from './support/tokenizer.ts';

/** A server whose count of a prompt is `count`, for probes too. */
async function measureCounting(count, options) {
  const script = (call) => call.stream({ input: count(call) });
  const result = await measure(script, options, { probe: script });
  return { ...result, counted: result.server.calls.map(count) };
}

describe('prompts hit their length as the server counts it', () => {
  test.each([
    ['words in a template', (call) => call.inputTokens + 17],
    ['letters, where "ab" would merge', (call) => call.prompt.match(/ab|\S/g).length],
    ['bytes', (call) => call.prompt.length + 1],
    [
      'words of which a few split',
      (call) => call.inputTokens + (call.prompt.match(/ you|yard/g)?.length ?? 0),
    ],
  ])('%s', async (_, count) => {
    const { cell, counted, server } = await measureCounting(count, {
      scenario: 'D(4000,2)',
      requests: 5,
    });
    expect(counted).toEqual([4000, 4000, 4000, 4000, 4000]);
    expect(cell.tokens.input).toBe(20_000);
    expect(server.probes.length).toBe(cell.trials[0].engine.probes);
    expect(server.probes.length).toBeLessThanOrEqual(24);
  });

  test('with a tokenizer, its chat template is counted even where the server reports no usage', async () => {
    const chat_template = '{% for m in messages %}user : {{ m.content }} end {% endfor %}bot :';
    const script = (call) => call.end(text('a'), FIN, DONE);
    const options = { scenario: 'D(50,2)', tokenizer: wordTokenizerFolder({ chat_template }) };
    const { server } = await measure(script, options, { probe: script });
    expect(server.calls[0].inputTokens).toBe(45);
  });

  test("a tokenizer that is not the server's is reported, not trusted", async () => {
    const options = { scenario: 'D(100,2)', tokenizer: wordTokenizerFolder(), api: 'completions' };
    const { cell, record } = await measureCounting((call) => 5 * (call.inputTokens + 1), options);
    expect(record).toMatchObject({ planned: { input: 100 }, tokens: { input: 500 } });
    expect(findingOf(cell, 'input-drift').message).toMatch(/500 input .* 100 were .* tokenizer/);
  });
});

test('without usage, a reply is counted whole and with no BOS, or else by events', async () => {
  const script = (call) =>
    call.trickle([text('a'), text(' b'), text(' c d')]).then(() => call.end(FIN, DONE));
  const counted = await measure(script, { tokenizer: wordTokenizerFolder() });
  expect(counted.record.tokens).toMatchObject({ output: 4, source: 'tokenizer' });
  expect(counted.record.gaps_us).toHaveLength(2);

  const guessed = await measure(script);
  expect(guessed.record.tokens).toMatchObject({ output: 3, source: 'events' });
  expect(findingOf(guessed.cell, 'estimated-tokens').severity).toBe('suspect');
});

test('a count of events is trusted only where the limit confirms it', async () => {
  const sending = (pieces) => (call) =>
    call.trickle(pieces.map((piece) => text(piece))).then(() => call.end(FIN, DONE));
  const openai = { models: [{ id: 'm', owned_by: 'openai-internal' }] };
  const options = { scenario: 'D(20,8)', min: { output_tokens_per_s: 1 } };

  const bunched = await measure(sending(Array(2).fill(' a b c d')), options, openai);
  expect([bunched.cell.verdict, bunched.run.exit_code]).toEqual(['suspect', 3]);
  const single = await measure(sending(Array(8).fill(' a')), options, openai);
  expect([single.cell.verdict, single.run.exit_code]).toEqual(['valid', 0]);
});

describe('caches', () => {
  const options = { scenario: 'N(200,30)/(4,1)', concurrency: [4, 8], requests: 24, warmup: 8 };

  test('no prefix is shared by threads, warm-up, cells or reruns, yet reruns do the same work', async () => {
    const server = await serve(undefined);
    const [first, second] = [
      await benchAt(server.url, { ...options, threads: 4 }),
      await benchAt(server.url, { ...options, threads: 1 }),
    ];

    const all = [...server.calls, ...server.probes];
    const openings = all.map((call) => call.prompt.split(' ').slice(0, 9).join(' '));
    expect(all.length).toBeGreaterThan(128);
    expect(new Set(openings).size).toBe(all.length);

    const lengthsOf = ({ records }) => records.map((record) => record.tokens);
    expect(lengthsOf(second)).toEqual(lengthsOf(first));
    expect(new Set(first.records.map((record) => record.tokens.input)).size).toBeGreaterThan(10);
    expect(second.cell.fingerprint).toBe(first.cell.fingerprint);
  });

  test('a salt that is reused sends the same text, and the hits are reported', async () => {
    const seen = new Set();
    const server = await serve((call) => {
      const cached_tokens = seen.has(call.prompt) ? call.inputTokens - 1 : 1;
      seen.add(call.prompt);
      return call.stream({ more: { prompt_tokens_details: { cached_tokens } } });
    });
    const cold = await benchAt(server.url, { salt: 'pepper', requests: 3 });
    const warm = await benchAt(server.url, { salt: 'pepper', requests: 3 });

    expect([alarmsOf(cold.cell), alarmsOf(warm.cell)]).toEqual([[], ['cache-hits']]);
    expect(warm.cell.tokens.cached).toBe(57);
    expect(JSON.stringify(server.calls.map((call) => call.body))).not.toMatch(/pepper|"seed"/);
  });
});

describe('dialects', () => {
  const owned = (owned_by) => ({ models: [{ id: 'm', owned_by }] });
  const python = 'Server: BaseHTTP/0.6 Python/3.12.1\r\n';
  const mlx = { get: (call) => call.json(200, { data: [{ id: 'cached/model' }] }, python) };

  test.each([
    ['vllm', owned('vllm'), true, true],
    ['sglang', owned('sglang'), true, true],
    ['tensorrt-llm', owned('tensorrt_llm'), true, true],
    ['llama.cpp', owned('llamacpp'), true, undefined],
    ['mlx-lm', mlx, undefined, undefined],
    ['ollama', owned('library'), undefined, undefined],
    ['openai', owned('openai-internal'), undefined, undefined],
    ['generic', owned('someone'), true, undefined],
  ])('%s is detected, and gets only the fields that it takes', async (name, server, eos, usage) => {
    const result = await measure(undefined, {}, server);
    const { body } = result.server.calls[0];
    expect(result.cell.trials[0].engine).toMatchObject({ dialect: name, ignore_eos: eos ?? false });
    expect([body.ignore_eos, body.stream_options.continuous_usage_stats]).toEqual([eos, usage]);
    expect(body).toMatchObject({
      temperature: 0,
      model: name === 'mlx-lm' ? 'default_model' : 'm',
    });
    expect(body[name === 'openai' ? 'max_completion_tokens' : 'max_tokens']).toBe(4);
  });

  test('the dialect and the body can be overridden', async () => {
    const options = { dialect: 'ollama', body: { top_p: 0.9, stream_options: null } };
    const { server } = await measure(undefined, options, owned('vllm'));
    expect(Object.keys(server.calls[0].body).sort()).toEqual([
      'max_tokens',
      'messages',
      'model',
      'stream',
      'temperature',
      'top_p',
    ]);
  });
});
