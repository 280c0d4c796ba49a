/** Plays agents' sessions: it forks and joins their sub-agents, and keeps idle time within its caps. */

import { once } from 'node:events';
import { now } from '../../../core/base/clock.ts';
import type { Conversation } from '../../../core/schema/conversation.ts';
import type { Session, SessionReplay, SessionRequest } from '../../../core/schema/session.ts';
import { isOverloadStatus } from '../back-off.ts';
import type { ConversationContext, Ending, Start } from '../conversation.ts';
import { recountOf, toRecord } from '../to-record.ts';
import { SessionPrompts } from './prompts.ts';
import { Timetable } from './timetable.ts';

type Played = Conversation & Required<Pick<Conversation, 'play'>>;

interface Lane {
  timetable: Timetable;
  inFlight: number;
  /** Aborting this makes the lane look at its timetable again. */
  waking: AbortController;
}

export class SessionPlayer {
  readonly #replay: SessionReplay;
  readonly #context: ConversationContext;
  readonly #prompts: SessionPrompts;
  readonly #lanes = new Set<Lane>();
  #inFlight = 0;
  #idleCheck: NodeJS.Timeout | undefined;

  constructor(replay: SessionReplay, context: ConversationContext) {
    this.#replay = replay;
    this.#context = context;
    this.#prompts = new SessionPrompts(replay);
    context.stop.addEventListener('abort', () => {
      for (const lane of this.#lanes) lane.waking.abort();
    });
  }

  /** A real reply is discarded, since the trace says what the next prompt holds. So a failure ends no session. */
  async play(conversation: Conversation, { dueAt }: Start): Promise<Ending> {
    const played = conversation as Played;
    if (!played.play.primes) return this.#playInTime(played, dueAt);
    let ending: Ending = { freeAt: dueAt };
    for (const index of played.play.primes)
      if (!this.#context.stop.aborted) ending = await this.#send(played, index, ending.freeAt);
    this.#context.onLastTurn();
    return ending;
  }

  async #playInTime(played: Played, startAt: number): Promise<Ending> {
    const { reader, stop, onLastTurn } = this.#context;
    let unsent = played.play.to - played.play.from;
    const timetable = new Timetable(
      this.#replay.sessions[played.play.session] as Session,
      played.play,
      startAt,
    );
    const lane: Lane = { timetable, inFlight: 0, waking: new AbortController() };
    let ending: Ending = { freeAt: startAt };
    this.#lanes.add(lane);
    this.#capIdleTime(lane, startAt);

    for (;;) {
      const next = stop.aborted ? undefined : timetable.next;
      if (!next && lane.inFlight === 0) break;
      if (!next || next.dueAt > now()) {
        lane.waking = new AbortController();
        const { signal } = lane.waking;
        await (next ? reader.sleepUntil(next.dueAt, signal) : once(signal, 'abort'));
        continue;
      }
      if (--unsent === 0) onLastTurn();
      lane.inFlight++;
      this.#inFlight++;
      timetable.note(next.index, 'start', next.dueAt);
      void this.#send(played, next.index, next.dueAt).then((ended) => {
        ending = ended;
        lane.inFlight--;
        this.#inFlight--;
        timetable.note(next.index, 'end', ended.freeAt);
        this.#capIdleTime(lane, ended.freeAt);
        lane.waking.abort();
      });
      await reader.awaitTurn();
    }
    if (unsent > 0) onLastTurn();
    this.#lanes.delete(lane);
    return ending;
  }

  /** All waiting requests in a cap's scope move by one amount, so they keep their spacing. */
  #capIdleTime(lane: Lane, idleFrom: number): void {
    const { sessionIdleCapMs, idleCapMs } = this.#replay;
    const cap = (lanes: Lane[], capMs: number): void => {
      const firstAt = lanes.reduce(
        (first, { timetable }) => Math.min(first, timetable.next?.dueAt ?? first),
        Number.POSITIVE_INFINITY,
      );
      const excessMs = firstAt - idleFrom - capMs;
      if (excessMs <= 0 || !Number.isFinite(excessMs)) return;
      for (const { timetable, waking } of lanes) {
        timetable.skip(excessMs);
        waking.abort();
      }
    };
    if (lane.inFlight === 0) cap([lane], sessionIdleCapMs);

    // A lane that has just ended takes its next session first, and at the start all lanes join in turn.
    clearTimeout(this.#idleCheck);
    if (this.#inFlight > 0) return;
    this.#idleCheck = setTimeout(
      () => this.#inFlight === 0 && cap([...this.#lanes], idleCapMs),
      Math.min(idleCapMs / 2, 1000),
    );
    this.#idleCheck.unref();
  }

  async #send(conversation: Played, index: number, dueAt: number): Promise<Ending> {
    const { wire, sender, originAt, finished } = this.#context;
    const { play, session: header, shape = wire.shape } = conversation;
    const { blockTokens, requests } = this.#replay.sessions[play.session] as Session;
    const request = requests[index] as SessionRequest;
    const { agent, turn, inputTokens, listedBlocks, hitBlocks, systemBlocks } = request;
    const maxTokens = play.primes ? 1 : request.outputTokens;
    const bytes = (): Buffer => this.#prompts.write({ shape, play, index, maxTokens, header });
    const delivery = await sender.send({ bytes, shape, maxTokens, keepsText: wire.wantsText });
    if (!delivery) return { freeAt: now() };

    const { outcome } = delivery;
    const cachedBlocks = Math.max(hitBlocks, play.isRepeated ? systemBlocks : 0);
    const planned = {
      messages: [],
      inputTokens,
      outputTokens: maxTokens,
      cachedTokens: Math.min(inputTokens, Math.round(cachedBlocks * blockTokens)),
      // The chat template comes on top of a trace's lengths.
      isEstimated: true,
      leastInputTokens: inputTokens,
    };
    const record = toRecord({ conversation, shape, turn, planned, dueAt }, delivery, originAt);
    record.agent = agent;
    Object.assign(record.planned, { blocks: listedBlocks, hit_blocks: hitBlocks });
    finished.push({
      record,
      recount: wire.wantsText ? recountOf(record, planned, outcome) : undefined,
    });
    const refusal = isOverloadStatus(outcome.failure?.http_status) ? outcome.head : undefined;
    return { freeAt: outcome.endedAt, refusal };
  }
}
