/** Each reader holds 10,000 streams at once, and gives every one its own bytes. */

import { spawn } from 'node:child_process';
import { once, setMaxListeners } from 'node:events';
import { readdirSync } from 'node:fs';
import pMap from 'p-map';
import { expect, onTestFinished, test } from 'vitest';
import { startReader } from '../../src/measure/transport/readers.ts';
import { CLOCKS, endpointAt, listenTo } from '../support/readers.ts';

const STREAMS = 10_000;

/**
 * It answers nobody until all have asked, and then repeats each request three times. It has a process of its own,
 * so that the client has the whole limit of open files.
 */
const SERVER = `
  const asked = [];
  const server = require('node:net').createServer({ noDelay: true }, (socket) =>
    socket.once('data', (request) => {
      if (asked.push([socket, request]) < ${STREAMS}) return;
      for (const step of ['write', 'write', 'end'])
        for (const [socket, request] of asked) socket[step](request);
    }));
  server.listen(0, '127.0.0.1', () => console.log(String(server.address().port)));`;

test.each(CLOCKS)("10,000 streams are read with the %s's clock", async (clock) => {
  const server = spawn(process.execPath, ['-e', SERVER], { stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => server.kill());
  const endpoint = endpointAt(`http://127.0.0.1:${Number(await once(server.stdout, 'data'))}`);
  const reader = await startReader(endpoint, clock, () => false);
  onTestFinished(() => reader.close());
  expect(reader.clock).toBe(clock);

  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const requests = Array.from({ length: STREAMS }, (_, index) => `<${index}>`);
  const ask = async (request) => {
    const connection = await reader.open(endpoint, signal);
    const heard = listenTo(connection);
    connection.write(Buffer.from(request));
    return heard;
  };
  const streams = await pMap(requests, ask, { concurrency: 64 });
  const errors = await Promise.all(streams.map(({ closed }) => closed));

  expect(errors.filter(Boolean)).toEqual([]);
  expect(streams.map(({ text }) => text)).toEqual(requests.map((request) => request.repeat(3)));
  expect(readdirSync('/dev/fd').length).toBeLessThan(100);
});
