/** Measures how far a server is from a reference, by scoring the reference's own text on it (teacher forcing). */

import { compact, sumBy } from 'es-toolkit';
import { ServerError } from '../../core/base/errors.ts';
import type { JsonObject } from '../../core/base/json.ts';
import { withoutQuotes } from '../../core/base/private-text.ts';
import { describeEstimate, formatKl, formatShare } from '../../core/format/estimates.ts';
import { formatCount } from '../../core/format/numbers.ts';
import type { JudgingOptions } from '../../core/options/parity.ts';
import type { Distance } from '../../core/schema/checks.ts';
import type { Watch } from '../../core/schema/events.ts';
import { hashOf } from '../../core/schema/fingerprint.ts';
import type { Candidate, RecordedPrompt, Reference } from '../../core/schema/reference.ts';
import { worstOf } from '../../core/schema/verification.ts';
import { estimateMean, estimateShare, judgeEstimate } from '../../core/stats/clustered.ts';
import { DIALECTS } from '../../measure/engines/engines.ts';
import { describeOtherPrompts, promptDifference, questionOf } from './ask-once.ts';
import type { ParityPart } from './check.ts';
import { Client, type Subject } from './client.ts';
import { comparable, divergenceOf } from './divergence.ts';
import { privateTextsIn } from './private-prompts.ts';
import { hasIds, promptUpTo } from './requester.ts';
import { isSame } from './swap.ts';

/** Prompt logprobs come for every position of the prompt, which makes the reply to a long one too large. */
const MAX_SCORED_PROMPT = 2048;

/** The server's candidates at each position of the reference's output. A position without any is unchecked. */
type Scores = (Candidate[] | undefined)[];

export async function checkDistance(
  subject: Subject,
  reference: Reference,
  { maxKl, minAgreement }: JudgingOptions,
  watch: Watch,
): Promise<ParityPart> {
  let distance: Distance;
  let otherPrompts: number;
  try {
    distance = await measureDistance(subject, reference, watch);
    otherPrompts = await countOtherPrompts(new Client(subject, 1, watch.signal), reference);
  } catch (error) {
    watch.signal.throwIfAborted();
    if (!(error instanceof ServerError)) throw error;
    const own = privateTextsIn(reference.prompts);
    return {
      outcome: 'error',
      message: `There is no distance. ${withoutQuotes(error.message, own)}`,
      notes: [],
    };
  }

  const { kl_divergence: kl, top_token_agreement: agreement } = distance;
  const outcomes = compact([
    otherPrompts > 0 && ('failed' as const),
    maxKl !== undefined && judgeEstimate(kl, maxKl, 'ceiling'),
    minAgreement !== undefined && judgeEstimate(agreement, minAgreement, 'floor'),
  ]);
  const outcome = worstOf(outcomes.map((outcome) => ({ outcome })))?.outcome ?? 'passed';
  const sentences = [
    otherPrompts > 0 && describeOtherPrompts(otherPrompts),
    `Over ${formatCount(kl.samples)} tokens, KL divergence is ${describeEstimate(kl, formatKl)}${maxKl === undefined ? '' : `, with a budget of ${maxKl}`}.`,
    `Top-token agreement is ${describeEstimate(agreement, formatShare)}${minAgreement === undefined ? '' : `, and must be ${formatShare(minAgreement)}`}.`,
    outcome === 'inconclusive' &&
      'The limit lies within the interval. Record more prompts to decide.',
  ];
  return { outcome, message: compact(sentences).join(' '), notes: [], distance };
}

/** A conversation is scored by the reference's token ids, which would hide a wrong template. */
async function countOtherPrompts(client: Client, { prompts }: Reference): Promise<number> {
  let count = 0;
  for (const recorded of prompts.filter(({ messages }) => messages)) {
    const answer = await client.answer({
      ...questionOf(recorded, 1, client),
      wantsLogprobs: false,
    });
    if (promptDifference(recorded, answer)) count++;
  }
  return count;
}

async function measureDistance(
  subject: Subject,
  reference: Reference,
  watch: Watch,
): Promise<Distance> {
  const { top_k } = reference;
  const prompts = reference.prompts.filter(({ steps }) => steps.length > 0);
  const { parity } = DIALECTS[subject.dialect];
  const sendsIds =
    parity.takesIds &&
    prompts.every(hasIds) &&
    (!parity.isGuessed || prompts.some(({ messages }) => messages));
  if (parity.lacksLogprobs)
    throw new ServerError('It needs logprobs from /v1/completions, and the server has none there.');
  if (prompts.length === 0) throw new ServerError('The reference has no logprobs.');
  if (!sendsIds && prompts.some(({ messages }) => messages))
    throw new ServerError(
      'A conversation can be continued only by its token ids, which one side lacks. Record prompts without api chat.',
    );

  const topK = Math.max(top_k, parity.usualTopK ?? 0);
  const client = new Client(subject, topK, watch.signal);
  const listsIds = prompts.every(({ steps }) =>
    steps.every(({ top }) => top.every(({ id }) => id !== undefined)),
  );
  const isAtOnce =
    sendsIds &&
    listsIds &&
    parity.scoresPrompts &&
    prompts.every(({ input_ids = [] }) => input_ids.length <= MAX_SCORED_PROMPT);
  const divergences: number[][] = [];
  const agreements: boolean[][] = [];
  for (const [done, recorded] of prompts.entries()) {
    watch.onWaiting({ done, total: prompts.length });
    const scores = isAtOnce
      ? await scoreAtOnce(client, recorded, topK)
      : await scoreByPosition(client, recorded, sendsIds, listsIds ? {} : client.textFields);
    const pairs = recorded.steps.flatMap(
      (step, at) => comparable(step.top, scores[at] ?? [], recorded.steps[at - 1]?.partial) ?? [],
    );
    divergences.push(pairs.map(({ ours, theirs }) => divergenceOf(ours, theirs)));
    agreements.push(
      pairs.map(({ ours, theirs }) => isSame(ours[0] as Candidate, theirs[0] as Candidate)),
    );
  }

  const [kl, agreement] = [estimateMean(divergences), estimateShare(agreements, 'sample')];
  const unchecked = sumBy(prompts, ({ steps }) => steps.length) - (kl?.samples ?? 0);
  if (!kl || !agreement || unchecked >= kl.samples)
    throw new ServerError(
      'The server gives too little to judge by: most positions could not be scored.',
    );
  return {
    kl_divergence: kl,
    top_token_agreement: agreement,
    method: isAtOnce ? 'prompt-logprobs' : 'by-position',
    unchecked,
    text_hash: hashOf([top_k, prompts.map(({ prompt, text }) => [prompt, text])]),
  };
}

async function scoreAtOnce(
  client: Client,
  recorded: RecordedPrompt,
  topK: number,
): Promise<Scores> {
  const ids = promptUpTo(recorded, recorded.steps.length, true) as number[];
  const { generations } = await client.complete([ids], 1, { prompt_logprobs: topK });
  const scores = generations[0]?.promptCandidates;
  if (scores?.length !== ids.length) throw new ServerError('The server gave no prompt logprobs.');
  return scores.slice(ids.length - recorded.steps.length);
}

/** While the server chooses the reference's tokens, one request scores them all. A new one starts after each other choice. */
async function scoreByPosition(
  client: Client,
  recorded: RecordedPrompt,
  sendsIds: boolean,
  more: JsonObject,
): Promise<Scores> {
  const { steps } = recorded;
  const { mergesPartialTokens } = client.dialect.parity;
  const scores: Scores = [];
  let promptTokens: number | undefined;
  for (let position = 0; position < steps.length; position++) {
    const prompt = promptUpTo(recorded, position, sendsIds);
    // A prompt that ends inside a character makes some engines fail.
    if (!prompt || steps[position - 1]?.partial) continue;
    const { generations, usage } = await client.complete([prompt], steps.length - position, more);
    if (position === 0) promptTokens = usage.input;
    const isRetokenised = !sendsIds && promptTokens && usage.input !== promptTokens + position;
    if (isRetokenised) continue;

    const theirs = generations[0]?.steps ?? [];
    for (const [at, step] of theirs.entries()) {
      const ours = steps[position];
      if (!ours) break;
      const isAgreed = isSame(ours, step);
      // An entry that stands for a whole character has the candidates of its last token.
      const mayBeMerged = mergesPartialTokens && !isAgreed && /\P{ASCII}/u.test(step.text ?? '');
      if (!mayBeMerged) scores[position] = step.top;
      if (!isAgreed || at === theirs.length - 1) break;
      position++;
    }
  }
  return scores;
}
