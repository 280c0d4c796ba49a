/** Joins the two files of an OpenAI batch. One has the requests, and the other their replies in any order. */

import { UsageError } from '../../../../core/base/errors.ts';
import type { JsonObject } from '../../../../core/base/json.ts';
import { quoted } from '../fields.ts';
import { countsIn, type Entry, FAILED, objectAt, readEntry } from './entry.ts';

export interface Placed {
  place: string;
  entry: Entry;
}

export class Batch {
  readonly #requests: (Placed & { id: string })[] = [];
  readonly #replies = new Map<string, Placed & { counts: JsonObject }>();

  /** Keeps the line for `entries` if it is one of a batch's, and says whether it is. */
  take(line: JsonObject, place: string): boolean {
    const isReply = 'response' in line && !('body' in line);
    if (line.custom_id === undefined || !(isReply || 'body' in line)) return false;
    const id = String(line.custom_id);
    const entry = readEntry(line, false);
    if (!isReply) return this.#requests.push({ id, place, entry }) > 0;

    if (this.#replies.has(id)) throw new UsageError(`two replies have the id ${quoted(id)}.`);
    const { status_code: status = 200 } = objectAt(line, 'response') ?? {};
    const counts = countsIn(objectAt(objectAt(line.response, 'body'), 'usage') ?? {});
    const leftOut = line.error || status !== 200 ? FAILED : undefined;
    this.#replies.set(id, { place, counts, entry: { row: entry.row, leftOut } });
    return true;
  }

  /** Replies without their requests are sent by their lengths. */
  entries(name: string): Placed[] {
    if (this.#requests.length === 0) return [...this.#replies.values()];
    if (this.#replies.size > 0 && !this.#requests.some(({ id }) => this.#replies.has(id)))
      throw new UsageError(
        `${name}: no reply has the custom_id of a request. They may be of two batches.`,
      );
    return this.#requests.map(({ id, place, entry }) => {
      const reply = this.#replies.get(id);
      const row = { ...entry.row, ...reply?.counts };
      return { place, entry: { ...entry, row, leftOut: reply?.entry.leftOut } };
    });
  }
}
