/** The datasets that `vllm bench serve` reads from a file, as workloads. */

import { writeFileSync } from 'node:fs';
import { join, parse, resolve } from 'node:path';
import { UsageError } from '../../core/base/errors.ts';
import { withTemporaryFolder } from '../../core/base/temporary-folder.ts';
import type { Controls } from '../../core/schema/events.ts';
import type { RowLimits } from '../../core/schema/run-plan.ts';
import { withRunContext } from '../../run/context.ts';
import { datasetOf, generates, isSelfTimed, type ServeFlags } from './serve-flags.ts';
import type { Prompts } from './serve-generated.ts';
import { pickRows, rowSchemaOf } from './serve-rows.ts';

export function fileOf(flags: ServeFlags): string | undefined {
  const { datasetPath, speedBenchDatasetSubset: subset } = flags;
  return datasetPath && datasetOf(flags) === 'speed_bench'
    ? join(datasetPath, `${subset}.jsonl`)
    : datasetPath;
}

/** Without a length, each row has its own. */
function outputTokensOf(flags: ServeFlags): number | undefined {
  const { outputLen, customOutputLen } = flags;
  const custom = outputLen ?? (customOutputLen || undefined);
  const lengths: Partial<Record<string, number>> = {
    sharegpt: outputLen ?? flags.sharegptOutputLen,
    // Without a tokenizer, vLLM asks for one token whatever the flags say.
    custom: flags.skipTokenizerInit ? 1 : custom,
    custom_image: custom,
    spec_bench: outputLen ?? flags.specBenchOutputLen,
    // vLLM's --output-len does not reach this dataset.
    speed_bench: flags.speedBenchOutputLen,
  };
  return generates(flags) ? lengths[datasetOf(flags)] : undefined;
}

/** These are the lengths that vLLM keeps of ShareGPT. */
export function rowLimitsOf(flags: ServeFlags): RowLimits | undefined {
  if (datasetOf(flags) !== 'sharegpt') return undefined;
  return { minInput: 4, maxInput: 1024, minOutput: outputTokensOf(flags) ? 1 : 4, maxTotal: 2048 };
}

/** ShareGPT needs a tokenizer, since token counts choose its rows and size its replies. */
export function tokenizerOf(flags: ServeFlags): string | undefined {
  if (flags.skipTokenizerInit) return undefined;
  return flags.tokenizer ?? (datasetOf(flags) === 'sharegpt' ? flags.model : undefined);
}

/** The rows that were picked from the file exist only while `use` runs. */
export async function withFilePrompts<Result>(
  flags: ServeFlags,
  controls: Controls,
  use: (prompts: Prompts) => Promise<Result>,
): Promise<Result> {
  const [name, file, schema] = [datasetOf(flags), fileOf(flags), rowSchemaOf(flags)];
  if (!file) throw new UsageError(`--dataset-name ${name} needs --dataset-path.`);
  if (!schema) return use(await promptsIn(file, flags, controls));

  const limit = name === 'timed_trace' ? flags.numPrompts : Number.POSITIVE_INFINITY;
  const lines = await pickRows(file, schema, limit, controls.signal);
  if (lines.length === 0) {
    const wanted: Partial<Record<string, string>> = {
      burstgpt: ' of GPT-4 with a reply',
      spec_bench: flags.specBenchCategory && ' of this --spec-bench-category',
      speed_bench: flags.speedBenchCategory && ' of this --speed-bench-category',
    };
    throw new UsageError(`${file} has no row${wanted[name] ?? ''}.`);
  }
  return withTemporaryFolder('tokendyno-rows-', async (folder) => {
    const dataset = join(folder, `${parse(file).name}.jsonl`);
    writeFileSync(dataset, lines.join('\n'));
    if (name !== 'timed_trace') return use(await promptsIn(dataset, flags, controls));
    return use({
      dataset,
      requests: lines.length,
      blockTokens: flags.timedTraceChunkHashSize,
      timeUnit: isSelfTimed(flags) ? 's' : undefined,
      tokenIds: true,
    });
  });
}

async function promptsIn(dataset: string, flags: ServeFlags, controls: Controls): Promise<Prompts> {
  // vLLM draws BurstGPT's rows at random, as many as it is asked for, whatever the flags say.
  const isDrawn = datasetOf(flags) === 'burstgpt';
  const options = {
    dataset,
    turns: 1,
    shuffle: isDrawn || !flags.disableShuffle,
    outputTokens: outputTokensOf(flags),
  };
  if (flags.oversample || isDrawn) return { ...options, requests: flags.numPrompts };

  return withRunContext(controls, async (context) => {
    const folder = resolve('.');
    const workload = await context.workloadOf({ options, folder, rowLimits: rowLimitsOf(flags) });
    const tokenizer = await context.tokenizerOf(folder, tokenizerOf(flags));
    const rows = workload.outlines({ seed: flags.seed, api: 'completions', tokenizer });
    let requests = 0;
    while (requests < flags.numPrompts && !rows.next().value.lap) requests++;
    return { ...options, requests };
  });
}
