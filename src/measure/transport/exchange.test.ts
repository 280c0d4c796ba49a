import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toRecord } from '../load/to-record.ts';
import { tpotMs } from '../metrics/request.ts';
import { Exchange } from './exchange.ts';

const CHUNKED = 'HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n';
const UNTIL_CLOSE = 'HTTP/1.0 200 OK\r\n\r\n';

/** Plays reads of `[time, bytes]` through one reused buffer, as a socket does. */
function replay(reads) {
  const connection = { requestsWritten: 1, write: () => 0 };
  const request = {
    bytes: Buffer.alloc(0),
    shape: { api: 'chat', isStreamed: true },
    maxTokens: 100,
    keepsText: true,
  };
  const exchange = new Exchange(connection, request, { secrets: [] });
  const shared = Buffer.alloc(64 * 1024);
  for (const [at, bytes] of reads) {
    connection.listener?.onBytes(shared.fill('"'), Buffer.from(bytes).copy(shared), at);
  }
  connection.listener?.onClose(undefined, reads.at(-1)[0]);
  return exchange.outcome;
}

const piece = fc.record({
  field: fc.constantFrom('content', 'content', 'content', 'reasoning'),
  text: fc.oneof(
    fc.constantFrom(' a', 'b ', '7', '', '"', '\\', '\n\n', '中', '😀', 'data: ', 'content', 'c1'),
    fc.string({ unit: 'grapheme', maxLength: 3 }),
  ),
  tokens: fc.integer({ min: 1, max: 4 }),
  ping: fc.nat(9).map((draw) => draw === 0),
});

const stream = fc.record({
  pieces: fc.array(piece, { minLength: 1, maxLength: 25, size: 'max' }),
  newline: fc.constantFrom('\n', '\n', '\r\n'),
  isChunked: fc.boolean(),
  cutsAtEvents: fc.boolean(),
  cuts: fc.array(fc.nat(), { maxLength: 30 }),
});

test('text, counts and times are the same wherever a stream is cut', async () => {
  const property = fc.asyncProperty(stream, async ({ pieces, newline, isChunked, ...cutting }) => {
    let wire = Buffer.from(isChunked ? CHUNKED : UNTIL_CLOSE);
    const write = (line) => {
      const event = line + newline + newline;
      const size = isChunked ? `${Buffer.byteLength(event).toString(16)}\r\n` : '';
      wire = Buffer.concat([wire, Buffer.from(size + event + (isChunked ? '\r\n' : ''))]);
      return wire.length - (isChunked ? 2 : 0);
    };

    let tokens = 0;
    const events = pieces.map(({ field, text, ping, ...piece }) => {
      if (ping) write(': ping');
      tokens += piece.tokens;
      const usage = { prompt_tokens: 5, completion_tokens: tokens };
      const chunk = { id: 'c1', choices: [{ delta: { [field]: text } }], usage };
      return { field, text, tokens, end: write(`data: ${JSON.stringify(chunk)}`) };
    });
    write('data: [DONE]');

    // A read's time is the offset at which it ends.
    const cuts = cutting.cuts.map((cut) => 1 + (cut % wire.length));
    if (cutting.cutsAtEvents) cuts.push(...events.map(({ end }) => end));
    const ends = [...new Set([...cuts, wire.length])].sort((a, b) => a - b);
    const { reply, status } = await replay(
      ends.map((end, index) => [end, wire.subarray(ends[index - 1] ?? 0, end)]),
    );

    // Every event raises the count, so each is output, unless a single empty one is all there is.
    const output = events.length > 1 || events[0].text ? events : [];
    const times = output.map(({ end }) => ends.find((readEnd) => readEnd >= end));
    const answers = output.filter(({ field }) => field === 'content');
    expect(status).toBe(output.length > 0 ? 'ok' : 'failed');
    expect(reply.output).toBe(output.map(({ text }) => text).join(''));
    expect(reply.answer).toBe(answers.map(({ text }) => text).join(''));
    expect(reply.usage).toMatchObject({ input: 5, output: tokens });
    expect(reply.witnesses.running.first).toBe(output[0]?.tokens);
    expect(reply.firstOutputAt).toBe(times[0]);
    expect(reply.gapsUs()).toEqual(times.slice(1).map((at, index) => 1000 * (at - times[index])));
  });
  await fc.assert(property, { seed: 1, numRuns: 1500 });
});

const chunk = (choice, usage) => `data: ${JSON.stringify({ choices: [choice], usage })}\n\n`;

async function recordOf(reads) {
  const outcome = await replay([[0, UNTIL_CLOSE], ...reads]);
  const sent = {
    conversation: { index: 0 },
    shape: {},
    planned: { inputTokens: 1, outputTokens: 1 },
    dueAt: 0,
  };
  return toRecord(sent, { outcome: { ...outcome, writtenAt: 0 } }, 0);
}

test('E2E ends at the finish event, not at the last text or the end of the stream', async () => {
  const record = await recordOf([
    [100, chunk({ text: 'a' })],
    [140, chunk({ text: 'b' })],
    [180, chunk({ finish_reason: 'length' }, { completion_tokens: 9 })],
    [900, 'data: [DONE]\n\n'],
  ]);
  expect(record).toMatchObject({ ttft_ms: 100, e2e_ms: 180, gaps_us: [40_000] });
  expect(tpotMs(record)).toBe(10);
});

test.each([
  ['the first event holds ten', { completion_tokens: 10 }, { completion_tokens: 20 }],
  [
    'reasoning was never streamed',
    undefined,
    { completion_tokens: 511, completion_tokens_details: { reasoning_tokens: 500 } },
  ],
])('TPOT counts only the tokens after the first event where %s', async (_, first, last) => {
  const record = await recordOf([
    [100, chunk({ text: 'a' }, first)],
    [200, chunk({ text: 'b', finish_reason: 'length' }, last)],
  ]);
  expect(tpotMs(record)).toBe(10);
});
