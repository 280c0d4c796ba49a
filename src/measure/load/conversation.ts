/** Plays the turns of one conversation. `Driver` decides when it starts. */

import type { Conversation, Turn } from '../../core/schema/conversation.ts';
import type { ResponseHead } from '../transport/framing.ts';
import type { Reader } from '../transport/reader.ts';
import { resultsFor, serialise } from '../transport/serialise.ts';
import { isOverloadStatus } from './back-off.ts';
import { messagesAfter, replan } from './next-turn.ts';
import type { Finished, Wire } from './protocol.ts';
import type { Sender } from './sender.ts';
import { recountOf, toRecord } from './to-record.ts';

export interface PreparedConversation {
  conversation: Conversation;
  /** Only the first turn can be serialised ahead, since later ones include the server's replies. */
  firstRequest: Buffer;
}

/** What the conversations of one thread share. */
export interface ConversationContext {
  wire: Wire;
  sender: Sender;
  reader: Reader;
  /** No later turn is sent once this aborts. */
  stop: AbortSignal;
  /** The times in records count from this moment. */
  originAt: number;
  /** Each request is appended here when it ends. */
  finished: Finished[];
  /** Is called once for each conversation, when it has no further turn to send. */
  onLastTurn(): void;
}

/** When a conversation is due, and when its user's previous reply sent `[DONE]`. */
export interface Start {
  dueAt: number;
  previousDoneAt?: number;
  startsUser?: boolean;
}

export interface Ending {
  /** The conversation's user became free at this time. */
  freeAt: number;
  doneAt?: number;
  /** This is the answer of a server that turned the last request away as overloaded. */
  refusal?: ResponseHead;
}

/** A reply that has no limit is taken for an endless one past this many tokens. */
const MOST_UNLIMITED_TOKENS = 262_144;

export function prepare(conversation: Conversation, wire: Wire): PreparedConversation {
  const { shape = wire.shape, firstRequest: given } = conversation;
  const [first] = conversation.turns;
  // A session's requests are put together when they are due.
  if (!first) return { conversation, firstRequest: Buffer.alloc(0) };
  const { messages, outputTokens } = first;
  const firstRequest = given
    ? Buffer.from(given.buffer, given.byteOffset, given.length)
    : serialise(shape, messages, outputTokens, conversation);
  return { conversation, firstRequest };
}

export async function playConversation(
  { conversation, firstRequest }: PreparedConversation,
  start: Start,
  { wire, sender, reader, stop, originAt, finished, onLastTurn }: ConversationContext,
): Promise<Ending> {
  const { wantsText, returnsAnswers } = wire;
  const { turns, tools, row, shape = wire.shape } = conversation;
  let planned = turns[0] as Turn;
  const history = [...planned.messages];
  let bytes = firstRequest;
  let { dueAt, previousDoneAt } = start;
  let refusal: ResponseHead | undefined;
  let hasTurnsLeft = true;

  for (const [turn, written] of turns.entries()) {
    const next = turns[turn + 1];
    hasTurnsLeft = next !== undefined;
    if (!hasTurnsLeft) onLastTurn();
    const keepsText = wantsText || returnsAnswers || next !== undefined;
    const maxTokens = planned.outputTokens || (planned.isLimit ? MOST_UNLIMITED_TOKENS : 0);
    const inputs = planned.inputs && resultsFor(planned.inputs, shape.fields);
    const delivery = await sender.send({ bytes, shape, maxTokens, inputs, keepsText });
    if (!delivery) break;
    await reader.awaitTurn();

    const { status, reply, endedAt, head, failure } = delivery.outcome;
    const startsUser = start.startsUser && turn === 0;
    const sent = { conversation, shape, turn, planned, dueAt, previousDoneAt, startsUser };
    const record = toRecord(sent, delivery, originAt);
    const recount = wantsText ? recountOf(record, planned, delivery.outcome) : undefined;
    const answered =
      returnsAnswers && status === 'ok'
        ? { messages: [...history], text: reply.output, tools, row }
        : undefined;
    finished.push({ record, recount, answered });
    // The next request is due at the finish event, so a stream that closes slowly shows as its wait.
    dueAt = endedAt;
    previousDoneAt = reply.doneAt;
    if (isOverloadStatus(failure?.http_status)) refusal = head;
    if (status !== 'ok' || !next) break;

    history.push(...messagesAfter(reply, next));
    planned = replan(next, written, record.tokens);
    bytes = serialise(shape, history, next.outputTokens, conversation);
    dueAt += next.thinkMs ?? 0;
    await reader.sleepUntil(dueAt, stop);
    if (stop.aborted) break;
  }
  if (hasTurnsLeft) onLastTurn();
  return { freeAt: dueAt, doneAt: previousDoneAt, refusal };
}
