/** Checks that a workload's prompts and replies fit into the server's context. */

import { randomUUID } from 'node:crypto';
import { UsageError } from '../../core/base/errors.ts';
import { forEachUntilAborted } from '../../core/base/interruptible.ts';
import { withoutQuotes } from '../../core/base/private-text.ts';
import { seededRandom } from '../../core/base/random.ts';
import { formatCount } from '../../core/format/numbers.ts';
import { API_TRAITS } from '../../core/schema/apis.ts';
import { textOf } from '../../core/schema/conversation.ts';
import type { CellSettings } from '../../core/schema/settings.ts';
import type { Target } from '../server/target.ts';
import { randomFiller } from '../workload/filler.ts';
import type { Outline, OutlineTurn, Workload } from '../workload/outline.ts';
import { writePrompt, writeTag } from '../workload/writer.ts';

import { scheduleOf } from './schedule.ts';

/** A scenario draws lengths without end, so only this many requests are checked. */
const DRAWS_CHECKED = 20_000;

/** Calibration has already sent prompts this long. */
const KNOWN_TO_FIT_TOKENS = 128;

/** `isOwn` says which of the workload's conversations go to this target. */
export async function checkLengths(
  target: Target,
  workload: Workload,
  cells: CellSettings[],
  isOwn: (outline: Outline) => boolean,
  signal: AbortSignal,
): Promise<void> {
  const { calibration, engine, tokenizer, wire } = target;
  const { name, dataset } = workload.settings;
  const contextTokens = engine.context_tokens ?? Number.POSITIVE_INFINITY;
  const lengthOf = (turn: OutlineTurn): number => turn.inputTokens + turn.outputTokens;
  let longest: OutlineTurn = { inputTokens: 0, outputTokens: 0 };
  let longestRow: string | undefined;
  let longestInput = 0;
  let tooLong = 0;
  let hasIds = false;
  for (const settings of cells) {
    const most = workload.requests ?? Math.ceil(DRAWS_CHECKED / (workload.settings.batch ?? 1));
    const load = { ...settings.load, requests: Math.min(settings.load.requests ?? most, most) };
    let over = 0;
    const outlines = scheduleOf(workload, settings, load, tokenizer);
    await forEachUntilAborted(outlines, signal, (outline) => {
      if (!isOwn(outline)) return;
      hasIds ||= outline.kind?.uses.includes('ids') ?? false;
      for (const turn of outline.turns[0]?.inputs ?? outline.turns) {
        longestInput = Math.max(longestInput, turn.inputTokens);
        if (lengthOf(turn) > lengthOf(longest)) [longest, longestRow] = [turn, outline.row];
        if (lengthOf(turn) > contextTokens) over++;
      }
    });
    tooLong = Math.max(tooLong, over);
  }

  if (longestInput === 0) return;
  if (longestInput < calibration.baseTokens && !longest.messages && !hasIds) {
    throw new UsageError(
      `${name} cannot be met: with its template, the shortest prompt is ${calibration.baseTokens} tokens. Ask for longer prompts, or use the completions API.`,
    );
  }

  const { generates } = API_TRAITS[wire.shape.api];
  const advice = `${dataset ? "Leave them out with drop-over, shorten a trace's with scale" : 'Shorten the scenario'}, or start the server with a longer context${generates ? '' : ' and batch'}.`;
  const isGuess = longest.messages && longest.isEstimated;
  // An input for embeddings or scores must also fit into one batch, whose size no server tells.
  const isLimitKnown = engine.context_tokens !== undefined && generates;
  const mayFit = lengthOf(longest) <= contextTokens;
  const isProbed = isGuess || (!isLimitKnown && mayFit && longestInput > KNOWN_TO_FIT_TOKENS);
  const counted = isProbed
    ? await askLength(
        target,
        { ...longest, inputTokens: longestInput, messages: isGuess ? longest.messages : undefined },
        advice,
      )
    : undefined;
  // The probe holds the text of one turn only, so the server's count is no use for a conversation
  // of several turns.
  const needed =
    isGuess && counted && workload.turns === 1 ? counted + longest.outputTokens : lengthOf(longest);
  if (needed <= contextTokens) return;

  const count =
    dataset && tooLong > 0
      ? ` ${formatCount(tooLong)} of its requests ${tooLong === 1 ? 'is' : 'are'} too long${longestRow ? `, the longest in ${longestRow}` : ''}.`
      : '';
  throw new UsageError(
    `${name} needs up to ${formatCount(needed)} tokens for a request, and the server's context holds ${formatCount(contextTokens)}.${count} ${advice}`,
  );
}

/**
 * Sends the longest prompt, and resolves to the server's count of its tokens. A dataset's text gets
 * a prefix, so that the trial cannot hit what the probe left in the cache.
 */
async function askLength(
  target: Target,
  { messages, inputTokens: tokens, outputTokens }: OutlineTurn,
  advice: string,
): Promise<number | undefined> {
  const random = seededRandom(randomUUID());
  const text = messages
    ? writeTag(random) + messages.map(textOf).join('\n')
    : writePrompt(tokens, randomFiller(target.calibration), random);
  const outcome = await target.ask(text, outputTokens || undefined);
  const failure = outcome?.failure;
  // llama.cpp refuses an input for embeddings that is longer than its batch with HTTP 500.
  const isTooLarge = failure?.http_status === 500 && /too (large|long)/i.test(failure.message);
  if (failure && (isTooLarge || [400, 413, 422].includes(failure.http_status ?? 0))) {
    throw new UsageError(
      `the server refused a prompt of ${messages ? 'about ' : ''}${formatCount(tokens)} tokens (${withoutQuotes(failure.message, [text])}). If its length is the cause: ${advice}`,
    );
  }
  return outcome?.reply.usage?.input;
}
