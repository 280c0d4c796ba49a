/** Runs an eval's command against a live server, and judges the results that it writes. */

import { isUtf8 } from 'node:buffer';
import { mkdirSync, mkdtempSync, readFileSync, statSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { mapValues } from 'es-toolkit';
import { glob } from 'tinyglobby';
import { type JsonObject, parseObject, withoutPythonNumbers } from '../../core/base/json.ts';
import type { Redactor } from '../../core/base/redact.ts';
import { readTextFile, replaceFile } from '../../core/base/text-file.ts';
import { literal } from '../../core/base/variables.ts';
import type { EvalResult, Score } from '../../core/schema/checks.ts';
import type { Watch } from '../../core/schema/events.ts';
import type { PlannedEval } from '../../core/schema/run-plan.ts';
import type { ProcessContext } from '../../measure/server/child.ts';
import { LaunchError } from '../../measure/server/failure.ts';
import { runTask } from '../../measure/server/task.ts';
import type { Subject } from '../parity/client.ts';
import { replyLimitOf } from './reply-limit.ts';
import { routeOf } from './route.ts';
import { describeScore, judgeScores } from './scores.ts';

export type Evaluation = Pick<EvalResult, 'outcome' | 'message' | 'scores'>;

const MAX_RESULTS_MIB = 256;

export async function evaluate(
  check: PlannedEval,
  subject: Subject,
  variables: Record<string, string>,
  context: ProcessContext,
  watch: Watch,
): Promise<Evaluation> {
  const { settings, thresholds } = check;
  // Each attempt gets a new folder, so that an earlier attempt's results are never read.
  mkdirSync(join(context.logs.path, 'evals'), { recursive: true });
  const folder = resolve(mkdtempSync(join(context.logs.path, 'evals', `${check.name}-`)));
  const key = subject.endpoint.headers.authorization?.replace(/^Bearer /, '') ?? '';
  const program = settings.command
    ? { command: settings.command, args: settings.args }
    : harness(check, subject, await replyLimitOf(subject, watch.signal));
  const route = routeOf(subject.endpoint);

  const task = {
    kind: 'eval',
    title: `${check.server}.${check.name}`,
    ...program,
    env: {
      ...variables,
      ...mapValues(route.variables, literal),
      URL: literal(subject.endpoint.url),
      MODEL: literal(subject.model),
      RESULTS: literal(folder),
      // This replaces the caller's own OpenAI key, which must not be sent to the server under test.
      OPENAI_API_KEY: literal(key),
      PYTHON: settings.python,
      ...settings.env,
    },
    graceMs: 5000,
    timeoutMs: settings.timeout,
  };
  try {
    await runTask(task, context, watch);
    return await judgeResults(folder, thresholds, context);
  } catch (error) {
    if (!(error instanceof LaunchError) || watch.signal.aborted) throw error;
    return failure(`There is no score. ${describeCrash(error)}`);
  } finally {
    route.removeFiles();
    // The scores are read first, since a task's name may also be a header's value.
    await blankSecrets(folder, context.secrets.echoes);
  }
}

/** Judges the harness's files in a folder of the run. */
export async function judgeResults(
  folder: string,
  thresholds: PlannedEval['thresholds'],
  context: ProcessContext,
): Promise<Evaluation> {
  const files: JsonObject[] = [];
  for (const name of await glob('**/results*.json', { cwd: folder })) {
    const file = parseObject(
      withoutPythonNumbers(readTextFile(join(folder, name), MAX_RESULTS_MIB)),
    );
    if (!file) return failure(`${name} is not a JSON object.`);
    files.push(file);
  }

  const scores = judgeScores(files, thresholds);
  const failed = scores.filter(({ outcome }) => outcome === 'failed');
  const where = relative(context.logs.path, folder);
  if (files.length === 0)
    return failure(`The command wrote no results*.json under $RESULTS (${where}).`, scores);
  if (scores.length === 0)
    return failure(`The command scored no task that has a threshold (${where}).`);
  const message = (failed.length > 0 ? failed : scores).map(describeScore).join(' ');
  return { outcome: failed.length > 0 ? 'failed' : 'passed', message, scores };
}

export function failure(message: string, scores: Score[] = []): Evaluation {
  return { outcome: 'failed', message, scores };
}

/**
 * An eval may print its samples, which can be private, and this message goes into every report. So
 * the log lines that follow the error's first line are dropped, except one that names what is not
 * installed.
 */
export function describeCrash({ message, isNotInstalled }: LaunchError): string {
  const [summary = '', ...logLines] = message.split('\n');
  return isNotInstalled
    ? [summary, ...logLines.slice(-1)].join('\n')
    : summary.replace(/:$/, ' is not quoted here, because it may hold private samples.');
}

function harness(
  { settings, thresholds }: PlannedEval,
  { endpoint }: Subject,
  replyLimit: number,
): { command: string; args: PlannedEval['settings']['args'] } {
  const { api, concurrency, tasks = thresholds.required, args } = settings;
  const isChat = api === 'chat';
  return {
    command: '"$PYTHON" -m lm_eval',
    args: {
      model: isChat ? 'local-chat-completions' : 'local-completions',
      model_args: {
        model: '$MODEL',
        base_url: `$URL${isChat ? '/chat' : ''}/completions${literal(endpoint.query)}`,
        // For concurrent requests the harness uses an aiohttp session that ignores the proxy variables.
        num_concurrent: endpoint.proxy ? 1 : concurrency,
        max_gen_toks: replyLimit,
        // A long reply can outlast the harness's own limit of five minutes for a request.
        timeout: Math.ceil(settings.timeout / 1000),
        tokenized_requests: false,
        tokenizer_backend: 'none',
      },
      apply_chat_template: isChat,
      tasks: tasks.join(','),
      output_path: '$RESULTS',
      ...args,
    },
  };
}

/** A harness copies its settings into its results, and a store is often uploaded as a CI artifact. */
export async function blankSecrets(folder: string, secrets: Redactor): Promise<void> {
  const files = await glob('**', {
    cwd: folder,
    absolute: true,
    dot: true,
    followSymbolicLinks: false,
  });
  for (const file of files) {
    const bytes = statSync(file).size <= MAX_RESULTS_MIB * 2 ** 20 && readFileSync(file);
    if (!bytes || !isUtf8(bytes) || bytes.includes(0)) continue;
    const text = bytes.toString();
    const blanked = secrets.redact(text);
    if (blanked !== text) replaceFile(file, blanked);
  }
}
