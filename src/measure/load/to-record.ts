import type { Conversation, Turn } from '../../core/schema/conversation.ts';
import type { RecordTokens, RequestRecord } from '../../core/schema/record.ts';
import type { RequestShape } from '../../core/schema/request-shape.ts';
import { isBorneOut, reconcile, reconcileInputs, type Witnesses } from '../apis/reconcile.ts';
import type { Outcome } from '../transport/exchange.ts';
import type { Finished } from './protocol.ts';
import type { Delivery } from './sender.ts';

interface Sent {
  conversation: Pick<Conversation, 'index' | 'part' | 'groups'>;
  shape: Pick<RequestShape, 'unforced'>;
  turn: number;
  planned: Turn;
  dueAt: number;
  /** When the user's previous reply sent `[DONE]`. */
  previousDoneAt?: number;
  startsUser?: boolean;
}

/** An engine sends `[DONE]` right after the finish, and a record leaves so short a wait out. */
const LEAST_TRAILER_WAIT_MS = 1;

function toMicrosecond(ms: number): number {
  return Math.round(ms * 1000) / 1000;
}

export function toRecord(sent: Sent, delivery: Delivery, originAt: number): RequestRecord {
  const { outcome, connectMs, stalledMs, wasRetried } = delivery;
  const { reply, writtenAt, endedAt } = outcome;
  const witnesses = witnessesOf(sent.planned, outcome);
  const { inputs } = sent.planned;
  const tokens = inputs ? reconcileInputs(witnesses) : reconcile(witnesses);
  const sinceWritten = (at: number | undefined): number | undefined =>
    at === undefined ? undefined : toMicrosecond(at - writtenAt);

  const trailerWaitMs = (sent.previousDoneAt ?? sent.dueAt) - sent.dueAt;

  // If a reply's only token has no text, the finish event is the first sign of it.
  const isSilent = outcome.status === 'ok' && reply.isStreamed;
  const firstOutputAt = reply.firstOutputAt ?? (isSilent ? endedAt : undefined);

  return {
    conversation: sent.conversation.index,
    turn: sent.turn,
    part: sent.conversation.part,
    api: sent.conversation.groups?.api,
    model: sent.conversation.groups?.model,
    unstreamed: !reply.isStreamed || undefined,
    inputs,
    status: outcome.status,
    error: outcome.failure,
    due_ms: toMicrosecond(sent.dueAt - originAt),
    written_ms: toMicrosecond(writtenAt - originAt),
    ttft_ms: sinceWritten(firstOutputAt),
    first_answer_ms: sinceWritten(firstAnswerAt(outcome, tokens, witnesses.gapsUs)),
    e2e_ms: toMicrosecond(endedAt - writtenAt),
    gaps_us: witnesses.gapsUs,
    connect_ms: connectMs && toMicrosecond(connectMs),
    client_delay_ms: outcome.clientDelayMs && toMicrosecond(outcome.clientDelayMs),
    client_stall_ms: stalledMs && !outcome.merged ? toMicrosecond(stalledMs) : undefined,
    merged_reads: outcome.merged?.mergedReads || undefined,
    merged_ms: toMicrosecond(outcome.merged?.mergedMs ?? 0) || undefined,
    trailer_wait_ms:
      trailerWaitMs >= LEAST_TRAILER_WAIT_MS ? toMicrosecond(trailerWaitMs) : undefined,
    starts_user: sent.startsUser || undefined,
    retried: wasRetried || undefined,
    finish_reason: reply.finishReason,
    planned: {
      input: sent.planned.inputTokens,
      output: sent.planned.outputTokens,
      cached: sent.planned.cachedTokens,
      estimated: sent.planned.isEstimated || undefined,
      least_input: sent.planned.leastInputTokens,
      unforced: sent.shape.unforced,
    },
    tokens,
  };
}

/** Tokenizing costs the main thread time, so past the first conversations it checks only a sample of usages. */
const ALWAYS_CHECKED = 64;
const CHECKED_EVERY = 16;

/** Returns what the main thread needs to reconcile a reply again with the tokenizer, if that can tell more. */
export function recountOf(
  { conversation, tokens }: RequestRecord,
  planned: Turn,
  outcome: Outcome,
): Finished['recount'] {
  const { output, outputEvents, words } = outcome.reply;
  const isSampled = conversation < ALWAYS_CHECKED || conversation % CHECKED_EVERY === 0;
  const isInDoubt = !isBorneOut(tokens, outputEvents) || words > tokens.output;
  const isNeeded = tokens.source !== 'usage' || (isSampled && isInDoubt);
  return output && isNeeded
    ? { text: output, witnesses: witnessesOf(planned, outcome) }
    : undefined;
}

function witnessesOf(planned: Turn, outcome: Outcome): Witnesses {
  const { reply, writtenAt, endedAt } = outcome;
  return Object.assign(reply.witnesses, {
    limit: outcome.maxTokens,
    plannedInput: planned.inputTokens,
    requestBytes: outcome.requestBytes,
    images: planned.images,
    gapsUs: reply.gapsUs(),
    e2eMs: endedAt - writtenAt,
    decodeMs: endedAt - (reply.firstOutputAt ?? endedAt),
  });
}

/** Where reasoning came as plain content, the answer's start is known only if each token had its event. */
function firstAnswerAt(
  { reply }: Outcome,
  tokens: RecordTokens,
  gapsUs: number[],
): number | undefined {
  const { reasoning_as_content: reasoning } = tokens;
  if (!reasoning || !reply.isStreamed) return reply.firstAnswerAt;
  if (!isBorneOut(tokens, reply.outputEvents) || reasoning > gapsUs.length) return undefined;
  const afterUs = gapsUs.slice(0, reasoning).reduce((sum, gapUs) => sum + gapUs, 0);
  return (reply.firstOutputAt ?? 0) + afterUs / 1000;
}
