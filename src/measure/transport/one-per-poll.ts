/**
 * Resumes one waiting caller per turn of the event loop, so that sockets are polled in between.
 *
 * Requests of equal length end together, and starting all their successors at once would leave
 * replies unread for as long as that takes. A late write is recorded as wait, and harms no other
 * figure; a late read would be counted as the server's latency.
 */
export class OnePerPoll {
  readonly #waiting: (() => void)[] = [];

  wait(): Promise<void> {
    if (this.#waiting.length === 0) setImmediate(() => this.#resumeNext());
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  #resumeNext(): void {
    this.#waiting.shift()?.();
    if (this.#waiting.length > 0) setImmediate(() => this.#resumeNext());
  }
}
