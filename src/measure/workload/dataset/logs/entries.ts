/** Knows each kind of log by its content, and turns a file's items into entries. */

import { UsageError } from '../../../../core/base/errors.ts';
import { isObject } from '../../../../core/base/json.ts';
import type { PartOptions } from '../../../../core/options/workload.ts';
import { quoted } from '../fields.ts';
import { Batch, type Placed } from './batch.ts';
import { type Entry, readEntry } from './entry.ts';
import { isLiteLlm, readLiteLlm } from './litellm.ts';
import { Mapping } from './mapping.ts';
import { readSpan, spansIn } from './spans.ts';

export class Entries {
  /** This names the kind of log that was found, if any was. */
  source: string | undefined;
  readonly #batch = new Batch();
  readonly #mapping: Mapping | undefined;
  readonly #isTable: boolean;
  readonly #hasReplies: boolean;

  constructor({ fields, replies }: PartOptions, isTable: boolean) {
    this.#mapping = fields && new Mapping(fields);
    this.#isTable = isTable;
    this.#hasReplies = replies !== undefined;
  }

  /** An item may hold many entries, or none until `rest` gives them. */
  in(written: unknown, file: string, place: string): Entry[] {
    let item = written;
    if (typeof written === 'string') item = { prompt: written };
    if (Array.isArray(written)) item = { messages: written };
    if (!isObject(item)) throw new UsageError(`it is ${quoted(item)}, and not a prompt.`);
    if (this.#mapping) return [this.#mapping.read(item, this.#isTable)];

    const spans = spansIn(item);
    if (spans) return this.#from('OpenTelemetry spans', spans.map(readSpan));
    if (isLiteLlm(item)) return this.#from('a LiteLLM log', [readLiteLlm(item)]);
    if (this.#batch.take(item, file, place)) return this.#from('an OpenAI batch', []);
    return [readEntry(item, this.#isTable)];
  }

  /** Takes an item of the second file of a batch. */
  addToBatch(item: unknown, file: string, place: string): void {
    if (!isObject(item) || !this.#batch.take(item, file, place))
      throw new UsageError('it is no line of an OpenAI batch, which has a custom_id.');
  }

  /** Call this after the last item. */
  rest(name: string): Placed[] {
    this.#mapping?.refuseUnfound(name);
    return this.#batch.entries(name, this.#hasReplies);
  }

  #from(source: string, entries: Entry[]): Entry[] {
    this.source ??= source;
    return entries;
  }
}
