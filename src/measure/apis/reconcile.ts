/** Decides a reply's token counts from all its witnesses, and says where they cannot all be true. */

import type { RecordTokens, TokenConflict } from '../../core/schema/record.ts';
import type { Usage } from './api.ts';

/** These cover answer and reasoning text, but not tool calls, which parsers rewrite. */
export interface TextCounts {
  events: number;
  bytes: number;
  /** A word is a run of bytes between spaces. */
  words: number;
  /** How many events had the same text as the one before. */
  repeats: number;
  /** How many of those were the second, the fourth, and so on. */
  pairs: number;
}

/** What the client saw in the stream. */
export interface StreamWitnesses {
  text: TextCounts;
  toolCallEvents: number;
  /** Events without text that raised no count. Each may stand for a token that prints nothing. */
  emptyEvents: number;
  /** The tokens that the running count gained in events without text. */
  silentTokens: number;
  /** Some of the text was marked as reasoning, by its field, its part or tags. */
  hasReasoning: boolean;
  /** The words from the first event of content on. */
  answerWords: number;
  /** The last usage in each place. The place that is trusted most comes first. */
  usages: Usage[];
  /** The output counts that came with the first and last output events, and the highest of all. */
  running: { first?: number; last?: number; highest: number };
  /** The stream held output that is not this reply's. */
  stray?: 'other-choices' | 'output-after-done';
  finishReason?: string;
  /** The reply came whole, so its text is all that the client saw. */
  isWhole?: boolean;
}

export interface Witnesses extends StreamWitnesses {
  /** The limit on output tokens that was sent. */
  limit: number;
  plannedInput: number;
  requestBytes: number;
  /** The request had this many images. */
  images?: number;
  gapsUs: number[];
  e2eMs: number;
  /** The time from the first output event to the finish. */
  decodeMs: number;
  /** The tokenizer's count of all the output. */
  tokenized?: number;
}

/** Some servers count the token that ends a reply, and some builds of llama.cpp pass a limit by one. */
export const LIMIT_SLACK = 1;

/** Text that is tokenized again comes out at up to this many times its tokens, or as few. */
export const TOKENIZER_ERROR = 1.25;

/** A few vocabularies have tokens of several words, but none averages this many. */
const MOST_WORDS_PER_TOKEN = 1.5;

/** One such token can have this many, and a reply whose length is forced may repeat it to the end. */
const MOST_WORDS_IN_A_TOKEN = 4;

/** Reasoning in prose has fewer tokens than this for each of its words or events. */
const MOST_TOKENS_PER_WORD = 2;

/** A parser drops about this many tokens of markup around reasoning and the answer. */
const MARKUP_TOKENS = 4;

/** A template and a gateway's system prompt add tokens that have no bytes in the request, and so does each image. */
const UNSENT_INPUT_TOKENS = 8192;
const MOST_IMAGE_TOKENS = 65_536;

/** The fastest hosted models decode about a third of this. */
const MOST_TOKENS_PER_MS = 10;

/** The pieces of one token arrive closer together than this. */
const SAME_ARRIVAL_US = 500;

export function reconcile(seen: Witnesses): RecordTokens {
  const [usage] = seen.usages;
  const events = seen.text.events + seen.toolCallEvents;
  const doubling = isDoubled(seen.text) ? 'doubled-events' : undefined;
  const own: RecordTokens = {
    input: seen.plannedInput,
    output: seen.tokenized ?? (seen.isWhole ? Math.max(events, seen.text.words) : events),
    source: seen.tokenized !== undefined ? 'tokenizer' : seen.isWhole ? 'words' : 'events',
  };
  if (!usage || !(usage.output || usage.reasoning)) {
    return { ...own, conflict: seen.stray ?? usage?.flaw ?? doubling };
  }

  const input = checkInput(usage, seen);
  const claim = readClaim(usage, seen);
  const refutation = refute(claim, seen);
  const conflict =
    seen.stray ??
    usage.flaw ??
    refutation ??
    doubling ??
    claim.conflict ??
    checkUsages(usage, seen) ??
    input.conflict ??
    (isAboveText(claim, seen) ? 'above-text' : undefined);

  // A count that is at the limit has a second witness, so there the text is what is in doubt.
  if (refutation && claim.output !== seen.limit) {
    const output = seen.tokenized ?? Math.max(events, seen.text.words);
    return { ...own, ...input, output, claimed: claim.output, conflict };
  }
  return {
    input: input.input,
    output: claim.output,
    source: 'usage',
    cached: input.cached,
    by_first_event: claim.byFirstEvent,
    by_last_event: isAllStreamed(claim, usage, seen) ? claim.output : undefined,
    reasoning_beside: claim.beside || undefined,
    reasoning_as_content: claim.asContent || undefined,
    conflict,
  };
}

/** Decides the counts of a reply with vectors or scores. */
export function reconcileInputs(seen: Witnesses): RecordTokens {
  const [usage] = seen.usages;
  if (usage?.input === undefined)
    return { input: seen.plannedInput, output: 0, source: 'words', conflict: usage?.flaw };
  return { ...checkInput(usage, seen), output: 0, source: 'usage' };
}

/** Whether the events alone bear a count out, so that the tokenizer need not be asked. */
export function isBorneOut({ source, output }: RecordTokens, outputEvents: number): boolean {
  return source === 'usage' && Math.abs(output - outputEvents) <= LIMIT_SLACK;
}

function checkInput(
  { input, cached }: Usage,
  { plannedInput, requestBytes, images = 0 }: Witnesses,
): Pick<RecordTokens, 'input' | 'cached' | 'conflict'> {
  // A query is counted once for each document, so a plan can exceed the bytes.
  const sent = Math.max(requestBytes, 2 * plannedInput) + images * MOST_IMAGE_TOKENS;
  if (input !== undefined && input > sent + UNSENT_INPUT_TOKENS) {
    return { input: plannedInput, conflict: 'input-above-request' };
  }
  const counted = input ?? plannedInput;
  if (cached !== undefined && cached > counted) {
    return { input: counted, conflict: 'cached-above-input' };
  }
  return { input: counted, cached };
}

/** What the usage says about the output, once its way of counting reasoning is known. */
interface Claim {
  output: number;
  /** The reasoning tokens that were added to the server's output count. */
  beside: number;
  /** The reasoning tokens that came as plain content. */
  asContent: number;
  /** The reasoning tokens that were never streamed. */
  hidden: number;
  byFirstEvent?: number;
  conflict?: TokenConflict;
}

function readClaim(usage: Usage, seen: Witnesses): Claim {
  const besideOrUnknown = reasoningBeside(usage, seen);
  const beside = besideOrUnknown ?? 0;
  const output = usage.output + beside;
  const reasoning = seen.hasReasoning ? 0 : beside || (usage.reasoning ?? 0);
  const isPossible = reasoning <= output;
  const unmarked = isPossible ? reasoning : 0;

  // A count that does not grow after the first event is a total that each event repeats.
  const { first } = seen.running;
  const isRunning = first !== undefined && (first < usage.output || seen.gapsUs.length === 0);
  const isHidden =
    unmarked > 0 &&
    (isRunning && beside === 0
      ? first > unmarked
      : leastTokensShown(seen) <= output - unmarked + Math.min(1, unmarked / 2));
  const hidden = isHidden ? unmarked : 0;

  const uncounted = beside > 0 ? hidden : 0;
  return {
    output,
    beside,
    asContent: unmarked - hidden,
    hidden,
    byFirstEvent: isRunning ? first + uncounted : hidden ? hidden + 1 : undefined,
    conflict: besideOrUnknown === undefined || !isPossible ? 'bad-sum' : undefined,
  };
}

/** Returns the reasoning tokens that the output count leaves out, or undefined if the total fits no reading. */
function reasoningBeside(usage: Usage, seen: Witnesses): number | undefined {
  const { input, output, total, cached, reasoning = 0 } = usage;
  if (total === undefined || input === undefined) {
    const isTooLow = reasoning > output || (seen.hasReasoning && seen.text.events > output + 2);
    return isTooLow ? reasoning : 0;
  }

  const rest = total - input - output;
  if (rest === 0 || rest === reasoning) return rest;
  // Gemini's total is the only sign of its reasoning, which the limit covers too.
  const isReasoning = reasoning === 0 && rest > 0 && rest !== cached;
  return isReasoning && output + rest <= seen.limit + LIMIT_SLACK ? rest : undefined;
}

/** Returns why the claimed output cannot be what the client received. */
function refute(claim: Claim, seen: Witnesses): TokenConflict | undefined {
  const { output, beside, hidden, byFirstEvent = 1 } = claim;
  const { text, limit, tokenized = 0 } = seen;
  const streamed = output - hidden;

  if (output > limit + LIMIT_SLACK) {
    // Some limits do not cover reasoning. Otherwise only the text can show that a limit was ignored.
    const shown = Math.max(text.events + seen.toolCallEvents, text.words, tokenized);
    const fits = (reasoning: number): boolean => output - reasoning <= limit + LIMIT_SLACK;
    const isShown =
      fits(hidden) ||
      streamed <= (fits(beside) ? MOST_TOKENS_PER_WORD * shown : shown + LIMIT_SLACK);
    if (!isShown || hidden > limit + MOST_TOKENS_PER_MS * seen.e2eMs) return 'above-limit';
  }

  // A parser may flush its buffer in one more event, and split the token that ends the reasoning.
  const most = streamed + (seen.hasReasoning ? 2 : 1);
  const isCutShort = seen.finishReason === 'length' && output < limit;
  // Where the limit, the events and the usage all agree, they outweigh a count of words.
  const isAgreed = output === limit && text.events + seen.silentTokens === streamed;
  const mostWords = isAgreed ? MOST_WORDS_IN_A_TOKEN : MOST_WORDS_PER_TOKEN;
  const wordsPerToken = isCutShort ? 1 : mostWords;
  const mostEvents = most - Math.max(0, byFirstEvent - hidden - 1);
  const isSplit = text.words <= most && arePieces(mostEvents, output >= limit, seen);
  if (text.events > mostEvents && !isSplit) return 'below-events';
  if (text.words > wordsPerToken * most) return 'below-text';
  const isAnswerApart = beside > 0 && seen.answerWords < text.words;
  if (isAnswerApart && seen.answerWords > wordsPerToken * (output - beside + 1))
    return 'below-text';
  // A parser writes a tool call in other text than the model did.
  if (seen.toolCallEvents === 0 && tokenized > TOKENIZER_ERROR * most + MARKUP_TOKENS) {
    return 'below-text';
  }
  return undefined;
}

/** Whether the surplus events are pieces of tokens, rather than copies or tokens that were not counted. */
function arePieces(mostEvents: number, isAtLimit: boolean, { text, gapsUs }: Witnesses): boolean {
  if (text.words >= text.events || text.repeats >= text.events - mostEvents) return false;
  return isAtLimit || arrivalsIn(gapsUs) <= mostEvents;
}

/** A model that repeats itself makes long runs, and not one pair after another. */
function isDoubled({ events, repeats, pairs }: TextCounts): boolean {
  return pairs >= 4 && 2 * pairs === events && repeats <= 0.6 * events;
}

function checkUsages(usage: Usage, seen: Witnesses): TokenConflict | undefined {
  const { usages, running, text, limit } = seen;
  if (usages.some(({ output, flaw }) => !flaw && output !== usage.output)) return 'usages-differ';
  // A count that stays the same is either the total or each event's own, and only the limit can tell.
  const isFlat = running.first === usage.output && text.events > 2 && usage.output < limit;
  return isFlat || running.highest > usage.output ? 'count-not-growing' : undefined;
}

/**
 * A token that prints takes at least a byte. One that does not, such as an end token under
 * `ignore_eos`, leaves an empty event or a pause. The count is kept, since such tokens are real work.
 */
function isAboveText({ output, byFirstEvent = 1 }: Claim, seen: Witnesses): boolean {
  const { text, tokenized, gapsUs } = seen;
  // A whole reply shows neither empty events nor pauses.
  if (seen.toolCallEvents > 0 || seen.isWhole) return false;
  const later = output - byFirstEvent;
  const printed = tokenized === undefined ? text.bytes : TOKENIZER_ERROR * tokenized;
  const unprinted = seen.emptyEvents + seen.silentTokens + MARKUP_TOKENS;
  if (later < Math.max(printed, text.events) + unprinted) return false;

  const usualGapUs = gapsUs.toSorted((a, b) => a - b)[gapsUs.length >> 1] ?? 0;
  return usualGapUs === 0 || (later * usualGapUs) / 1000 > TOKENIZER_ERROR * seen.decodeMs;
}

/** Whether the events had brought every token. With one token each, the gaps show that. */
function isAllStreamed({ output, hidden }: Claim, usage: Usage, seen: Witnesses): boolean {
  const { text, running } = seen;
  const isRunning = running.last === usage.output && running.first !== usage.output;
  return text.events !== output - hidden && (isRunning || text.words >= output - hidden);
}

function leastTokensShown({ text, gapsUs, tokenized = 0 }: Witnesses): number {
  return Math.max(arrivalsIn(gapsUs), text.words, tokenized / TOKENIZER_ERROR);
}

function arrivalsIn(gapsUs: number[]): number {
  return 1 + gapsUs.filter((gapUs) => gapUs >= SAME_ARRIVAL_US).length;
}
