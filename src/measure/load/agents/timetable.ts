/** Says when each request of one play is due, from what has started and ended so far. It has no clock of its own. */

import type { Play, Session, SessionRequest, Wait } from '../../../core/schema/session.ts';

type Follower = Pick<Wait, 'on' | 'delayMs'> & { index: number };

/** All plays of a session share what follows from its waits. */
const FOLLOWERS = new WeakMap<Session, Follower[][]>();

function followersIn(session: Session): Follower[][] {
  const known = FOLLOWERS.get(session);
  if (known) return known;
  const followers = session.requests.map((): Follower[] => []);
  for (const [index, { waits }] of session.requests.entries())
    for (const { request, on, delayMs } of waits) followers[request]?.push({ index, on, delayMs });
  FOLLOWERS.set(session, followers);
  return followers;
}

export class Timetable {
  readonly #followers: Follower[][];
  readonly #from: number;
  /** For each request of the play, these hold how many waits are not over yet, and when the others are. */
  readonly #waits: number[];
  readonly #duesAt: number[];
  readonly #ready = new Set<number>();
  /** The idle caps have moved every time so far forward by this much. */
  #skippedMs = 0;

  constructor(session: Session, { from, to, atMs }: Play & { to: number }, startAt: number) {
    const own = session.requests.slice(from, to);
    const followsHistory = ({ waits: [first] }: SessionRequest): boolean =>
      !first || first.request < from;
    this.#followers = followersIn(session);
    this.#from = from;
    this.#waits = own.map(
      ({ waits }) => waits.filter(({ request }) => request >= from && request < to).length,
    );
    this.#duesAt = own.map(
      (request) => startAt + (followsHistory(request) ? Math.max(0, request.atMs - atMs) : 0),
    );
    for (const [at, waits] of this.#waits.entries()) if (waits === 0) this.#ready.add(at);
  }

  /** The request that is due first, among those that wait for nothing but their time. */
  get next(): { index: number; dueAt: number } | undefined {
    let first: number | undefined;
    for (const at of this.#ready)
      if (first === undefined || this.#dueAt(at) < this.#dueAt(first)) first = at;
    return first === undefined
      ? undefined
      : { index: this.#from + first, dueAt: this.#dueAt(first) };
  }

  note(index: number, event: Wait['on'], time: number): void {
    this.#ready.delete(index - this.#from);
    for (const follower of this.#followers[index] ?? []) {
      const at = follower.index - this.#from;
      const waits = this.#waits[at];
      if (follower.on !== event || waits === undefined) continue;
      this.#duesAt[at] = Math.max(
        this.#duesAt[at] as number,
        time + this.#skippedMs + follower.delayMs,
      );
      this.#waits[at] = waits - 1;
      if (waits === 1) this.#ready.add(at);
    }
  }

  /** Makes everything that waits due this much earlier. */
  skip(ms: number): void {
    this.#skippedMs += ms;
  }

  #dueAt(at: number): number {
    return (this.#duesAt[at] as number) - this.#skippedMs;
  }
}
