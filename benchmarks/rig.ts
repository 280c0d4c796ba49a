/** The ground-truth server on one core, and a client on another. */

import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import type { Cell } from '../src/core/schema/run.ts';
import type { Client, Job } from './clients.ts';
import { type Circumstances, type Metered, runMetered, SERVER_CORE, type Words } from './meter.ts';

export const CLI = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

interface Truth {
  tokens: number;
  peak_in_flight: number;
  mean_in_flight: number;
  mean_ttft_ms: number;
  mean_itl_ms: number;
  first_contact_ms: number;
  first_arrival_ms: number;
}

export interface Reading {
  cell: Pick<Cell, 'metrics'> & Partial<Cell>;
  /** The client's mean minus the server's own. */
  ttftErrorMs: number;
  tpotErrorMs: number;
  /** The p99 of the size of single requests' errors. It is NaN for a client that does not list its requests. */
  ttftErrorP99Ms: number;
  /** For each event: all its CPU, and that from its first request on. */
  cpuUs: number;
  laterCpuUs: number;
  memoryMb: number;
  /** From its start to its first probe, and to the first request of its load. */
  firstContactMs: number;
  firstRequestMs: number;
  /** As the server saw them. A client that cannot keep up holds fewer than it was asked to. */
  peakInFlight: number;
  meanInFlight: number;
}

type Load = Pick<Job, 'streams' | 'requests'> & Partial<Job>;

export interface Rig {
  url: string;
  scratch: string;
  /** The program that `floor.c` compiles to. */
  floor: string;
  run(words: Words, circumstances?: Partial<Circumstances>): Promise<Metered>;
  /** What a client says of any server. */
  ask(
    client: Client,
    load: Load,
    meddle?: Circumstances['meddle'],
  ): Promise<Metered & Pick<Reading, 'cell'> & { ttftsMs?: number[] }>;
  /** The same for the pacer, held against the truth. */
  measure(client: Client, load: Load, meddle?: Circumstances['meddle']): Promise<Reading>;
}

export async function withRig<Result>(
  use: (rig: Rig) => Promise<Result>,
  { ttftMs = 50, itlMs = 10 } = {},
): Promise<Result> {
  const scratch = mkdtempSync(join(tmpdir(), 'tokendyno-benchmark-'));
  const compile = (name: string): string => {
    const source = fileURLToPath(new URL(`${name}.c`, import.meta.url));
    execFileSync('cc', ['-O2', '-o', join(scratch, name), source]);
    return join(scratch, name);
  };
  const [floor, meter] = [compile('floor'), compile('meter')];
  const pacer = pinned(SERVER_CORE, [compile('pacer'), 0, ttftMs, itlMs, 7200]);

  try {
    const url = `http://127.0.0.1:${Number(await once(pacer.stdout as Readable, 'data'))}`;
    const truthAfter = async (skip: number): Promise<Truth> =>
      (await fetch(`${url}/truth?skip=${skip}`)).json() as Promise<Truth>;
    const run: Rig['run'] = (words, more) => runMetered(meter, words, { folder: scratch, ...more });

    const ask: Rig['ask'] = async (client, load, meddle) => {
      const folder = mkdtempSync(join(scratch, 'client-'));
      const job = { url, model: 'pacer', tokens: 100, warmup: 0, ...load };
      const metered = await run(client.wordsFor(job), { folder, env: client.env, meddle });
      try {
        const ttftsMs = client.readTtftsMs?.(folder, metered.stdout);
        return { ...metered, cell: client.read(folder, metered.stdout), ttftsMs };
      } catch (cause) {
        throw new Error(
          `${client.name} left no result:\n${(metered.stdout + metered.stderr).slice(-1500)}`,
          { cause },
        );
      } finally {
        rmSync(folder, { recursive: true });
      }
    };

    const measure: Rig['measure'] = async (client, load, meddle) => {
      await truthAfter(0);
      const { cell, cpuS, cpuSBy, memoryMb, startedAt, ttftsMs } = await ask(client, load, meddle);
      const replies = await (await fetch(`${url}/replies`)).text();
      const truth = await truthAfter(load.warmup ?? 0);
      return {
        cell,
        memoryMb,
        peakInFlight: truth.peak_in_flight,
        meanInFlight: truth.mean_in_flight,
        ttftErrorMs: (cell.metrics.ttft_ms?.mean ?? Number.NaN) - truth.mean_ttft_ms,
        ttftErrorP99Ms: ttftsMs ? errorP99Of(ttftsMs, replies) : Number.NaN,
        tpotErrorMs: (cell.metrics.tpot_ms?.mean ?? Number.NaN) - truth.mean_itl_ms,
        cpuUs: (1e6 * cpuS) / truth.tokens,
        laterCpuUs: (1e6 * (cpuS - cpuSBy(truth.first_arrival_ms))) / truth.tokens,
        firstContactMs: truth.first_contact_ms - startedAt,
        firstRequestMs: truth.first_arrival_ms - startedAt,
      };
    };
    return await use({ url, scratch, floor, run, ask, measure });
  } finally {
    pacer.kill();
    rmSync(scratch, { recursive: true });
  }
}

/** One thread sends the requests over loopback, so they arrive in the order of their sending. */
function errorP99Of(ttftsMs: number[], replies: string): number {
  const trueMs = replies
    .trim()
    .split('\n')
    .map((line) => line.split(' ').map(Number) as [arrivedAt: number, ttftMs: number])
    .sort(([a], [b]) => a - b)
    .slice(-ttftsMs.length);
  const errors = ttftsMs.map((ms, index) => Math.abs(ms - Number(trueMs[index]?.[1])));
  return Number(errors.sort((a, b) => a - b)[Math.ceil(0.99 * errors.length) - 1]);
}

export function pinned(core: string, command: Words): ChildProcess {
  return spawn('taskset', ['-c', core, ...command.map(String)], {
    stdio: ['ignore', 'pipe', 'ignore'],
  });
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}

/** Prints a target with the figure reached, and returns whether it was met. */
export function target(name: string, figure: string, isMet: boolean): boolean {
  console.log(`${isMet ? 'met   ' : 'MISSED'}  ${name}: ${figure}`);
  return isMet;
}
