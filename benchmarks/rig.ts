/** The ground-truth server on one core, and a client on another. */
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import type { Cell, Run } from '../src/schema/run.ts';

export const CLIENT_CORE = '1';
const SERVER_CORE = '0';

export const TOKENS = 100;
const TTFT_MS = 50;
const ITL_MS = 10;

export const CLI = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

/** Reports the whole process's use, start-up and all threads included, on descriptor 3. */
const REPORT_USAGE = `data:text/javascript,import{writeSync}from'node:fs';process.on('exit',()=>writeSync(3,JSON.stringify(process.resourceUsage())))`;

export interface Reading {
  /** The client's mean TTFT minus the server's own. */
  ttftErrorMs: number;
  cpuS: number;
}

export interface OwnReading extends Reading {
  tpotErrorMs: number;
  memoryMb: number;
  cell: Cell;
}

export interface Usage<Result> {
  result: Result;
  cpuS: number;
  memoryMb: number;
}

/** `prefix` is a command to run the client under. `meddle` gets its process once it starts. */
interface Interference {
  prefix?: string[];
  meddle?: (client: ChildProcess) => void;
}

export interface Rig {
  url: string;
  scratch: string;
  floor(streams: number, requests: number): Promise<Reading>;
  tokendyno(streams: number, requests: number, interference?: Interference): Promise<OwnReading>;
}

export async function withRig<Result>(use: (rig: Rig) => Promise<Result>): Promise<Result> {
  const scratch = mkdtempSync(join(tmpdir(), 'tokendyno-benchmark-'));
  const compile = (name: string): string => {
    const source = fileURLToPath(new URL(`${name}.c`, import.meta.url));
    execFileSync('cc', ['-O2', '-o', join(scratch, name), source]);
    return join(scratch, name);
  };
  const floor = compile('floor');
  const pacer = pinned(SERVER_CORE, [compile('pacer'), 0, TTFT_MS, ITL_MS, 1800]);

  try {
    const port = Number(await once(pacer.stdout as Readable, 'data'));
    const url = `http://127.0.0.1:${port}`;
    const truth = async () =>
      (await (await fetch(`${url}/truth`)).json()) as { mean_ttft_ms: number; mean_itl_ms: number };

    return await use({
      url,
      scratch,
      async floor(streams, requests) {
        const client = pinned(CLIENT_CORE, [floor, port, streams, requests, TOKENS]);
        const said = JSON.parse(await text(client.stdout as Readable));
        return { ttftErrorMs: said.mean_ttft_ms - (await truth()).mean_ttft_ms, cpuS: said.cpu_s };
      },

      async tokendyno(streams, requests, interference) {
        const flags = [
          ...['--url', url, '--api', 'completions', '--scenario', `D(100,${TOKENS})`],
          ...['--concurrency', streams, '--requests', requests, '--out', scratch],
        ];
        const { result, ...usage } = await benchPinned<Run>(flags, interference);
        const cell = result.cells[0] as Cell;
        const { mean_ttft_ms, mean_itl_ms } = await truth();
        return {
          ttftErrorMs: (cell.metrics.ttft_ms?.mean ?? Number.NaN) - mean_ttft_ms,
          tpotErrorMs: (cell.metrics.tpot_ms?.mean ?? Number.NaN) - mean_itl_ms,
          ...usage,
          cell,
        };
      },
    });
  } finally {
    pacer.kill();
    rmSync(scratch, { recursive: true });
  }
}

/** Runs `tokendyno bench --json` on the client's core. */
export async function benchPinned<Result>(
  flags: (string | number)[],
  { prefix = [], meddle }: Interference = {},
): Promise<Usage<Result>> {
  const client = pinned(CLIENT_CORE, [
    ...prefix,
    process.execPath,
    '--import',
    REPORT_USAGE,
    CLI,
    'bench',
    '--json',
    ...flags,
  ]);
  meddle?.(client);
  const [result, usage] = await Promise.all(
    [1, 3].map(async (stream) => JSON.parse(await text(client.stdio[stream] as Readable))),
  );
  if (result.error) throw new Error(result.error);
  return {
    result,
    cpuS: (usage.userCPUTime + usage.systemCPUTime) / 1e6,
    memoryMb: (usage.maxRSS * 1024) / 1e6,
  };
}

export function pinned(core: string, command: (string | number)[]): ChildProcess {
  return spawn('taskset', ['-c', core, ...command.map(String)], {
    stdio: ['ignore', 'pipe', 'ignore', 'pipe'],
  });
}

/** Prints a target with the figure reached, and returns whether it was met. */
export function target(name: string, figure: string, isMet: boolean): boolean {
  console.log(`${isMet ? 'met   ' : 'MISSED'}  ${name}: ${figure}`);
  return isMet;
}
