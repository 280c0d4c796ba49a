/** The client's error and cost, beside those of a C program that only reads and stamps. */
import { type OwnReading, type Reading, type Rig, TOKENS, target } from './rig.ts';

const STREAMS = 500;
const REQUESTS = 6000;
const ROUNDS = 3;

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;
}

export async function overhead(rig: Rig): Promise<boolean> {
  console.log(`${STREAMS} streams of 100 tokens/s, ${REQUESTS} requests, ${ROUNDS} rounds`);
  const rounds: { floor: Reading; own: OwnReading }[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const floor = await rig.floor(STREAMS, REQUESTS);
    rounds.push({ floor, own: await rig.tokendyno(STREAMS, REQUESTS) });
  }

  const perEvent = ({ cpuS }: Reading): string => ((1e6 * cpuS) / REQUESTS / TOKENS).toFixed(1);
  console.table(
    rounds.map(({ floor, own }) => ({
      'floor TTFT error ms': floor.ttftErrorMs.toFixed(2),
      'TTFT error ms': own.ttftErrorMs.toFixed(2),
      'stated delay ms': own.cell.metrics.client_delay_ms?.mean?.toFixed(2),
      'TPOT error ms': own.tpotErrorMs.toFixed(3),
      'floor µs/event': perEvent(floor),
      'µs/event': perEvent(own),
      'memory MB': own.memoryMb.toFixed(0),
    })),
  );

  const excessMs = median(rounds.map(({ floor, own }) => own.ttftErrorMs - floor.ttftErrorMs));
  const cpuRatio = median(rounds.map(({ floor, own }) => own.cpuS / floor.cpuS));
  const memoryMb = Math.max(...rounds.map(({ own }) => own.memoryMb));
  const verdicts = rounds.map(({ own }) => own.cell.verdict);
  return [
    target(
      "TTFT error within 2 ms of the floor's",
      `${excessMs.toFixed(2)} ms`,
      Math.abs(excessMs) <= 2,
    ),
    target("CPU at most 3 times the floor's", `${cpuRatio.toFixed(2)} times`, cpuRatio <= 3),
    target('memory under 300 MB', `${memoryMb.toFixed(0)} MB`, memoryMb < 300),
    target(
      'valid on a healthy server',
      verdicts.join(', '),
      verdicts.every((verdict) => verdict === 'valid'),
    ),
  ].every(Boolean);
}
