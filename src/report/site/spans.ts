/** Picks the requests that a page draws as spans: a sample of a trial, and its first agent sessions. */

import type { RequestRecord } from '../../core/schema/record.ts';

export interface Span {
  status: RequestRecord['status'];
  /**
   * When the request was due, was written, got its first token and ended, counted from the trial's
   * start. A reply that came whole has its first token at its end.
   */
  timesMs: [number, number, number, number];
}

export interface AgentSpan extends Span {
  /** The main agent is 0. */
  agent: number;
  turn: number;
  input: number;
  cached?: number;
  output: number;
}

export interface Session {
  conversation: number;
  /** The session had this many requests, of which `spans` has those that ended first. */
  requests: number;
  spans: AgentSpan[];
}

const MAX_SPANS = 150;
const MAX_SESSIONS = 6;

function spanOf({ status, due_ms, written_ms, e2e_ms, ttft_ms = e2e_ms }: RequestRecord): Span {
  return { status, timesMs: [due_ms, written_ms, written_ms + ttft_ms, written_ms + e2e_ms] };
}

const byStart = (a: Span, b: Span): number => a.timesMs[1] - b.timesMs[1];

/** Keeps an even sample of a trial's requests, and as many failed ones again. */
export class SpanSample {
  readonly #spans: Span[] = [];
  readonly #everyNth: number;
  #seen = 0;
  #failures = 0;

  constructor(sent: number) {
    this.#everyNth = Math.max(1, Math.ceil(sent / MAX_SPANS));
  }

  add(record: RequestRecord): void {
    const isSampled = this.#seen++ % this.#everyNth === 0;
    if (isSampled || (record.status === 'failed' && this.#failures++ < MAX_SPANS))
      this.#spans.push(spanOf(record));
  }

  spans(): Span[] {
    return this.#spans.toSorted(byStart);
  }
}

/** Records come in the order of their ends, so a session that began earlier may displace one that is kept. */
export class FirstSessions {
  readonly #sessions = new Map<number, Session>();

  add(record: RequestRecord): void {
    const { conversation, agent, turn, tokens } = record;
    if (agent === undefined) return;
    const session = this.#sessions.get(conversation) ?? { conversation, requests: 0, spans: [] };
    this.#sessions.set(conversation, session);
    const { input, cached, output } = tokens;
    if (session.requests++ < MAX_SPANS)
      session.spans.push({ ...spanOf(record), agent, turn, input, cached, output });
    if (this.#sessions.size > MAX_SESSIONS)
      this.#sessions.delete(Math.max(...this.#sessions.keys()));
  }

  sessions(): Session[] {
    return [...this.#sessions.values()]
      .sort((a, b) => a.conversation - b.conversation)
      .map((session) => ({ ...session, spans: session.spans.toSorted(byStart) }));
  }
}
