/** The distance of each quantisation from float32, beside llama.cpp's own tool, and how few tokens tell them apart. */

import { execFileSync, spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { range } from 'es-toolkit';
import { seededRandom, shuffled } from '../src/core/base/random.ts';
import { describeEstimate, formatKl, formatShare } from '../src/core/format/estimates.ts';
import type { Distance } from '../src/core/schema/checks.ts';
import type { Reference } from '../src/core/schema/reference.ts';
import { parityCheck, parityRecord } from '../src/index.ts';
import { writeReference } from '../src/judge/parity/reference-file.ts';
import { LLAMA_BIN, SMOL, withLlama } from './llama.ts';
import { startProxy } from './proxy.ts';
import { target } from './rig.ts';

const FLAGS = '-t 2 -c 2048 -np 1';
const BUDGET = 0.005;
const DRAWS = 100;
const PROMPTS_DRAWN = 15;

export async function distance(scratch: string): Promise<boolean> {
  const [file, f32, f16] = [
    join(scratch, 'reference.json'),
    join(SMOL, 'f32.gguf'),
    join(scratch, 'f16.gguf'),
  ];
  execFileSync(`${LLAMA_BIN}/llama-quantize`, [f32, f16, 'f16'], { stdio: 'ignore' });
  const models = {
    f32,
    f16,
    q8_0: join(SMOL, 'q8_0.gguf'),
    q4_k_m: join(SMOL, 'q4_k_m.gguf'),
    q2_k: join(SMOL, 'q2_k.gguf'),
  };
  const reference = await withLlama(f32, FLAGS, (url) =>
    parityRecord({ url, reference: file, topK: 20 }),
  );
  const askTool = toolFor(reference, scratch);

  const rows: Record<string, object> = {};
  const divergences: number[] = [];
  const failures: Record<string, number> = {};
  for (const [name, model] of Object.entries(models)) {
    await withLlama(model, FLAGS, async (upstream) => {
      // The draws ask again what the whole check has asked, so their answers are replayed.
      const { url, close } = await startProxy(upstream, { isReplaying: true });
      const check = (path: string) =>
        parityCheck({ url, reference: path, maxKl: BUDGET, out: scratch });
      const { kl_divergence: kl, top_token_agreement: same } = (await check(file))
        .distance as Distance;
      divergences.push(kl.value);
      rows[name] = {
        KL: describeEstimate(kl, formatKl),
        same: describeEstimate(same, formatShare),
        tokens: kl.samples,
      };
      for (const draw of range(['f16', 'q4_k_m'].includes(name) ? DRAWS : 0)) {
        const prompts = shuffled(reference.prompts, seededRandom(draw)).slice(0, PROMPTS_DRAWN);
        writeReference(join(scratch, 'drawn.json'), { ...reference, prompts });
        const { outcome } = await check(join(scratch, 'drawn.json'));
        failures[`${name} ${outcome}`] = (failures[`${name} ${outcome}`] ?? 0) + 1;
      }
      close();
    });
    Object.assign(rows[name] ?? {}, askTool(model));
  }
  console.table(rows);
  const isRising = divergences.every(
    (value, at) => at === 0 || value > (divergences[at - 1] as number),
  );
  const isTold = failures['f16 passed'] === DRAWS && failures['q4_k_m failed'] === DRAWS;
  return [
    target('KL rises with each smaller type', divergences.map(formatKl).join(', '), isRising),
    target(
      `300 tokens tell 4 bits from 16, with a budget of ${BUDGET}`,
      JSON.stringify(failures),
      isTold,
    ),
  ].every(Boolean);
}

/** The tool takes one text, so it gets the prompts and their answers joined, and scores the second half of each window. */
function toolFor({ prompts }: Reference, scratch: string): (model: string) => object {
  const [corpus, logits] = [join(scratch, 'text.txt'), join(scratch, 'logits.bin')];
  writeFileSync(corpus, prompts.map(({ prompt, text }) => prompt + text).join('\n\n'));
  const run = (model: string, ...more: string[]): string => {
    const flags = [
      '-m',
      model,
      '-f',
      corpus,
      '-c',
      '128',
      '-b',
      '128',
      '-t',
      '2',
      '--kl-divergence-base',
      logits,
    ];
    const { stdout, stderr } = spawnSync(`${LLAMA_BIN}/llama-perplexity`, [...flags, ...more], {
      encoding: 'utf8',
    });
    return stdout + stderr;
  };
  run(join(SMOL, 'f32.gguf'));
  return (model) => {
    const output = run(model, '--kl-divergence');
    return {
      "tool's KL": /Mean\s+KLD:\s*(.+)/.exec(output)?.[1],
      "tool's same": /Same top p:\s*(.+)/.exec(output)?.[1],
    };
  };
}
