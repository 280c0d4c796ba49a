/** Reads a reply that has one result for each input, as embeddings and rerank give. */

import type { JsonObject } from '../../core/base/json.ts';
import { plural } from '../../core/format/numbers.ts';
import { type Decoded, NOTHING } from './api.ts';
import { usageIn } from './usage.ts';

interface Results {
  /** What one result is called. */
  noun: string;
  results: JsonObject[];
  inputs: number;
  /** The server's usage. */
  counts: unknown;
  /** Says what is wrong with a result, in words that follow its name. */
  flawOf(result: JsonObject): string | undefined;
}

export function decodeResults(read: Results): Decoded {
  const claimed = usageIn(read.counts);
  const usage = { ...claimed, input: claimed.input ?? claimed.total, output: 0 };
  return { ...NOTHING, usage, usages: [usage], flaw: firstFlawIn(read) };
}

function firstFlawIn({ noun, results, inputs, flawOf }: Results): string | undefined {
  if (results.length !== inputs)
    return `the reply has ${plural(results.length, noun)} for ${plural(inputs, 'input')}`;
  const indexes = results.flatMap(({ index }) => index ?? []);
  if (new Set(indexes).size < indexes.length) return `two ${noun}s have the same index`;
  for (const [at, result] of results.entries()) {
    const flaw = flawOf(result);
    if (flaw) return `${noun} ${at + 1} of ${inputs} ${flaw}`;
  }
  return undefined;
}
