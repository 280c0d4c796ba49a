/** The client's error and cost, beside those of vLLM's Rust client and of a C program that only reads and stamps. */

import { type Client, floorOf, tokendyno } from './clients.ts';
import { downloadTokenizer, rustPeers } from './peer-clients.ts';
import { median, type Reading, type Rig, target } from './rig.ts';

const STREAMS = [1, 100, 500, 1000];
const REQUESTS_PER_STREAM = 10;
const ROUNDS = Number(process.env.TOKENDYNO_ROUNDS ?? 5);

type Figure = Exclude<keyof Reading, 'cell'>;
/** Gives the median of a figure over a client's rounds. */
type Figures = (client: Client, figure: Figure) => number;

const COLUMNS: [label: string, figure: Figure, digits: number][] = [
  ['TTFT error ms', 'ttftErrorMs', 3],
  ['its p99', 'ttftErrorP99Ms', 3],
  ['TPOT error ms', 'tpotErrorMs', 3],
  ['µs/event', 'cpuUs', 1],
  ['without start-up', 'laterCpuUs', 1],
  ['MB', 'memoryMb', 0],
  ['first probe ms', 'firstContactMs', 0],
  ['first request ms', 'firstRequestMs', 0],
  ['mean in flight', 'meanInFlight', 1],
];

/** Measures the clients in the order given, in which one may come several times, and prints a table. */
export async function sideBySide(rig: Rig, streams: number, clients: Client[]): Promise<Figures> {
  const requests = REQUESTS_PER_STREAM * streams;
  console.log(`${streams} streams, ${requests} requests after a warm-up of ${streams}`);
  const readings = new Map<Client, Reading[]>();
  for (const client of clients) {
    const warmup = client.name === floorOf(rig).name ? 0 : streams;
    const reading = await rig.measure(client, { streams, requests, warmup });
    readings.set(client, [...(readings.get(client) ?? []), reading]);
  }
  const figureOf: Figures = (client, figure) =>
    median((readings.get(client) ?? []).map((reading) => reading[figure]));
  const rows = [...readings].map(([client, rounds]) => [
    client.name,
    Object.fromEntries([
      ...COLUMNS.map(([label, figure, digits]) => [
        label,
        figureOf(client, figure).toFixed(digits),
      ]),
      ['ok', Math.min(...rounds.map(({ cell }) => cell.requests?.ok ?? requests))],
      ['verdicts', [...new Set(rounds.map(({ cell }) => cell.verdict))].join()],
    ]),
  ]);
  console.table(Object.fromEntries(rows));
  return figureOf;
}

export async function overhead(rig: Rig): Promise<boolean> {
  await downloadTokenizer();
  const [floor, own, rust] = [floorOf(rig), tokendyno(), rustPeers()[0] as Client];
  const met: boolean[] = [];
  const atMost = (name: string, figure: number, limit: number): void => {
    met.push(
      target(
        `${name} at most ${Number(limit.toPrecision(3))}`,
        figure.toPrecision(3),
        figure <= limit,
      ),
    );
  };

  for (const streams of STREAMS) {
    const figureOf = await sideBySide(rig, streams, Array(ROUNDS).fill([floor, own, rust]).flat());
    const errorOf = (client: Client): number => Math.abs(figureOf(client, 'ttftErrorMs'));
    if (streams === 100) atMost('ms to the first request', figureOf(own, 'firstRequestMs'), 350);
    if (streams < 1000) {
      atMost('TTFT error in ms', errorOf(own), 0.05);
      atMost("TTFT error as a share of the Rust client's", errorOf(own) / errorOf(rust), 0.25);
      continue;
    }
    atMost("TTFT error beyond the floor's in ms", errorOf(own) - errorOf(floor), 0.5);
    atMost('streams not in flight', streams - figureOf(own, 'meanInFlight'), 0.02 * streams);
    const cpuRatio = figureOf(own, 'laterCpuUs') / figureOf(floor, 'laterCpuUs');
    atMost("CPU after start-up as a multiple of the floor's", cpuRatio, 1.25);
    atMost('memory in MB', figureOf(own, 'memoryMb'), 200);
  }
  return met.every(Boolean);
}
