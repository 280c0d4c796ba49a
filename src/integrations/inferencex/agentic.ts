/** Replays an agentic entry's sessions inside a launcher, in place of InferenceX's AIPerf harness. */

import { join } from 'node:path';
import { type JsonObject, parseObject } from '../../core/base/json.ts';
import { checkOutput } from '../../core/base/output-file.ts';
import type { Environment } from '../../core/base/variables.ts';
import { type Given, option, type Parsed, parseOptions } from '../../core/options/option.ts';
import { SESSIONS } from '../../core/options/sessions.ts';
import { count, decimal, filePath, positiveDuration, text } from '../../core/options/values.ts';
import { DATASET } from '../../core/options/workload.ts';
import type { Controls } from '../../core/schema/events.ts';
import type { Cell } from '../../core/schema/run.ts';
import { type BenchOptions, measure } from '../drop-ins/measure.ts';
import { DROP_IN } from '../drop-ins/serve-flags.ts';
import { agenticResultOf } from './agentic-result.ts';
import { findCorpus } from './corpus.ts';

const SEED = 42;
const USUAL = { durationS: 3600, port: 8888 };
const FAST = { durationS: 1200, warmup: 1 };
/** InferenceX gives a warm-up this long, since a lane's first request prefills a whole context. */
const FIRST_TOKEN_TIMEOUT = '30m';

const sessions = count(1, 100_000);

export const AGENTIC = {
  traces: option(filePath, 'Your copy of the dataset, or a folder with each under its name.', {
    value: '<path>',
  }),
  url: option(text, 'The server.', {
    otherwise: `$AIPERF_SERVER_URL, or $PORT on localhost, or ${USUAL.port}`,
  }),
  model: option(text, 'The model to ask for.', { otherwise: '$SERVED_MODEL_NAME, or $MODEL' }),
  concurrency: option(sessions, 'Sessions at a time.', { otherwise: '$CONC, or 1' }),
  duration: option(positiveDuration, 'Stop sending after this long.', {
    otherwise: '$DURATION seconds, or 1h',
  }),
  tokenizer: option(text, 'A Hugging Face id or folder, for counting tokens.', {
    otherwise: 'calibrate against the server',
  }),
  scale: option(DATASET.scale.parse, "Multiply the traces' lengths, for a small server."),
  subAgentTime: option(SESSIONS.subAgentTime.parse, SESSIONS.subAgentTime.help, {
    otherwise: SESSIONS.subAgentTime.otherwise,
  }),
  resultFile: option(filePath, 'Write the result there.', {
    otherwise: '$RESULT_FILENAME.json, in $AGENTIC_OUTPUT_DIR',
  }),
  ...DROP_IN,
};

export type AgenticFlags = Parsed<typeof AGENTIC>;

/** InferenceX's scripts and recipes steer its replay with these variables. */
const VARIABLES = {
  CONC: option(sessions, ''),
  DURATION: option(decimal(0.001, 1e6), ''),
  PORT: option(count(1, 65_535), ''),
  MAX_MODEL_LEN: option(count(0, 1e9), ''),
  AIPERF_EXPERIMENTAL_FAST: option(count(0, 1), ''),
  AIPERF_WARMUP_REQUESTS_PER_LANE: option(SESSIONS.sessionWarmup.parse, ''),
  AIPERF_TRACE_IDLE_GAP_CAP_SECONDS: option(decimal(0, 1e6), ''),
};

/** A workflow leaves empty what does not apply to a job. */
function variablesIn(env: Environment): Given<typeof VARIABLES> {
  const set = Object.keys(VARIABLES).flatMap((name) => (env[name] ? [[name, env[name]]] : []));
  return parseOptions(VARIABLES, Object.fromEntries(set));
}

/** Reads AIPerf's `name:value` pairs, whose values are JSON where they can be. */
function extraInputsIn({ AIPERF_EXTRA_INPUTS: written }: Environment): JsonObject | undefined {
  if (!written?.trim()) return undefined;
  const pairs = written.trim().split(/\s+/);
  const fields = pairs.map((pair) => {
    const [name, value = ''] = pair.split(/:(.*)/);
    return [name, parseObject(`{"value":${value}}`)?.value ?? value];
  });
  return parseObject(written) ?? Object.fromEntries(fields);
}

export function replayOptionsOf(flags: AgenticFlags, env: Environment): BenchOptions {
  const set = variablesIn(env);
  const fast = set.AIPERF_EXPERIMENTAL_FAST ? FAST : undefined;
  const durationMs = flags.duration ?? 1000 * (fast?.durationS ?? set.DURATION ?? USUAL.durationS);
  const idleCapS = set.AIPERF_TRACE_IDLE_GAP_CAP_SECONDS;
  return {
    url: flags.url ?? (env.AIPERF_SERVER_URL || `http://localhost:${set.PORT ?? USUAL.port}`),
    model: flags.model ?? (env.SERVED_MODEL_NAME || env.MODEL || undefined),
    tokenizer: flags.tokenizer,
    api: 'chat',
    body: extraInputsIn(env),
    concurrency: flags.concurrency ?? set.CONC ?? 1,
    duration: `${durationMs}ms`,
    seed: SEED,
    sessionWarmup: fast?.warmup ?? set.AIPERF_WARMUP_REQUESTS_PER_LANE,
    sessionIdleCap: idleCapS === undefined ? undefined : `${idleCapS}s`,
    dropOver: set.MAX_MODEL_LEN || undefined,
    scale: flags.scale,
    subAgentTime: flags.subAgentTime,
    firstTokenTimeout: FIRST_TOKEN_TIMEOUT,
    out: flags.out,
  };
}

/** Gives the file to write, if any is named, once it is known that nothing but an earlier result is in its place. */
export function resultFileOf(flags: AgenticFlags, env: Environment): string | undefined {
  const { RESULT_FILENAME: name, AGENTIC_OUTPUT_DIR: folder = '' } = env;
  const file = flags.resultFile ?? (name ? join(folder, `${name}.json`) : undefined);
  if (file)
    checkOutput(file, {
      inputs: [flags.traces],
      isEarlierOutput: (earlier) => parseObject(earlier)?.scenario_type === 'agentic-coding',
      force: flags.force,
    });
  return file;
}

export async function replayAgentic(
  flags: AgenticFlags,
  controls: Controls,
): Promise<{ cell: Cell; result: JsonObject }> {
  const { env } = controls;
  const options = replayOptionsOf(flags, env);
  const corpus = await findCorpus(flags.traces, env);
  const measured = await measure({ ...options, dataset: corpus.path }, controls);
  // Nothing shows that the copy is that dataset, so the result does not claim it in InferenceX's own key.
  const dataset = { source_type: 'local_copy', copy_of: corpus.name, scale: flags.scale };
  return { cell: measured.cell, result: agenticResultOf(measured, dataset, env) };
}
