/** With the kernel's clock, a client that stands still either has the true times or says how wrong they are. */

import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { now } from '../src/core/base/clock.ts';
import { Exchange } from '../src/measure/transport/exchange.ts';
import { alarmsOf, recordsOf, start } from './support/product.ts';
import { block, HAS_KERNEL_CLOCK, startReading } from './support/readers.ts';
import { DONE, FIN, serve, text, usage } from './support/scripted.ts';

const HEAD = 'HTTP/1.0 200 OK\r\n\r\n';
const TOKEN = text(' w');

/** The server shares the client's thread, so the client reads only when the test awaits `read`. */
async function exchange(reading) {
  const { connection, peer } = await (reading ?? (await startReading('kernel'))).connect();
  const shape = { api: 'completions', isStreamed: true };
  const request = { bytes: Buffer.from('ask'), shape, maxTokens: 100, keepsText: false };
  const listener = new Exchange(connection, request, {
    secrets: [],
  });
  const onBytes = vi.spyOn(listener, 'onBytes');
  const read = async () => {
    onBytes.mockClear();
    await vi.waitUntil(() => onBytes.mock.calls.length, { interval: 1, timeout: 20_000 });
  };
  /** Node writes to an idle socket at once, so the bytes arrive between these two times. */
  const send = (bytes, afterMs = 0) => {
    block(afterMs);
    const from = now();
    peer.write(bytes);
    return { from, to: now() };
  };
  const end = () => {
    send(FIN + DONE);
    return listener.outcome;
  };
  return { send, read, end };
}

/** A busy kernel may deliver a segment a moment after its write has returned. */
const during = ({ from, to }) => expect.toSatisfy((at) => at > from - 0.01 && at < to + 2);

describe.runIf(HAS_KERNEL_CLOCK)('a blocked thread', () => {
  test('has the exact time of each event that it reads before the next', async () => {
    const { send, read, end } = await exchange();
    send(HEAD);
    const writes = [];
    for (let token = 0; token < 4; token++) {
      writes.push(send(TOKEN, 5));
      block(25);
      await read();
    }
    expect(await end()).toMatchObject({
      reply: { firstOutputAt: during(writes[0]), lastOutputAt: during(writes[3]) },
      clientDelayMs: 0,
      merged: { mergedReads: 0 },
    });
  });

  test('has the exact time of a first token that merged with later ones, under a large load', async () => {
    const reading = await startReading('kernel');
    for (let count = 0; count < 160; count++) await reading.connect();

    // The watching thread takes a moment to start.
    await vi.waitFor(
      async () => {
        const { send, read, end } = await exchange(reading);
        send(HEAD);
        const [first, , last] = [1, 2, 3].map(() => send(TOKEN, 40));
        await read();
        expect(await end()).toMatchObject({
          reply: { outputEvents: 3, firstOutputAt: during(first), lastOutputAt: during(last) },
          clientDelayMs: 0,
        });
      },
      { timeout: 20_000, interval: 1 },
    );
  });

  test('is not blamed for the events that a server sends in one write', async () => {
    const { send, read, end } = await exchange();
    send(HEAD);
    await read();
    const writes = [];
    for (let batch = 0; batch < 3; batch++) {
      writes.push(send(TOKEN.repeat(5), 15));
      block(15);
      await read();
    }
    expect(await end()).toMatchObject({
      reply: { outputEvents: 15, firstOutputAt: during(writes[0]) },
      clientDelayMs: 0,
      merged: { mergedReads: 0 },
    });
  });

  test('is not blamed for one write of several events after a token that came in pieces', async () => {
    const { send, read, end } = await exchange();
    send(HEAD);
    send(TOKEN);
    await read();
    send(TOKEN.repeat(5), 30);
    await read();
    expect((await end()).merged).toMatchObject({ mergedReads: 0, mergedMs: 0 });
  });

  test.each([
    ['a comment', ': ping\n\n'],
    ['the finish', FIN],
  ])('says so if its first token got the time of %s', async (_, later) => {
    const { send, read, end } = await exchange();
    send(HEAD);
    await read();
    send(TOKEN);
    send(later, 30);
    await read();

    const { clientDelayMs, merged } = await end();
    expect([merged.mergedReads, clientDelayMs]).toEqual([1, expect.toSatisfy((ms) => ms > 10)]);
  });

  test('counts a merge in the middle of a reply, and keeps the time of the first token', async () => {
    const { send, read, end } = await exchange();
    const first = send(HEAD + TOKEN);
    await read();
    const [second, , fourth] = [1, 2, 3].map(() => send(TOKEN, 10));
    await read();

    const { reply, merged, clientDelayMs } = await end();
    expect([reply.firstOutputAt, merged.mergedReads, clientDelayMs]).toEqual([during(first), 1, 0]);
    expect(merged.mergedMs).toSatisfy(
      (ms) => ms > fourth.from - second.to && ms < now() - first.from,
    );
  });
});

describe.runIf(HAS_KERNEL_CLOCK)('a stopped process', () => {
  /** `script` answers the one request, and may call `whileStopped`. */
  async function measureStopped(tokens, script) {
    const isStopped = (tasks) =>
      readdirSync(tasks).every((id) => /\) T /.test(readFileSync(`${tasks}/${id}/stat`, 'utf8')));
    const whileStopped = async (act) => {
      const { child } = client;
      child.kill('SIGSTOP');
      await vi.waitUntil(() => isStopped(`/proc/${child.pid}/task`), {
        interval: 1,
        timeout: 20_000,
      });
      await act();
      child.kill('SIGCONT');
    };
    const { url } = await serve((call) => script(call, whileStopped));
    const flags = ['--scenario', `D(20,${tokens})`, '--requests', 1, '--json'];
    const client = start(['bench', '--url', url, ...flags]);
    const { json, store } = await client.ended;
    const [cell] = json.cells;
    expect(cell.trials[0].clock).toBe('kernel');
    return { cell, record: recordsOf(store, json, cell.trials[0])[0] };
  }

  /** Gives the time of each write. */
  async function pace(call, tokens, gapMs) {
    const times = [];
    while (times.length < tokens) {
      await setTimeout(gapMs);
      times.push(performance.now());
      call.send(text(' w'));
    }
    return times;
  }

  test('states about the true delay of a first token that was merged with later ones', async () => {
    let times: number[];
    const { cell, record } = await measureStopped(24, async (call, whileStopped) => {
      await whileStopped(async () => {
        await setTimeout(300);
        times = await pace(call, 10, 20);
      });
      times.push(...(await pace(call, 14, 20)));
      call.end(FIN, usage(call.inputTokens, 24), DONE);
    });

    // The events of the first read have no gaps between them.
    const trueMs = times[record.gaps_us.findIndex((gapUs) => gapUs > 0)] - times[0];
    expect(record.client_delay_ms / trueMs).toSatisfy((ratio) => ratio > 0.5 && ratio < 2);
    expect(record.merged_reads).toBeGreaterThanOrEqual(1);
    expect(alarmsOf(cell)).toEqual(['client-bound']);
  });

  test('that missed a whole reply is client-bound, and does not call the stream buffered', async () => {
    const { cell } = await measureStopped(24, (call, whileStopped) =>
      whileStopped(async () => {
        await pace(call, 24, 10);
        call.end(FIN, usage(call.inputTokens, 24), DONE);
      }),
    );
    expect(alarmsOf(cell)).toEqual(['client-bound']);
  });

  test('still finds a server that sends its whole reply in one write', async () => {
    const { cell, record } = await measureStopped(24, (call, whileStopped) =>
      whileStopped(async () => {
        await setTimeout(250);
        call.socket.write(HEAD + TOKEN.repeat(24) + FIN + usage(call.inputTokens, 24) + DONE);
        await setTimeout(50);
      }),
    );
    expect([alarmsOf(cell), record.merged_reads]).toEqual([['buffered-stream'], undefined]);
  });
});
