/**
 * Finds the events that stand for tokens which print nothing, such as special tokens and the first
 * bytes of a character. Only the server's count tells them from events that announce a role or keep
 * a connection alive.
 */

import type { Decoded, Usage } from './api.ts';

/** One empty event and one unprinted token, such as the end token, often meet by chance. */
const LEAST_UNCOUNTED = 2;

export class SilentTokens {
  events = 0;
  tokens = 0;

  /** Some gateways open every stream with a count, so the first one is believed only once it grows. */
  #opening: { at: number; count: number } | undefined;
  /** When the events came that had neither text nor a count. */
  readonly #uncountedAt: number[] = [];
  readonly #onOutput: (at: number, count: number) => void;

  /** `onOutput` gets the time and the running count of each event that proves to be output. */
  constructor(onOutput: (at: number, count: number) => void) {
    this.#onOutput = onOutput;
  }

  /** Takes the event that brings a reply's first output with text. */
  readFirstText(decoded: Decoded): void {
    this.#confirmOpening(decoded);
    this.#opening = undefined;
  }

  /** Takes an event without text. `before` is the count at the last output event, or 0 if none came. */
  readEmpty(decoded: Decoded, at: number, before: number | undefined): void {
    const { usage, finish, choiceCount, hasRole } = decoded;
    if (choiceCount === 0) return;
    if (!usage) {
      if (!finish && !hasRole) this.#uncountedAt.push(at);
      return;
    }
    const last = this.#confirmOpening(decoded) ?? before;
    if (last === 0) this.#opening = { at, count: usage.output };
    else if (last !== undefined && raises(decoded, last)) this.#note(at, usage.output, last);
  }

  /**
   * Without a running count, empty events are tokens if they make up exactly what the final count
   * has beyond the output events. Returns the times of those that came before the last output, since
   * later ones may be a parser's holding back, which the audit reports.
   */
  settle(usage: Usage, outputEvents: number, lastOutputAt: number): number[] {
    const { length } = this.#uncountedAt;
    // The token that ends a reply comes with the finish reason.
    const isExact = [0, 1].includes(usage.output - outputEvents - length);
    if (length < LEAST_UNCOUNTED || !isExact || usage.reasoning) return [];
    return this.#uncountedAt.splice(0).filter((at) => at <= lastOutputAt);
  }

  /** Returns the opening event's count, if this event shows that it was a running one. */
  #confirmOpening(decoded: Decoded): number | undefined {
    const opening = this.#opening;
    if (!opening || !raises(decoded, opening.count)) return undefined;
    this.#opening = undefined;
    this.#note(opening.at, opening.count, 0);
    return opening.count;
  }

  #note(at: number, count: number, before: number): void {
    this.events++;
    this.tokens += count - before;
    this.#onOutput(at, count);
  }
}

/** A finish that adds several tokens gives the reply's total, and does not say when they were made. */
function raises({ usage, finish }: Decoded, before: number): boolean {
  const added = (usage?.output ?? 0) - before;
  return finish ? added === 1 : added > 0;
}
