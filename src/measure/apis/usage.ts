/** Reads what an event says about token counts, in every place and spelling that `providers.ts` lists. */

import type { JsonObject } from '../../core/base/json.ts';
import type { Usage } from './api.ts';
import { everyValueOf, type Spellings } from './providers.ts';

type Path = (string | number)[];

/** The first path must be present. Any others are added to it. */
type Spelling = Path[];

const PLACES = everyValueOf('usageAt').map(pathOf);
const INPUT = spellingsOf('input');
const OUTPUT = spellingsOf('output');
const TOTAL = spellingsOf('total');
const CACHED = spellingsOf('cached');
const REASONING = spellingsOf('reasoning');

function spellingsOf(count: keyof Spellings): Spelling[] {
  return everyValueOf(count).map((sum) => sum.split('+').map(pathOf));
}

/** V8 looks up a number in a list much faster than its digits. */
function pathOf(dotted: string): Path {
  return dotted.split('.').map((key) => (/^\d+$/.test(key) ? Number(key) : key));
}

/** Returns one usage for each place that has any. The place that is trusted most comes first. */
export function usagesIn(chunk: JsonObject): Usage[] {
  const usages: Usage[] = [];
  for (let place = 0; place < PLACES.length; place++) {
    const fields = valueAt(chunk, PLACES[place] as Path);
    const usage = fields ? usageIn(fields, place) : undefined;
    // Ollama puts all-zero usage on every chunk but the last, and vLLM counts no output on its first.
    if (usage && (usage.output || usage.reasoning || usage.flaw)) usages.push(usage);
  }
  return usages;
}

export function usageIn(fields: unknown, place = 0): Usage {
  const usage: Usage = {
    place,
    input: undefined,
    output: 0,
    total: undefined,
    cached: undefined,
    reasoning: undefined,
    flaw: undefined,
  };
  usage.input = readCount(fields, INPUT, usage) || undefined;
  usage.output = readCount(fields, OUTPUT, usage) ?? 0;
  usage.total = readCount(fields, TOTAL, usage) || undefined;
  usage.cached = readCount(fields, CACHED, usage);
  usage.reasoning = readCount(fields, REASONING, usage);
  return usage;
}

/** Gateways fill the spellings that they do not use with zeros, so a zero contradicts nothing. */
function readCount(fields: unknown, spellings: Spelling[], usage: Usage): number | undefined {
  let found: number | undefined;
  for (const paths of spellings) {
    const first = valueAt(fields, paths[0] as Path);
    if (first === undefined || first === null) continue;

    let count = countOf(first);
    if (count === 0 && found) continue;
    for (let at = 1; at < paths.length; at++) {
      count += countOf(valueAt(fields, paths[at] as Path) ?? 0);
    }
    if (Number.isNaN(count)) usage.flaw = 'not-a-count';
    else if (!found) found = count;
    // Gateways differ on whether a second spelling of the input includes the cached tokens.
    else if (count !== found && spellings !== INPUT) usage.flaw ??= 'usages-differ';
  }
  return found;
}

/** Returns NaN for anything but a whole number that is not negative, or the digits of one. */
function countOf(value: unknown): number {
  const count = typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value;
  return Number.isSafeInteger(count) && Number(count) >= 0 ? Number(count) : Number.NaN;
}

function valueAt(root: unknown, path: Path): unknown {
  let value = root;
  for (const key of path) {
    if (typeof value !== 'object' || value === null) return undefined;
    value = (value as JsonObject)[key];
  }
  return value;
}
