/** Whether traces and prompts can be made ready, and sent, as fast as a large server takes them. */

import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { seededRandom } from '../src/core/base/random.ts';
import type { Run } from '../src/core/schema/run.ts';
import { UNCALIBRATED } from '../src/measure/workload/calibrate.ts';
import { randomFiller } from '../src/measure/workload/filler.ts';
import { Writer } from '../src/measure/workload/writer.ts';
import type { Metered } from './meter.ts';
import { CLI, type Rig, target } from './rig.ts';

const ROWS_PER_WRITE = 10_000;

/** In Mooncake's format, with Poisson arrivals at 1,000 a second. Half of each prompt is shared. */
function writeTrace(path: string, rows: number, blocks: number, inputTokens: number): string {
  const random = seededRandom('trace');
  let timestamp = 0;
  for (let start = 0; start < rows; start += ROWS_PER_WRITE) {
    const lines = Array.from({ length: ROWS_PER_WRITE }, (_, at) => {
      timestamp -= Math.log(1 - random());
      const hash_ids = Array.from({ length: blocks }, (_, block) =>
        block < blocks / 2 ? block : (start + at + 1) * blocks + block,
      );
      return `${JSON.stringify({ timestamp: Number(timestamp.toFixed(3)), input_length: inputTokens, output_length: 10, hash_ids })}\n`;
    });
    appendFileSync(path, lines.join(''));
  }
  return path;
}

const BENCH = [process.execPath, CLI, 'bench', '--json'];

async function replay({ url, scratch, run }: Rig): Promise<boolean> {
  const trace = writeTrace(join(scratch, 'replay.jsonl'), 30_000, 2, 256);
  const flags = [
    '--url',
    url,
    '--api',
    'completions',
    '--dataset',
    trace,
    '--block-tokens',
    128,
    '--out',
    scratch,
  ];
  const cellOf = async (prefix: string[]) =>
    (JSON.parse((await run([...prefix, ...BENCH, ...flags])).stdout) as Run).cells[0];
  const [cell, crowded] = [await cellOf(['taskset', '-c', '0,1']), await cellOf([])];
  const [lagMs = Number.NaN, crowdedMs] = [cell, crowded].map((one) => one?.metrics.wait_ms?.p99);
  const figure = `${lagMs.toFixed(1)} ms, with ${cell?.requests.ok} ok; ${crowdedMs?.toFixed(1)} ms if all its threads share one core`;
  return target(
    'p99 send lag under 5 ms at 1,000 requests/s',
    figure,
    lagMs < 5 && cell?.requests.ok === 30_000,
  );
}

function prompts(): boolean {
  const startedAt = performance.now();
  const writer = new Writer({
    salt: 'benchmark',
    isTagged: false,
  });
  const filler = randomFiller(UNCALIBRATED);
  const turns = [{ inputTokens: 8192, fillerTokens: 8192, outputTokens: 1 }];
  const bodies = Array.from({ length: 1000 }, (_, index) =>
    JSON.stringify(writer.write({ index, turns, kind: { uses: [] } }, { filler })),
  );
  const seconds = (performance.now() - startedAt) / 1000;
  return target(
    '1,000 prompts of 8,192 tokens in under 5 s',
    `${seconds.toFixed(2)} s for ${bodies.length}`,
    seconds < 5,
  );
}

async function longTrace({ scratch, run }: Rig): Promise<boolean[]> {
  // Mooncake's own prompts average about 24 blocks.
  const read = async (rows: number): Promise<Metered> => {
    const trace = writeTrace(join(scratch, `${rows}.jsonl`), rows, 24, 12_000);
    const metered = await run([...BENCH, '--dry-run', '--dataset', trace]);
    if (JSON.parse(metered.stdout).requests !== rows) throw new Error(metered.stderr);
    return metered;
  };
  const [quarter, whole] = [await read(250_000), await read(1_000_000)];
  const ratio = whole.cpuS / quarter.cpuS;
  return [
    target(
      'a million rows in under 500 MB',
      `${whole.memoryMb.toFixed(0)} MB`,
      whole.memoryMb < 500,
    ),
    target(
      'four times the rows in about four times as long',
      `${quarter.cpuS.toFixed(1)} s and ${whole.cpuS.toFixed(1)} s`,
      ratio < 5,
    ),
  ];
}

export async function workloads(rig: Rig): Promise<boolean> {
  return [await replay(rig), prompts(), ...(await longTrace(rig))].every(Boolean);
}
