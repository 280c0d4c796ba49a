/** Joins the two files of an OpenAI batch. One has the requests, and the other their replies in any order. */

import { UsageError } from '../../../../core/base/errors.ts';
import type { JsonObject } from '../../../../core/base/json.ts';
import { columnsAmong, holdsPrompts, quoted } from '../fields.ts';
import { objectAt } from './cells.ts';
import { countsIn, type Entry, FAILED, hasFailed, readEntry } from './entry.ts';

/** A line is named by its file, and by its place in that file. */
export interface Placed {
  file: string;
  place: string;
  entry: Entry;
}

export class Batch {
  readonly #requests: (Placed & { id: string })[] = [];
  readonly #replies = new Map<string, Placed & { counts: JsonObject }>();

  /** Keeps the line for `entries` if it is one of a batch's, and says whether it is. */
  take(line: JsonObject, file: string, place: string): boolean {
    if (line.custom_id === undefined) return false;
    const id = String(line.custom_id);
    if (objectAt(line, 'body')) {
      this.#requests.push({ id, file, place, entry: readEntry(line, false) });
      return true;
    }
    const isReply = 'response' in line || 'error' in line;
    if (!isReply || line.request || holdsPrompts(columnsAmong(Object.keys(line)))) return false;

    if (this.#replies.has(id)) throw new UsageError(`two replies have the id ${quoted(id)}.`);
    const reply = objectAt(objectAt(line, 'response'), 'body') ?? {};
    const counts = countsIn(objectAt(reply, 'usage') ?? {});
    const entry: Entry = {
      row: { created: reply.created, ...counts },
      // Without its request, a reply of vectors would be taken for one of text.
      request:
        reply.object === 'list' ? { body: {}, route: 'embeddings', isWhole: false } : undefined,
      leftOut: hasFailed(line) ? FAILED : undefined,
    };
    this.#replies.set(id, { file, place, counts, entry });
    return true;
  }

  /** Replies without their requests are sent by their lengths. */
  entries(name: string, hasSecondFile: boolean): Placed[] {
    if (hasSecondFile && (this.#requests.length === 0 || this.#replies.size === 0))
      throw new UsageError(
        `replies goes with an OpenAI batch: one of the two files must hold requests with a custom_id and a body, and the other their replies.`,
      );
    if (this.#requests.length === 0) return [...this.#replies.values()];
    if (this.#replies.size > 0 && !this.#requests.some(({ id }) => this.#replies.has(id)))
      throw new UsageError(
        `${name}: no reply has the custom_id of a request. They may be of two batches.`,
      );
    return this.#requests.map(({ id, entry, ...placed }) => {
      const reply = this.#replies.get(id);
      const row = { ...entry.row, ...reply?.counts };
      return {
        ...placed,
        entry: { ...entry, row, leftOut: entry.leftOut ?? reply?.entry.leftOut },
      };
    });
  }
}
