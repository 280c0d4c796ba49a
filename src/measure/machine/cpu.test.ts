import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../../test/support/product.ts';
import { listProcesses } from '../server/process-table.ts';
import { cpuReadings, cpuTimesIn, ownCpuMs } from './cpu.ts';

const BEFORE = cpuTimesIn('cpu  100 0 100 1000 0 0 0 10 0 0\ncpu0 1 2 3 4\n');
/** Of 400 ticks, processes used 200, of which guests 50. Interrupts took 20, and 40 were stolen. */
const AFTER = cpuTimesIn('cpu  220 30 150 1130 10 5 15 50 50 0\ncpu0 1 2 3 4\n');

test("others' share is what processes used, less that of tokendyno and the server", () => {
  expect(cpuReadings(BEFORE, AFTER, 800)).toEqual({ other_cpu_percent: 30, steal_percent: 10 });
});

test('a reading without a source is absent', () => {
  expect(cpuReadings(BEFORE, AFTER, undefined)).toEqual({ steal_percent: 10 });
  const [early, late] = ['cpu  0 0 0 0', 'cpu  10 0 0 30'].map(cpuTimesIn);
  expect(cpuReadings(early, late, 0)).toEqual({ other_cpu_percent: 25 });
  expect(cpuReadings(BEFORE, BEFORE, 0)).toEqual({});
});

test("the process table gives a process's CPU time", () => {
  // The total includes children that other tests have ended, so only its growth is compared.
  const read = () => {
    const { cpuMs } = listProcesses().find(({ pid }) => pid === process.pid);
    const { user, system } = process.cpuUsage();
    return { listed: cpuMs, own: (user + system) / 1000 };
  };
  const before = read();
  let after = read();
  while (after.own < before.own + 200) after = read();
  expect((after.listed - before.listed) / (after.own - before.own)).toBeCloseTo(1, 0);
});

const entry = (pid, parent, cpuMs, { group = pid, environment = '', cgroup = '' } = {}) => ({
  pid,
  parent,
  group,
  cpuMs,
  environment: () => environment,
  cgroup: () => cgroup,
});
const SERVER = { group: -2, mark: 'TOKENDYNO_AB' };

test("a server's descendants are its own, also those that left it or began in the trial", async () => {
  const tableAt = (cpuMs) => [
    entry(process.pid, 1, cpuMs),
    entry(-2, process.pid, cpuMs),
    entry(-3, 1, cpuMs, { group: -2 }),
    entry(-4, 1, cpuMs, { environment: 'TOKENDYNO_AB=1' }),
    entry(-5, 1, 1000 * cpuMs),
  ];
  expect(await ownCpuMs(tableAt(100), [...tableAt(110), entry(-6, -4, 7)], [SERVER])).toBe(47);
});

test.runIf(process.platform === 'linux')(
  'a child that ends counts only with its time in the trial',
  async () => {
    const before = [entry(-2, 1, 100), entry(-3, -2, 5000)];
    expect(await ownCpuMs(before, [entry(-2, 1, 5130)], [SERVER])).toBe(30);
  },
);

test("a container's processes are its own, and without them the time is unknown", async () => {
  const cwd = scratch();
  const program = join(cwd, 'docker');
  writeFileSync(program, '#!/bin/sh\necho 0123456789ab\n', { mode: 0o755 });
  const footprints = [{ ...SERVER, containerClient: { program, flags: [], env: {}, cwd } }];
  const inside = (cpuMs, id) => [entry(-7, 1, cpuMs, { cgroup: `0::/docker-${id}cdef.scope` })];
  const usedIn = (id) => ownCpuMs(inside(100, id), inside(400, id), footprints);
  expect([await usedIn('0123456789ab'), await usedIn('ba9876543210')]).toEqual([300, undefined]);
});
