/** Whether the audit leaves healthy servers alone, and names a TPOT that doubles. See docs/architecture.md for its needs. */

import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { countBy, range } from 'es-toolkit';
import { describeCell } from '../src/core/format/names.ts';
import type { Cell } from '../src/core/schema/run.ts';
import { run } from '../src/index.ts';
import { LLAMA_BIN, TINY } from './llama.ts';
import { target } from './rig.ts';

/** Each round has 20 healthy cells and two that drift. */
const ROUNDS = Number(process.env.TOKENDYNO_ROUNDS ?? 10);

const ENV = {
  NODE: process.execPath,
  CLI: resolve('dist/cli/main.js'),
  LLAMA: `${LLAMA_BIN}/llama-server`,
  WEIGHTS: TINY,
};

const SIM = '"$NODE" "$CLI" sim --port "$PORT" --decode 3ms --jitter 30%';
const LLAMA =
  '"$LLAMA" -m "$WEIGHTS" --host 127.0.0.1 --port "$PORT" -t 1 -tb 1 -c 2048 -np 4 --metrics';

const HEALTHY = {
  alone: { scenario: 'D(200,16)', load: { concurrency: 1, requests: 20 } },
  batch: { scenario: 'D(300,32)', load: { concurrency: 4, requests: 32 } },
  varied: { scenario: 'U(100,300)/(8,48)', load: { concurrency: 8, requests: 32 } },
  open: { scenario: 'D(200,24)', load: { rate: 20, requests: 24 } },
  turns: { scenario: 'D(60,16)', turns: 4, think: '50ms', load: { concurrency: 4, requests: 32 } },
};

/** The fault adds 1% for each request, so the TPOT doubles from the first wave to the last. */
const DRIFTING = [1, 2, 4, 8, 16].map((concurrency) => ({
  scenario: `D(50,${10 + 4 * concurrency})`,
  load: { concurrency, requests: 100 + 2 * concurrency, warmup: 0 },
}));

function suitesOf(round: number): { healthy: object; drifting: object[] } {
  const sim = `${SIM} --seed ${round}`;
  const apis = ['chat', 'completions'];
  const workloads = apis.flatMap((api) =>
    Object.entries(HEALTHY).map(([name, workload]) => [`${name}-${api}`, { ...workload, api }]),
  );
  return {
    healthy: {
      servers: { sim: { command: sim }, llama: { command: LLAMA } },
      workloads: Object.fromEntries(workloads),
    },
    drifting: apis.map((api, index) => ({
      servers: { sim: { command: `${sim} --fault drift` } },
      workloads: { drifting: { ...DRIFTING[(2 * round + index) % DRIFTING.length], api } },
    })),
  };
}

function alarmsOf({ findings }: Cell): Cell['findings'] {
  return findings.filter(({ severity }) => severity !== 'note');
}

export async function healthy(): Promise<boolean> {
  const out = mkdtempSync(join(tmpdir(), 'tokendyno-'));
  const cellsOf = async (suite: object, seed: number): Promise<Cell[]> => {
    const file = join(out, 'suite.yaml');
    writeFileSync(file, JSON.stringify({ ...suite, env: ENV, seed, repeats: 1 }));
    return (await run(file, { out })).cells;
  };

  const sound: Cell[] = [];
  const planted: Cell[] = [];
  try {
    for (const round of range(ROUNDS)) {
      const suites = suitesOf(round);
      sound.push(...(await cellsOf(suites.healthy, round)));
      for (const suite of suites.drifting) planted.push(...(await cellsOf(suite, round)));
    }
  } finally {
    rmSync(out, { recursive: true, force: true });
  }

  const flagged = sound.filter(({ verdict }) => verdict !== 'valid');
  for (const cell of flagged) {
    for (const { code, message } of alarmsOf(cell))
      console.log(`${describeCell(cell)}: ${code}: ${message}`);
  }
  console.table(countBy(flagged.flatMap(alarmsOf), ({ code }) => code));
  const missed = planted.filter((cell) => !alarmsOf(cell).some(({ code }) => code === 'drift'));
  for (const cell of missed) console.log(`${describeCell(cell)}: its drift was not named`);

  return [
    target(
      'at most 1% of healthy cells are not valid',
      `${flagged.length} of ${sound.length}`,
      flagged.length <= sound.length / 100,
    ),
    target(
      'a TPOT that doubles is always named',
      `${planted.length - missed.length} of ${planted.length}`,
      missed.length === 0,
    ),
  ].every(Boolean);
}
