/** Does the client know when it is the bottleneck, and by how much? */
import type { ChildProcess } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import { CLIENT_CORE, type OwnReading, pinned, type Rig, target } from './rig.ts';

async function besideBusyLoops(
  count: number,
  measure: () => Promise<OwnReading>,
): Promise<OwnReading> {
  const loop = ['timeout', 300, 'sh', '-c', 'while :; do :; done'];
  const loops = Array.from({ length: count }, () => pinned(CLIENT_CORE, loop));
  try {
    return await measure();
  } finally {
    for (const running of loops) running.kill();
  }
}

/** What a container's CPU quota does: the process runs for a part of each 100 ms. */
async function throttle(client: ChildProcess, runMs: number): Promise<void> {
  while (client.kill('SIGSTOP')) {
    await setTimeout(100 - runMs);
    client.kill('SIGCONT');
    await setTimeout(runMs);
  }
}

export async function starved(rig: Rig): Promise<boolean> {
  const ways: Record<string, () => Promise<OwnReading>> = {
    '500 streams, sharing the core with 8 busy loops': () =>
      besideBusyLoops(8, () => rig.tokendyno(500, 2000)),
    '100 streams, at nice 15 beside a busy loop': () =>
      besideBusyLoops(1, () => rig.tokendyno(100, 500, { prefix: ['nice', '-n', '15'] })),
    '100 streams, running 25 ms of every 100': () =>
      rig.tokendyno(100, 1000, { meddle: (client) => void throttle(client, 25) }),
  };

  const met: boolean[] = [];
  for (const [way, measure] of Object.entries(ways)) {
    const { cell, ttftErrorMs } = await measure();
    const statedMs = cell.metrics.client_delay_ms?.mean ?? Number.NaN;
    const isReported = cell.findings.some(({ code }) => code === 'client-bound');
    const isNear = statedMs >= ttftErrorMs / 2 && statedMs <= ttftErrorMs * 2;
    const figure = `stated ${statedMs.toFixed(1)} ms, true ${ttftErrorMs.toFixed(1)} ms, ${isReported ? '' : 'not '}client-bound`;
    met.push(target(way, figure, isReported && isNear));
  }
  return met.every(Boolean);
}
