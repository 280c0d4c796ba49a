// A request that the server drops or turns away is counted as that, however the server says it.
import { describe, expect, test } from 'vitest';
import { wasStale } from '../src/measure/load/sender.ts';
import { measure } from './support/product.ts';
import { assess, replay } from './support/replay.ts';
import { DONE, event, FIN, text } from './support/scripted.ts';

/** This is what SGLang 1.0.1 writes when its queue is full. */
const QUEUE_FULL = event({
  error: {
    object: 'error',
    message: 'The request queue is full.',
    type: 'SERVICE_UNAVAILABLE',
    param: null,
    code: 503,
  },
});

describe('an overload inside a stream', () => {
  const failureOf = async (body) => (await replay([[1, body]], { limit: 4 })).error;

  test.each([
    ["SGLang's code", QUEUE_FULL, 503],
    ["LiteLLM's digits", event({ error: { message: 'x', type: 'None', code: '429' } }), 429],
    ["old vLLM's flat error", event({ object: 'error', message: 'x', code: 503 }), 503],
    ["old llama.cpp's field", 'error: {"code":503,"message":"x"}\n\n', 503],
    ["TGI's type", event({ error: 'Model is overloaded', error_type: 'overloaded' }), 503],
    ["Anthropic's type", `event: error\n${event({ error: { type: 'overloaded_error' } })}`, 529],
    ['a server error', event({ error: { message: 'x', code: 500 } }), undefined],
    ['a number in the message', event({ error: { message: '503' } }), undefined],
  ])('%s gives the status %s', async (_, body, status) => {
    expect(await failureOf(body)).toEqual({
      cause: status === 429 ? 'throttled' : 'stream-error',
      message: expect.any(String),
      http_status: status,
    });
  });

  test('is found in a plain body under HTTP 200', async () => {
    const body = '{"error":{"message":"x","code":429}}';
    const wire = `HTTP/1.1 200 OK\r\ncontent-length: ${body.length}\r\n\r\n${body}`;
    const { error } = await replay([[1, wire]], { limit: 4, isFramed: true });
    expect(error).toMatchObject({ cause: 'throttled', http_status: 429 });
  });

  test('is named as one', async () => {
    const { findings } = assess([await replay([[1, QUEUE_FULL]], { limit: 4 })]);
    expect(findings[0].message).toMatch(/queue is full.*overloaded; lower the load/);
  });

  test('makes the user wait before its next request', async () => {
    const script = (call) => (call.nth === 1 ? call.end(QUEUE_FULL, DONE) : call.stream());
    const { records } = await measure(script, { requests: 2 });
    const [refused, next] = records;
    expect(next.due_ms - refused.written_ms - refused.e2e_ms).toBeCloseTo(100, 1);
  });
});

describe('a reused connection that closes without an answer', () => {
  test.each([
    [true, 1, 0.2, 0],
    [false, 100, 0.2, 0],
    [false, 1500, 0.2, 0],
    [true, 150, 140, 0],
    [false, 400, 140, 0],
    [true, 300, 0.2, 290],
  ])('was idle: %s, after %i ms, with a round trip of %d and a stall of %i', (...row) => {
    const [isStale, endedAt, roundTripMs, stalledMs] = row;
    const outcome = { mayBeStale: true, writtenAt: 0, endedAt };
    expect(wasStale({ outcome, stalledMs }, roundTripMs)).toBe(isStale);
  });

  test('fails a request that the server had held, and does not send it again', async () => {
    const script = async (call) => {
      if (call.nth === 1) return call.stream();
      await call.at(600);
      call.socket.destroy();
    };
    const { cell, server } = await measure(script, { requests: 2 });
    expect(cell.requests).toMatchObject({ retried: 0, failed_by_cause: { disconnected: 1 } });
    expect(server.calls).toHaveLength(2);
  });
});

test.each([
  'HTTP/1.1 200 OK\r\nX-Note: a\r\n b\r\n\tc\r\nTransfer-Encoding: chunked',
  'HTTP/1.1 200 OK\r\nTransfer-Encoding:\r\n chunked',
  'HTTP/1.1 200 OK\r\nX-Note: a\r\n \r\nTransfer-Encoding: chunked',
  'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nX-Note: a\r\n Transfer-Encoding: none',
  '\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked',
])('the head %j is read', async (head) => {
  const body = text('a') + FIN + DONE;
  const chunks = [...body].map((character) => `1\r\n${character}\r\n`).join('');
  const wire = `${head}\r\n\r\n${chunks}0\r\n\r\n`;
  expect((await replay([[1, wire]], { limit: 1, isFramed: true })).status).toBe('ok');
});

test('a folded header does not hide the list of models', async () => {
  const get = (call) => call.json(200, { data: [{ id: 'listed' }] }, 'X-Note: a\r\n b\r\n');
  const { server } = await measure(undefined, {}, { get });
  expect(server.calls[0].body.model).toBe('listed');
});
