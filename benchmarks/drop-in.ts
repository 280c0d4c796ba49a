/** One script, run by `vllm bench serve` and by `compat vllm`. */

import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { downloadTokenizer, install, TOKENIZER } from './peer-clients.ts';
import { CLI, type Rig, target } from './rig.ts';

export async function dropIn({ url, scratch }: Rig): Promise<boolean> {
  await downloadTokenizer();
  const flags =
    `bench serve --base-url ${url} --model pacer --tokenizer ${TOKENIZER} --num-prompts 20
    --max-concurrency 4 --random-input-len 100 --random-output-len 50 --goodput ttft:500
    --percentile-metrics ttft,tpot,itl,e2el --metric-percentiles 50,99.9 --metadata tp=1
    --save-result --result-filename result.json`.split(/\s+/);
  const shapeOf = (program: string, ...args: string[]): object => {
    const env = { ...process.env, VLLM_NO_USAGE_STATS: '1' };
    const printed = execFileSync(program, [...args, ...flags], {
      cwd: scratch,
      env,
      encoding: 'utf8',
      stdio: 'pipe',
    });
    const table = printed.slice(printed.indexOf('=====')).trim();
    console.log(`${program}\n${table}`);
    const result: object = JSON.parse(readFileSync(join(scratch, 'result.json'), 'utf8'));
    return {
      types: Object.fromEntries(Object.entries(result).map(([key, value]) => [key, typeof value])),
      lines: table.split('\n').map((line) => line.replace(/ +[\d.]+ *$/, '')),
    };
  };
  const isSame = isDeepStrictEqual(
    shapeOf(install('vllm')),
    shapeOf(process.execPath, CLI, 'compat', 'vllm'),
  );
  return target(
    "the file's keys and types, and the table's lines, are the same",
    String(isSame),
    isSame,
  );
}
