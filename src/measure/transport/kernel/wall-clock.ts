/** Turns the kernel's stamps, which are on the wall clock, into times on our monotonic clock. */

/** The tie is made again once it is off by this much, which follows any slewing. */
const TOLERANCE_MS = 0.002;
/** A larger change is a step, such as NTP, a leap second or a resumed machine makes. */
const STEP_MS = 0.02;
const READINGS = 8;

function isBetween(time: number, from: number, to: number): boolean {
  return time >= from - 2 * TOLERANCE_MS && time <= to + 2 * TOLERANCE_MS;
}

export class WallClock {
  /** The tie was last checked at this time. */
  checkedAt: number;
  #offsetMs: number;
  /** The last step came between these times, and this was the offset before it. */
  #step = { after: Number.NEGATIVE_INFINITY, before: Number.NEGATIVE_INFINITY, offsetMs: 0 };
  /** Only the last step's offset is kept, so a stamp from before the step before it cannot be read. */
  #unknownBefore = Number.NEGATIVE_INFINITY;
  readonly #wallMs: () => number;
  readonly #now: () => number;

  constructor(wallMs: () => number, now: () => number) {
    this.#wallMs = wallMs;
    this.#now = now;
    this.#offsetMs = this.#measureOffsetMs();
    this.checkedAt = now();
  }

  /** Frequent calls narrow the time in which a step may have come. */
  check(): void {
    const before = this.#now();
    const at = this.#wallMs() + this.#offsetMs;
    const after = this.#now();
    if (at < before - TOLERANCE_MS || at > after + TOLERANCE_MS) {
      const offsetMs = this.#measureOffsetMs();
      if (Math.abs(offsetMs - this.#offsetMs) > STEP_MS) {
        this.#unknownBefore = this.#step.before;
        this.#step = { after: this.checkedAt, before: after, offsetMs: this.#offsetMs };
      }
      this.#offsetMs = offsetMs;
    }
    this.checkedAt = after;
  }

  /**
   * Gives the time of a stamp on bytes that cannot have come before `earliest`. Around a step, a stamp may be of
   * the old wall clock or of the new. The result is NaN unless exactly one of them makes it possible.
   */
  timeOf(stampMs: number, earliest: number): number {
    this.check();
    const at = stampMs + this.#offsetMs;
    const isPossible = isBetween(at, earliest, this.checkedAt);
    const step = this.#step;
    if (earliest > step.before) return isPossible ? Math.max(at, earliest) : Number.NaN;
    if (earliest <= this.#unknownBefore) return Number.NaN;

    const old = stampMs + step.offsetMs;
    const isOld = isBetween(old, earliest, step.before);
    const isNew = isPossible && isBetween(at, step.after, this.checkedAt);
    if (isOld === isNew) return Number.NaN;
    return Math.max(isOld ? old : at, earliest);
  }

  /** A pause widens a reading, so the narrowest is the most exact. */
  #measureOffsetMs(): number {
    let best = { widthMs: Number.POSITIVE_INFINITY, offsetMs: 0 };
    for (let reading = 0; reading < READINGS; reading++) {
      const before = this.#now();
      const wallMs = this.#wallMs();
      const widthMs = this.#now() - before;
      if (widthMs < best.widthMs) best = { widthMs, offsetMs: before + widthMs / 2 - wallMs };
    }
    return best.offsetMs;
  }
}
