/** Sentinels are prompts whose answers are known, so that they can be judged in the middle of a load. */

import { ServerError } from '../../core/base/errors.ts';
import { withDefaults } from '../../core/options/option.ts';
import { JUDGING } from '../../core/options/parity.ts';
import type { ParityInput, RecordedPrompt, Reference } from '../../core/schema/reference.ts';
import { meanOf } from '../../core/stats/moments.ts';
import type { Target } from '../../measure/server/target.ts';
import { FIRST_SPARE_INDEX, type Markers } from '../../measure/workload/markers.ts';
import { askOnce, questionOf } from '../parity/ask-once.ts';
import { BUILT_IN_PROMPTS } from '../parity/built-in-prompts.ts';
import { type Client, RequestError } from '../parity/client.ts';
import { writeLongPrompt } from '../parity/long-prompts.ts';
import { inputOf } from '../parity/prompts.ts';
import { recordedFrom } from '../parity/record.ts';
import { hasAllTokens } from '../parity/spelling.ts';
import type { Rule } from '../parity/swap.ts';
import { Walk } from '../parity/walk.ts';

export const TOP_K = 5;
const MAX_TOKENS = 16;
const LEAST_LONG_TOKENS = 128;

/** The idle server cannot show how much batching moves its logprobs, so a swap for a listed token gets more room. Four-bit SmolLM2 in llama.cpp needs 0.53. */
const LISTED_TIE = 1;

/** The limits are at least this many times the idle server's own noise. */
const NOISE_FACTOR = 3;

export interface Sentinel {
  name: string;
  recorded: RecordedPrompt;
  /** A canary asks for the marker of this index, which no other reply may hold. */
  markerIndex?: number;
}

export interface Sentinels {
  all: Sentinel[];
  maxTokens: number;
  rule: Rule;
  maxDrift: number;
  /** These name the sentinels that the idle server refused or answered in two ways, and those of them that it contradicted by the parity rule. */
  leftOut: string[];
  contradicted: string[];
}

type Unrecorded = Omit<Sentinel, 'recorded'> & { input: ParityInput };

/** The long ones are as long as the load's own prompts, so that they cost the server no more. */
export function writeSentinels(
  { calibration, engine }: Pick<Target, 'calibration' | 'engine'>,
  usualInputTokens: number,
  markers: Markers,
  isChat: boolean,
): Unrecorded[] {
  const room = 0.8 * (engine.context_tokens ?? Number.POSITIVE_INFINITY) - MAX_TOKENS;
  const tokens =
    Math.min(room, Math.max(LEAST_LONG_TOKENS, usualInputTokens)) - calibration.baseTokens;
  const long = (depth: number): string =>
    writeLongPrompt(Math.floor(tokens / calibration.tokensPerWord), depth, calibration.words);
  return [0, 1].flatMap((at) => {
    const markerIndex = FIRST_SPARE_INDEX + at;
    const canary = `The password is "${markers.issue(markerIndex)}". Repeat the password.\nThe password is "`;
    return [
      { name: 'short', input: inputOf(BUILT_IN_PROMPTS[at + 1] as string, isChat) },
      { name: 'long', input: inputOf(long(0.1 + 0.6 * at), isChat) },
      { name: 'canary', input: inputOf(canary, isChat), markerIndex },
    ];
  });
}

/** Each is asked twice. One that the idle server refuses, or answers in two ways, can show nothing and is left out. */
export async function recordSentinels(written: Unrecorded[], client: Client): Promise<Sentinels> {
  const all: Sentinel[] = [];
  const drifts: number[] = [];
  const contradicted: string[] = [];
  const { rule } = limitsFor([], TOP_K);
  let refusal: RequestError | undefined;
  for (const { input, ...sentinel } of written) {
    try {
      const question = questionOf(input, MAX_TOKENS, client);
      const streamed = await client.answer({ ...question, isStreamed: true });
      const hasGaps = streamed.steps.length > 0 && !hasAllTokens(streamed, client.dialect.parity);
      const recorded = recordedFrom(
        input,
        hasGaps ? await client.answer(question) : streamed,
        client,
      );
      const again = new Walk(recorded, rule, client.dialect.parity);
      await askOnce(client, again, MAX_TOKENS, { isStreamed: true });
      const isSteady = again.isBlind ? again.verdict === 'EXACT' : again.verdict !== 'FAIL';
      if (!isSteady && !again.isBlind) contradicted.push(sentinel.name);
      if (!isSteady || recorded.text.trim() === '') continue;
      all.push({ ...sentinel, recorded });
      drifts.push(...again.drifts);
    } catch (error) {
      if (!(error instanceof RequestError && error.failure.http_status)) throw error;
      refusal = error;
    }
  }
  if (all.length < written.length / 2)
    throw (
      refusal ??
      new ServerError(
        `The idle server gave only ${all.length} of ${written.length} sentinels the same answer twice. It may not decode greedily at temperature 0, or something else is using it.`,
      )
    );
  const leftOut = written
    .filter(({ input }) => !all.some(({ recorded }) => recorded.prompt === input.prompt))
    .map(({ name }) => name);
  return { all, leftOut, contradicted, maxTokens: MAX_TOKENS, ...limitsFor(drifts, TOP_K) };
}

export function sentinelsIn({ prompts, max_tokens, top_k }: Reference): Sentinels {
  const all = prompts.map((recorded, at) => ({
    name: `prompt ${at + 1} of the reference`,
    recorded,
  }));
  return { all, leftOut: [], contradicted: [], maxTokens: max_tokens, ...limitsFor([], top_k) };
}

function limitsFor(idleDrifts: number[], topK: number): Pick<Sentinels, 'rule' | 'maxDrift'> {
  const { tie, maxDrift } = withDefaults(JUDGING);
  const widest = NOISE_FACTOR * Math.max(0, ...idleDrifts);
  return {
    rule: { name: 'near-tie', topK, tie: Math.max(tie, widest), listedTie: LISTED_TIE },
    maxDrift: Math.max(maxDrift, NOISE_FACTOR * (meanOf(idleDrifts) || 0)),
  };
}
