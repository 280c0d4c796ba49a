/** Does the client know when it is the bottleneck, and by how much? */

import { setTimeout } from 'node:timers/promises';
import { tokendyno } from './clients.ts';
import { CLIENT_CORE } from './meter.ts';
import { median, pinned, type Reading, type Rig, target } from './rig.ts';

const ROUNDS = Number(process.env.TOKENDYNO_ROUNDS ?? 5);

async function besideBusyLoops(count: number, measure: () => Promise<Reading>): Promise<Reading> {
  const loop = ['timeout', 300, 'sh', '-c', 'while :; do :; done'];
  const loops = Array.from({ length: count }, () => pinned(CLIENT_CORE, loop));
  try {
    return await measure();
  } finally {
    for (const running of loops) running.kill();
  }
}

/** What a container's CPU quota does: the process runs for a part of each 100 ms. */
async function throttle(signal: (name: NodeJS.Signals) => boolean, runMs: number): Promise<void> {
  while (signal('SIGSTOP')) {
    await setTimeout(100 - runMs);
    signal('SIGCONT');
    await setTimeout(runMs);
  }
}

export async function starved(rig: Rig): Promise<boolean> {
  const ways: Record<string, () => Promise<Reading>> = {
    '500 streams, sharing the core with 8 busy loops': () =>
      besideBusyLoops(8, () => rig.measure(tokendyno(), { streams: 500, requests: 2000 })),
    '100 streams, at nice 15 beside a busy loop': () =>
      besideBusyLoops(1, () =>
        rig.measure(tokendyno(['nice', '-n', 15]), { streams: 100, requests: 500 }),
      ),
    '100 streams, running 25 ms of every 100': () =>
      rig.measure(
        tokendyno(),
        { streams: 100, requests: 1000 },
        (signal) => void throttle(signal, 25),
      ),
  };

  const beside = await inRounds(() =>
    besideBusyLoops(1, () => rig.measure(tokendyno(), { streams: 100, requests: 500 })),
  );
  const met = [
    target(
      '100 streams beside a busy loop, within 0.2 ms',
      beside.figure,
      Math.abs(beside.trueMs) <= 0.2,
    ),
  ];
  for (const [way, measure] of Object.entries(ways)) {
    const { statedMs, trueMs, reported, figure } = await inRounds(measure);
    const isNear = statedMs >= trueMs / 2 && statedMs <= trueMs * 2;
    met.push(target(way, figure, reported === ROUNDS && isNear));
  }
  return met.every(Boolean);
}

async function inRounds(measure: () => Promise<Reading>) {
  const rounds: Reading[] = [];
  while (rounds.length < ROUNDS) rounds.push(await measure());
  const statedMs = median(
    rounds.map(({ cell }) => cell.metrics.client_delay_ms?.mean ?? Number.NaN),
  );
  const trueMs = median(rounds.map(({ ttftErrorMs }) => ttftErrorMs));
  const reported = rounds.filter(({ cell }) =>
    cell.findings?.some(({ code }) => code === 'client-bound'),
  ).length;
  const figure = `stated ${statedMs.toFixed(3)} ms, true ${trueMs.toFixed(3)} ms, client-bound in ${reported} of ${ROUNDS}`;
  return { statedMs, trueMs, reported, figure };
}
