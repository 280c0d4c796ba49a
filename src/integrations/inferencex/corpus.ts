/** Finds the local copy of the traces that an agentic entry replays. */

import { existsSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { UsageError } from '../../core/base/errors.ts';
import type { Environment } from '../../core/base/variables.ts';
import { holdsSessions } from '../../measure/workload/agents/files.ts';

const OWNER = 'semianalysisai';
const WHOLE = 'cc-traces-weka-062126';
const CAPPED = `${WHOLE}-256k`;

/** Models whose prefix starts with one of these serve the longest contexts, so they replay the whole corpus. */
const LONG_CONTEXT = ['dsv4', 'glm5.2', 'glm5.3', 'minimaxm3', 'kimik3'];

/** A recipe names one of these in `WEKA_LOADER_OVERRIDE`. The last two stand for the current corpus. */
const LOADERS = new Map([
  ['semianalysis_cc_traces_weka_062126', WHOLE],
  ['semianalysis_cc_traces_weka_062126_256k', CAPPED],
  ['semianalysis_cc_traces_weka_with_subagents', WHOLE],
  ['semianalysis_cc_traces_weka_with_subagents_256k', CAPPED],
]);

export interface Corpus {
  /** This is the dataset's name on Hugging Face. */
  name: string;
  path: string;
}

function corpusFor({
  MODEL_PREFIX: prefix = '',
  WEKA_LOADER_OVERRIDE: loader,
}: Environment): string {
  if (!loader) return LONG_CONTEXT.some((start) => prefix.startsWith(start)) ? WHOLE : CAPPED;
  const named = LOADERS.get(loader);
  if (named) return named;
  throw new UsageError(
    `WEKA_LOADER_OVERRIDE is "${loader}". Write one of ${[...LOADERS.keys()].join(', ')}.`,
  );
}

/** `traces` is the copy itself, or a folder that holds each corpus under its own name. */
export async function findCorpus(traces: string | undefined, env: Environment): Promise<Corpus> {
  const needed = corpusFor(env);
  const name = `${OWNER}/${needed}`;
  const refuse = (problem: string): never => {
    throw new UsageError(
      `${env.EXP_NAME || 'this entry'} replays the dataset ${name}, ${problem}. tokendyno does not download it. Give your copy with --traces, or a folder that holds it as ${needed}.`,
    );
  };
  if (traces === undefined) return refuse('and no copy was given');
  if (!existsSync(traces)) return refuse(`and ${traces} does not exist`);

  // Hugging Face keeps a dataset's sessions in this one file, beside files that are no traces.
  const sessionsIn = (copy: string): string =>
    [join(copy, 'traces.jsonl')].find(existsSync) ?? copy;
  if (existsSync(join(traces, needed))) return { name, path: sessionsIn(join(traces, needed)) };

  const other = needed === WHOLE ? CAPPED : WHOLE;
  const folders = [resolve(traces), resolve(traces, '..')].map((path) => basename(path));
  if (existsSync(join(traces, other)) || folders.includes(other))
    return refuse(`but ${traces} holds only ${other}`);
  const path = sessionsIn(traces);
  return (await holdsSessions(path))
    ? { name, path }
    : refuse(`but ${traces} holds no agents' sessions`);
}
