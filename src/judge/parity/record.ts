/** Records a reference, from a server or from a native library. */

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { mapValues, sumBy } from 'es-toolkit';
import { ServerError, UsageError } from '../../core/base/errors.ts';
import { packagePath, VERSION } from '../../core/base/package.ts';
import { literal } from '../../core/base/variables.ts';
import type { Library, RecordingOptions, ToolCallOptions } from '../../core/options/parity.ts';
import type { Watch } from '../../core/schema/events.ts';
import {
  type ParityInput,
  REFERENCE_FORMAT,
  type RecordedPrompt,
  type Reference,
  reference,
  type Step,
} from '../../core/schema/reference.ts';
import type { Answer } from '../../measure/apis/answer.ts';
import type { Generation } from '../../measure/apis/logprobs.ts';
import type { ProcessContext } from '../../measure/server/child.ts';
import { runTask } from '../../measure/server/task.ts';
import { questionOf } from './ask-once.ts';
import { Client, RequestError, type Subject } from './client.ts';
import { writeLongPrompt } from './long-prompts.ts';
import { isPrivatePrompt } from './private-prompts.ts';
import { inputOf, inputsOf } from './prompts.ts';
import { wordsOf } from './text-steps.ts';

const RECORDERS: Record<Library, string> = {
  transformers: 'record_transformers.py',
  'mlx-lm': 'record_mlx.py',
};
const RECORDER_TIMEOUT_MS = 6 * 3_600_000;

interface Job {
  prompts: ParityInput[];
  max_tokens: number;
  top_k: number;
}

async function jobOf(options: RecordingOptions, tokensPerWord?: number): Promise<Job> {
  const prompts = await inputsOf(options, tokensPerWord);
  return { prompts, max_tokens: options.maxTokens, top_k: options.topK };
}

export function requireRecordable(
  options: Partial<RecordingOptions> & { toolCalls?: ToolCallOptions },
): void {
  if (options.toolCalls && options.library)
    throw new UsageError('a library has no parser of tool calls, so record them from a server.');
  if (options.toolCalls && (options.prompts || options.lengths))
    throw new UsageError('tool calls have cases, in place of prompts and lengths.');
}

export async function recordServer(
  subject: Subject,
  options: RecordingOptions & { toolCalls?: ToolCallOptions },
  watch: Watch,
): Promise<Reference> {
  const client = new Client(subject, options.topK, watch.signal);
  const facts = { source: subject.dialect, model: subject.model, url: subject.endpoint.url };
  if (options.toolCalls) {
    const { recordCases } = await import('../tool-calls/check.ts');
    const cases = await recordCases(subject, options.toolCalls, watch);
    const job = { prompts: [], max_tokens: options.toolCalls.replyTokens, top_k: options.topK };
    return assemble(job, facts, [], cases);
  }

  const job = await jobOf(options, options.lengths && (await askTokensPerWord(client, options)));
  const prompts: RecordedPrompt[] = [];
  for (const [done, input] of job.prompts.entries()) {
    watch.onWaiting({ done, total: job.prompts.length });
    const recorded = input.messages
      ? await recordChat(client, input, job.max_tokens)
      : await recordPrompt(client, input.prompt, job.max_tokens);
    if (recorded) prompts.push(recorded);
  }
  return assemble(job, facts, prompts);
}

const SAMPLE_LENGTHS = [16, 64];

/** The difference between two prompts leaves out what the template adds. */
async function askTokensPerWord(client: Client, { api }: RecordingOptions): Promise<number> {
  const counts: number[] = [];
  for (const length of SAMPLE_LENGTHS) {
    const input = inputOf(writeLongPrompt(length, 0), api === 'chat');
    counts.push((await client.answer({ ...input, maxTokens: 1 })).usage?.input ?? length);
  }
  const spanOf = ([short = 0, long = 0]: number[]): number => long - short;
  return spanOf(counts) > 0 ? spanOf(counts) / spanOf(SAMPLE_LENGTHS) : 1;
}

/** Not every template has tools or a system role, so a built-in conversation with those may be left out. */
function isOptional({ prompt, tools, messages }: ParityInput): boolean {
  return !isPrivatePrompt(prompt) && (tools !== undefined || messages?.[0]?.role === 'system');
}

async function recordChat(
  client: Client,
  input: ParityInput,
  maxTokens: number,
): Promise<RecordedPrompt | undefined> {
  try {
    return recordedFrom(input, await client.answer(questionOf(input, maxTokens, client)), client);
  } catch (error) {
    // An engine may report its template's refusal as an error of its own.
    const isRefusal =
      error instanceof RequestError && (error.isRefusal || error.failure.http_status === 500);
    if (isRefusal && isOptional(input)) return undefined;
    throw error;
  }
}

export function recordedFrom(input: ParityInput, answer: Answer, client: Client): RecordedPrompt {
  const { inputIds, usage } = answer;
  const output = outputOf(answer, usage?.output, client);
  return { ...input, input_ids: inputIds, input_tokens: usage?.input, ...output };
}

async function recordPrompt(
  client: Client,
  prompt: string,
  maxTokens: number,
): Promise<RecordedPrompt> {
  const { generations, usage } = await client.complete([prompt], maxTokens);
  const [{ text, hasEnded, inputIds, steps: found } = { text: '', hasEnded: false, steps: [] }] =
    generations;
  let steps: Step[] = found;

  // vLLM returns token ids in place of texts. The texts are fetched too, because a server that
  // returns no ids can only be checked by them.
  if (steps.some((step) => step.text === undefined)) {
    const [spelt] = (await client.complete([prompt], maxTokens, client.textFields)).generations;
    if (spelt?.text === text) steps = steps.map((step, at) => withTexts(step, spelt.steps[at]));
  }

  return {
    prompt,
    input_ids: inputIds ?? (await client.tokenize(prompt)),
    ...outputOf({ text, steps, hasEnded }, usage.output, client),
  };
}

/**
 * Some engines give no entry to a token that ends inside a character. The ids after the first such token
 * cannot be trusted, so the recording stops there.
 */
function outputOf(
  { text, steps, hasEnded }: Generation,
  outputTokens = 0,
  { dialect }: Client,
): Pick<RecordedPrompt, 'text' | 'steps' | 'ended'> {
  const isMerged =
    dialect.parity.mergesPartialTokens && outputTokens > steps.length + Number(hasEnded);
  const cut = isMerged ? steps.findIndex((step) => /\P{ASCII}/u.test(step.text ?? '')) : -1;
  const kept = cut < 0 ? steps : steps.slice(0, cut);
  return {
    text: cut < 0 ? text : kept.map((step) => step.text).join(''),
    steps: kept,
    ended: (hasEnded && cut < 0) || undefined,
  };
}

/**
 * Adds token texts to a step. The server merges candidates that have the same text, and then the
 * ranks no longer line up.
 */
function withTexts(step: Step, spelt: Step | undefined): Step {
  const linesUp = spelt?.top.length === step.top.length;
  const top = step.top.map((candidate, rank) => ({
    ...candidate,
    text: linesUp ? spelt.top[rank]?.text : undefined,
  }));
  return { ...step, text: spelt?.text, top };
}

/** When this resolves, the library's process has ended and freed its memory. */
export async function recordLibrary(
  options: RecordingOptions & { library: Library; model: string; env?: Record<string, string> },
  context: ProcessContext,
  watch: Watch,
): Promise<Reference> {
  const { library, model, revision, dtype, python } = options;
  const job = await jobOf(options);
  const marked = job.prompts.map((input) => ({ ...input, optional: isOptional(input) }));
  const folder = mkdtempSync(join(tmpdir(), 'tokendyno-'));
  const files = {
    RECORDER: packagePath(`references/${RECORDERS[library]}`),
    JOB: join(folder, 'job.json'),
    RECORDING: join(folder, 'recording.json'),
  };
  try {
    writeFileSync(files.JOB, JSON.stringify({ ...job, prompts: marked, model, revision, dtype }));
    const task = {
      kind: 'reference',
      title: library,
      command: '"$PYTHON" -B "$RECORDER" "$JOB" "$RECORDING"',
      env: { ...options.env, ...mapValues(files, literal), PYTHON: python },
      graceMs: 5000,
      timeoutMs: RECORDER_TIMEOUT_MS,
    };
    await runTask(task, context, watch);

    const { prompts, ...facts } = JSON.parse(readFileSync(files.RECORDING, 'utf8'));
    return assemble(job, { source: library, model, ...facts }, prompts);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/**
 * If a reference has less than this share of the requested tokens, a check against it would prove
 * too little.
 */
const MIN_RECORDED_SHARE = 0.25;

function assemble(
  job: Job,
  facts: Partial<Reference['provenance']>,
  prompts: RecordedPrompt[],
  cases?: Reference['cases'],
): Reference {
  const recorded = sumBy(prompts, ({ steps, text }) => steps.length || wordsOf(text).length);
  const asked = job.prompts.length * job.max_tokens;
  if (recorded < MIN_RECORDED_SHARE * asked) {
    throw new ServerError(
      `The reference gives too little to judge by: ${recorded} tokens with logprobs, of ${asked} asked for. Use prompts that the model goes on from, or fewer tokens.`,
    );
  }
  return reference.parse({
    format: REFERENCE_FORMAT,
    provenance: {
      recorded_at: new Date().toISOString(),
      ...facts,
      left_out: job.prompts.length - prompts.length || undefined,
      versions: { ...facts.versions, tokendyno: VERSION },
    },
    max_tokens: job.max_tokens,
    top_k: job.top_k,
    prompts,
    cases,
  });
}
