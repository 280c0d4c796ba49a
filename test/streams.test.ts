// Faults that were reported against other tools. Times are checked only so far as to tell the right
// reading from the wrong one; src/measure/transport/exchange.test.ts checks them exactly.
import { describe, expect, test } from 'vitest';
import { alarmsOf, findingOf, measure } from './support/product.ts';
import { BEST_CLOCK } from './support/readers.ts';
import { counts, DONE, delta, event, FIN, finish, text, usage } from './support/scripted.ts';
import { wordTokenizerFolder } from './support/tokenizer.ts';

/** The wrong readings are at least 400 ms away, which leaves this much for a busy machine. */
const near = (ms, slackMs = 190) => expect.toSatisfy((value) => Math.abs(value - ms) <= slackMs);

test('these tests read with the clock that their project asks for', async ({ task }) => {
  const { cell } = await measure();
  expect(cell.trials[0].clock).toBe(
    task.file.projectName === 'process-clock' ? 'process' : BEST_CLOCK,
  );
});

describe.each([
  ['HTTP/1.1', false],
  ['HTTP/1.0', true],
])('framing over %s', (_, http10) => {
  const read = async (pieces, options, gapMs) => {
    const script = async (call) => {
      await call.trickle(pieces, gapMs);
      call.end(FIN, DONE);
    };
    return (await measure(script, options, { http10 })).record;
  };

  test('a space at the edge of a read is kept', async () => {
    const pieces = ['data:', ' {"choices":[{"text":"a', ' b"}]}\n\n'];
    const record = await read(pieces, { tokenizer: wordTokenizerFolder() });
    expect(record).toMatchObject({ status: 'ok', tokens: { output: 2, source: 'tokenizer' } });
  });

  test('an event over two reads is one event, timed at the second', async () => {
    const record = await read(['data: {"choi', 'ces":[{"text":"a"}]}\n\n'], {}, 100);
    expect(record).toMatchObject({ status: 'ok', gaps_us: [] });
    expect(record.ttft_ms).toBeGreaterThan(95);
  });

  test('a character split between reads stays one character', async () => {
    const bytes = Buffer.from(event({ error: '中' }));
    const cut = bytes.indexOf(0xad);
    const record = await read([bytes.subarray(0, cut), bytes.subarray(cut)]);
    expect(record.error.message).toBe('中');
  });

  test('comment pings are not output', async () => {
    const record = await read([':\n\n', ': hi\n\n', text('a')], {}, 50);
    expect(record).toMatchObject({ status: 'ok', tokens: { output: 1 } });
    expect(record.ttft_ms).toBeGreaterThan(95);
  });

  test('lines may end in CRLF, even one that is split', async () => {
    const record = await read(['data: {"choices":[{"text":"a"}]}\r', '\n\r\n']);
    expect(record).toMatchObject({ status: 'ok', tokens: { output: 1 } });
  });

  test('an event of a mebibyte is read', async () => {
    const record = await read(text('x'.repeat(2 ** 20)).match(/.{1,16384}/gs), {}, 0);
    expect(record).toMatchObject({ status: 'ok', tokens: { output: 1 } });
  });

  test('tokens are timed as they arrive, not when the body ends', async () => {
    const script = (call) => call.stream({ ttftMs: 100, gapMs: 200 });
    const { cell } = await measure(script, {}, { http10 });
    expect(cell.metrics).toMatchObject({
      ttft_ms: { p50: near(100) },
      tpot_ms: { p50: near(200, 90) },
    });
  });
});

/** Sends each part at its time, and ends after the last. */
const timed = (parts) => async (call) => {
  for (const [ms, part] of Object.entries(parts)) {
    await call.at(Number(ms));
    call.send(part);
  }
  call.end(DONE);
};

describe('the meaning of chunks', () => {
  test.each([
    ['in a chunk with no choices', [text('a'), FIN, usage(3, 1)]],
    ['on the finish chunk', [text('a'), finish('length', counts(3, 1))]],
    ['from the last of several chunks', [text('a', counts(9, 9)), FIN, usage(3, 1)]],
    ['after chunks with zeros', [text('a', counts(0, 0)), FIN, usage(3, 1)]],
  ])('usage is read %s', async (_, events) => {
    const { cell } = await measure((call) => call.end(...events, DONE));
    expect(cell.tokens).toEqual({ input: 3, output: 1 });
  });

  test('a role-only chunk is neither the first token nor the start of a gap', async () => {
    const role = delta({ role: 'assistant', content: '' });
    const { cell } = await measure(timed({ 1: role, 200: delta({ content: 'a' }), 250: FIN }));
    expect(cell.metrics.ttft_ms.min).toBeGreaterThanOrEqual(200);
    expect(cell.metrics).not.toHaveProperty('itl_ms');
  });

  test.each(['reasoning', 'reasoning_content'])('%s is output, but no answer', async (field) => {
    const thought = delta({ [field]: 'a' });
    const answered = await measure(timed({ 50: thought, 450: delta({ content: 'b' }) + FIN }));
    expect(answered.record).toMatchObject({ ttft_ms: near(50), first_answer_ms: near(450) });

    const { cell } = await measure(timed({ 50: thought + FIN }));
    expect(cell.metrics.ttft_ms.p50).toEqual(near(50));
    expect(cell.metrics).not.toHaveProperty('first_answer_ms');
  });

  test('tool calls are output', async () => {
    const call = delta({ tool_calls: [{ index: 0, function: { arguments: 'x' } }] });
    const script = timed({ 10: call, 410: call + FIN + usage(5, 20) });
    const { cell } = await measure(script, { scenario: 'D(5,256)' });
    expect(cell).toMatchObject({
      tokens: { output: 20 },
      metrics: { itl_ms: { n: 1, p50: near(400) } },
    });
  });

  test('with several tokens to an event, ITL is per event, and TPOT and the peak per token', async () => {
    const script = timed({
      400: text('a'),
      800: text('bcde'),
      1200: text('fghi') + FIN + usage(20, 9),
    });
    const { metrics } = (await measure(script, { scenario: 'D(20,9)' })).cell;
    expect(metrics).toMatchObject({ itl_ms: { mean: near(400) }, tpot_ms: { p50: near(100, 24) } });
    expect(metrics.peak_output_tokens_per_s).toBeGreaterThanOrEqual(metrics.output_tokens_per_s);
  });

  test('TPOT leaves out all the tokens of the first event, or says that it cannot', async () => {
    const end = text('b') + FIN + usage(20, 20);
    const options = { scenario: 'D(20,20)' };
    const known = await measure(timed({ 100: text('a', counts(20, 10)), 900: end }), options);
    expect(known.cell.metrics.tpot_ms.p50).toEqual(near(80, 18));
    expect(findingOf(known.cell, 'estimated-tokens')).toBeUndefined();

    const unknown = await measure(timed({ 10: text('a'), 250: end }), options);
    expect(findingOf(unknown.cell, 'estimated-tokens').message).toMatch(/how many the first/);
  });

  test('a swallowed tail is reported, and TPOT runs to the finish event', async () => {
    const heard = Object.fromEntries([0, 1, 2, 3, 4, 5].map((n) => [20 + 20 * n, text('a')]));
    const script = timed({ ...heard, 820: FIN + usage(20, 21) });
    const { cell } = await measure(script, { scenario: 'D(20,21)' });
    expect(alarmsOf(cell)).toContain('silent-tail');
    expect(cell.metrics.tpot_ms.p50).toEqual(near(40, 9));
  });
});

describe('a failure is never a success', () => {
  test.each([
    ['stream-error', [text('a'), event({ error: { message: 'x', code: 500 } }), DONE]],
    ['stream-error', [text('a'), 'event: error\ndata: {"message":"x"}\n\n']],
    ['stream-error', [text('a'), 'error: {"message":"x"}\n\n', DONE]],
    ['truncated', [text('a')]],
    ['truncated', [text('a'), 'data: {"choi']],
    ['aborted', [text('a'), finish('abort'), DONE]],
    ['aborted', [text('a'), finish('error'), DONE]],
    ['empty', [FIN, usage(20, 4), DONE]],
    ['malformed', [text('a'), 'data: <html>\n\n', DONE]],
  ])('%s: %j', async (cause, events) => {
    const { cell, record } = await measure((call) => call.end(...events));
    expect(record).toMatchObject({ status: 'failed', error: { cause } });
    if (cause === 'stream-error') expect(record.error.message).toBe('x');
    expect(cell).toMatchObject({
      verdict: 'invalid',
      requests: { failed_by_cause: { [cause]: 1 } },
    });
    expect(cell.metrics).toEqual({});
  });

  test('a connection that breaks in mid-stream', async () => {
    const { record } = await measure((call) =>
      call.trickle([text('a')]).then(() => call.socket.destroy()),
    );
    expect(record.error.cause).toBe('disconnected');
  });

  test('quick failures do not flatter the latency', async () => {
    const script = (call) =>
      call.nth % 2 ? call.end(text('a'), event({ error: 'x' })) : call.stream({ ttftMs: 50 });
    const { cell } = await measure(script, { requests: 4 });
    expect(cell.metrics.ttft_ms.n).toBe(2);
    expect(cell.metrics.ttft_ms.min).toBeGreaterThanOrEqual(50);
  });

  test('a clean stream that is short of its forced length is flagged', async () => {
    const script = (call) => call.end(text('a'), FIN, usage(20, 1), DONE);
    const forced = await measure(script, { scenario: 'D(20,1024)' });
    expect(alarmsOf(forced.cell)).toEqual(['short-output']);
    const free = await measure(script, { scenario: 'D(20,1024)', ignoreEos: false });
    expect(free.cell.verdict).toBe('valid');
  });

  test('a lone token that prints nothing succeeds on its usage', async () => {
    const script = (call) => call.end(FIN, usage(call.inputTokens, 1), DONE);
    const { cell } = await measure(script, { scenario: 'D(20,1)' }, { scriptsProbes: true });
    expect(cell.verdict).toBe('valid');
    expect(cell.metrics).not.toHaveProperty('tpot_ms');
  });
});

describe('streams that do not end', () => {
  const repeat = (part, gapMs) => async (call) => {
    while (!call.socket.destroyed) await call.trickle([part], gapMs);
  };

  test.each([
    ['first-token-timeout', 'headers and then silence', (call) => call.head()],
    ['first-token-timeout', 'pings for ever', repeat(': ping\n\n', 10)],
    ['stall-timeout', 'a token and then silence', (call) => call.send(text('a'))],
    ['request-timeout', 'slow tokens for ever', repeat(text('a'), 10)],
  ])('%s: %s', async (cause, _, script) => {
    const limits = { firstTokenTimeout: '500ms', stallTimeout: '500ms', timeout: '1s' };
    const { cell } = await measure(script, limits);
    expect(cell.requests.failed_by_cause).toEqual({ [cause]: 1 });
  });

  test.each([
    ['events', text('a').repeat(500), /1,040 output events/],
    ['line', 'x'.repeat(2 ** 21), /64 MiB/],
  ])('endless %s end at a stated size', async (_, part, limit) => {
    const { record } = await measure(repeat(part, 2));
    expect(record.error).toEqual({ cause: 'too-large', message: expect.stringMatching(limit) });
  });

  test('a body left open after [DONE] is a success, and the time that it holds a user is reported', async () => {
    const script = (call) => call.send(text('a'), FIN, DONE);
    const { cell } = await measure(script, { requests: 2, audit: undefined });
    expect(cell.requests.ok).toBe(2);
    expect(cell.metrics.wait_ms.max).toBeGreaterThan(240);
    expect(cell.findings.map(({ code }) => code)).toContain('rate-missed');
  });

  test('the next load runs after one that timed out with requests queued', async () => {
    const script = (call) => (call.nth <= 2 ? call.head() : call.stream());
    const options = { concurrency: [1, 2], requests: 2, firstTokenTimeout: '300ms' };
    const { run } = await measure(script, options);
    expect(run.cells.map((cell) => cell.requests.ok)).toEqual([0, 2]);
  });
});
