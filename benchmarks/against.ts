/** `run --against` on a real engine, while a busy loop comes and goes. See docs/architecture.md for its needs. */

import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Worker } from 'node:worker_threads';
import { sleep } from '../src/core/base/clock.ts';
import { seededRandom } from '../src/core/base/random.ts';
import { formatChange, formatDuration } from '../src/core/format/numbers.ts';
import type { Run } from '../src/index.ts';
import { CLI, target } from './rig.ts';

const PAIRS = Number(process.env.TOKENDYNO_PAIRS ?? 10);
/** A quieter machine can resolve a narrower limit. An inconclusive gate names it. */
const LIMIT = process.env.TOKENDYNO_LIMIT ?? '10%';
const MAX_MS_PER_PAIR = 36_000;

/** Each spell of the busy loop, and each pause, lasts between these times. */
const BUSY_MS = [1000, 3000] as const;
const QUIET_MS = [3000, 12_000] as const;

/** A thread spins while the shared flag is 1, and sleeps while it is 0. */
const BUSY_LOOP = `const flag = require('node:worker_threads').workerData;
for (;;) Atomics.wait(flag, 0, 0);`;

function suiteWith(args: Record<string, number>): string {
  return JSON.stringify({
    env: {
      LLAMA: resolve('.cache/llama.cpp/bin/llama-server'),
      WEIGHTS: resolve(process.env.TOKENDYNO_SHARED ?? '../shared', 'data/llama-cpp/tiny.gguf'),
    },
    servers: {
      llama: {
        command: '"$LLAMA" -m "$WEIGHTS" --host 127.0.0.1 --port "$PORT" -t 1 -c 2048 -np 1',
        args,
      },
    },
    workloads: { chat: 'D(300,64)' },
    // A duration keeps a trial's cost the same on any machine, and long enough for readings of the CPU.
    load: { duration: '700ms' },
    repeats: '3..12',
    gates: { 'max-regression': { output_tokens_per_s: LIMIT } },
  });
}

/** Keeps every core busy now and then, until the signal aborts. */
async function disturb(signal: AbortSignal): Promise<void> {
  const flag = new Int32Array(new SharedArrayBuffer(4));
  const threads = Array.from(
    { length: availableParallelism() },
    () => new Worker(BUSY_LOOP, { eval: true, workerData: flag }),
  );
  const random = seededRandom('busy loop');
  for (let isBusy = false; !signal.aborted; isBusy = !isBusy) {
    Atomics.store(flag, 0, Number(isBusy));
    Atomics.notify(flag, 0);
    const [least, most] = isBusy ? BUSY_MS : QUIET_MS;
    await sleep(least + (most - least) * random(), signal);
  }
  await Promise.all(threads.map((thread) => thread.terminate()));
}

/** The command gets a process of its own, since it would take a busy loop in its process for its own work. */
async function runAgainstMain(cwd: string, scratch: string): Promise<Run> {
  const flags = ['--against', 'main', '--out', join(scratch, 'results'), '--json'];
  const env = { ...process.env, XDG_CACHE_HOME: join(scratch, 'cache') };
  const stdout = await new Promise<string>((done, fail) =>
    execFile(
      process.execPath,
      [CLI, 'run', 'suite.yaml', ...flags],
      { cwd, env, maxBuffer: 2 ** 26 },
      (error, output) => (error?.code === 2 || !output ? fail(error) : done(output)),
    ),
  );
  const run: Run = JSON.parse(stdout);
  const remarks = [run.exit_code === 0 ? [] : run.reason, run.comparisons?.[0]?.notes ?? []];
  console.log([describe(run), ...remarks.flat()].join('\n  '));
  return run;
}

function describe({ exit_code, gates, cells }: Run): string {
  const [gate] = gates ?? [];
  return `exit ${exit_code}, ${gate?.outcome} at ${formatChange(gate?.change ?? 0)} after ${cells[0]?.trials.length} rounds`;
}

export async function against(): Promise<boolean> {
  const scratch = mkdtempSync(join(tmpdir(), 'tokendyno-'));
  const cwd = join(scratch, 'repository');
  const git = (...args: string[]): unknown =>
    execFileSync('git', ['-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args], { cwd });
  const ending = new AbortController();
  const disturbing = disturb(ending.signal);

  try {
    mkdirSync(cwd);
    writeFileSync(join(cwd, 'suite.yaml'), suiteWith({}));
    git('init', '--quiet', '--initial-branch', 'main');
    git('add', 'suite.yaml');
    git('commit', '--quiet', '--message', 'Add a suite');
    git('checkout', '--quiet', '-b', 'candidate');
    git('commit', '--quiet', '--allow-empty', '--message', 'Change nothing');

    const startedAt = performance.now();
    const codes: Run['exit_code'][] = [];
    while (codes.length < PAIRS) codes.push((await runAgainstMain(cwd, scratch)).exit_code);
    const tookMs = performance.now() - startedAt;
    const count = (code: number): number => codes.filter((other) => other === code).length;

    // The prompt is then read a token at a time, which about halves the throughput.
    writeFileSync(join(cwd, 'suite.yaml'), suiteWith({ 'ubatch-size': 1 }));
    const slow = await runAgainstMain(cwd, scratch);
    return [
      target(
        `of ${PAIRS} identical pairs under a limit of ${LIMIT}, at most one exits 1`,
        `${count(0)} exit 0, ${count(1)} exit 1, ${count(3)} exit 3`,
        count(1) <= 1,
      ),
      target(
        `they take at most ${formatDuration(PAIRS * MAX_MS_PER_PAIR)}`,
        formatDuration(tookMs),
        tookMs <= PAIRS * MAX_MS_PER_PAIR,
      ),
      target('--ubatch-size 1 exits 1', describe(slow), slow.exit_code === 1),
    ].every(Boolean);
  } finally {
    ending.abort();
    await disturbing;
    rmSync(scratch, { recursive: true, force: true });
  }
}
