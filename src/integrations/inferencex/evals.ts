/** Chooses the entries of a sweep that also get an eval. */

import { omit, partition, union } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { canonicalJson } from '../../core/base/json.ts';
import type { ChangelogEntry } from '../../run/changelog/entries.ts';
import { concsOf, type Entry, isMultinode, isNewer, sequenceOf } from './expand.ts';
import { newerEvalsOf, withoutCollisions } from './newer-evals.ts';

export interface EvalFlags {
  evals?: boolean;
  evalsOnly?: boolean;
  allEvals?: boolean;
}

const MIN_EVAL_CONC = 16;
const NOT_TOPOLOGY = [
  'conc',
  'exp-name',
  'run-eval',
  'eval-only',
  'eval-conc',
  'eval-all-concs',
  'eval-framework',
  'eval-suite',
  'recipe-fingerprint',
] as const;

export function topologyOf(entry: Entry): string {
  return canonicalJson(omit(entry, NOT_TOPOLOGY));
}

function highestOf(entry: Entry): number {
  return Math.max(...concsOf(entry));
}

/** Returns the entry with the highest concurrency, or the first of several. */
function busiest(entries: Entry[]): Entry {
  return entries.reduce((best, entry) => (highestOf(entry) > highestOf(best) ? entry : best));
}

function groupsOf(entries: Entry[], keys: (keyof Entry)[]): Entry[][] {
  return [...groupBy(entries, (entry) => JSON.stringify(keys.map((key) => entry[key]))).values()];
}

/** Gives the entry as a job that only measures throughput. */
export function withoutEval(entry: Entry): Entry {
  return entry['run-eval'] ? { ...entry, 'run-eval': false } : entry;
}

/** Maps each entry that gets the usual eval to the fields that the eval changes. */
function markEvals(
  entries: Entry[],
  { evalsOnly, allEvals }: EvalFlags,
): Map<Entry, Partial<Entry>> {
  const isSeparate = evalsOnly || allEvals;
  const asking = entries.filter((entry) => entry['run-eval']);
  const eligible = entries.filter(
    (entry) => sequenceOf(entry) === '8k1k' || (!entry.isl && (isSeparate || isNewer(entry))),
  );
  if (allEvals) return markAll(union(eligible, asking));
  return new Map([...markBusiest(asking), ...markSome(eligible)]);
}

/** An eval that runs as a job of its own. */
export interface Eval {
  /** This is the entry that it was chosen from. */
  source: Entry;
  asRun: Entry;
}

function chooseEvals(entries: Entry[], flags: EvalFlags): Eval[] {
  const marked = markEvals(entries, flags);
  const evals = entries.flatMap((source) => {
    const usual = marked.get(source);
    const changes = isNewer(source) ? newerEvalsOf(source, usual) : [usual ?? []].flat();
    return changes.map((own) => ({ source, asRun: { ...source, ...own, 'run-eval': true } }));
  });
  return withoutCollisions(evals);
}

export function evalsAmong(entries: Entry[], { allEvals }: EvalFlags = {}): Eval[] {
  return chooseEvals(entries, { evalsOnly: true, allEvals }).map(({ source, asRun }) => ({
    source,
    asRun: { ...asRun, 'eval-only': true },
  }));
}

/** `claim` gives the entries of the keys and scenarios that no changelog entry has claimed before this one. */
export function evalsAskedBy(
  added: ChangelogEntry[],
  claim: (asker: ChangelogEntry) => Entry[],
  { allEvals }: EvalFlags = {},
): (Eval & { asker: ChangelogEntry })[] {
  return added
    .filter((asker) => !asker['no-evals'] && !asker['append-only'])
    .toSorted((a, b) => Number(b['all-evals']) - Number(a['all-evals']))
    .flatMap((asker) =>
      evalsAmong(claim(asker), { allEvals: asker['all-evals'] || allEvals })
        .filter(
          ({ asRun }) =>
            !isMultinode(asRun) ||
            ((asRun.prefill ?? asRun.worker)?.ep ?? 1) >= (asker['eval-min-prefill-ep'] ?? 1),
        )
        .map((one) => ({ ...one, asker })),
    );
}

export function selectEvals(entries: Entry[], flags: EvalFlags): Entry[] {
  if (flags.evals === false) return entries.map(withoutEval);
  if (flags.evalsOnly || flags.allEvals) return evalsAmong(entries, flags).map((one) => one.asRun);
  const evals = groupBy(chooseEvals(entries, flags), ({ source }) => source);
  // An entry can be marked for one eval, so a second becomes an entry of its own.
  const further = [...evals.values()].flatMap((own) => own.slice(1));
  return [
    ...entries.map((entry) => evals.get(entry)?.[0].asRun ?? { ...entry, 'run-eval': false }),
    ...further.map(({ asRun }) => ({ ...asRun, 'eval-only': true })),
  ];
}

function markBusiest(entries: Entry[]): [Entry, Partial<Entry>][] {
  return [...groupBy(entries, topologyOf).values()]
    .map(busiest)
    .map((entry) => [entry, isMultinode(entry) ? { 'eval-conc': highestOf(entry) } : {}]);
}

function markSome(eligible: Entry[]): Map<Entry, Partial<Entry>> {
  const single = eligible.filter((entry) => !isMultinode(entry));
  const identity = ['model', 'runner', 'framework', 'precision'] as const;
  const fixed = single.filter((entry) => entry.isl && highestOf(entry) >= MIN_EVAL_CONC);
  const [newerAgentic, olderAgentic] = partition(
    single.filter((entry) => !entry.isl),
    isNewer,
  );
  const chosen = [
    ...groupsOf(fixed, [...identity, 'spec-decoding', 'dp-attn']).flatMap((group) => {
      const concs = [...new Set(group.map(highestOf))].sort((a, b) => a - b);
      const highestAndMedian = [concs.at(-1), concs[Math.floor(concs.length / 2)]];
      return group.filter((entry) => highestAndMedian.includes(highestOf(entry)));
    }),
    ...groupsOf(olderAgentic, [...identity]).map(busiest),
    ...groupsOf(newerAgentic, [...identity, 'spec-decoding', 'dp-attn', 'image']).map(busiest),
  ];
  const multi = eligible.filter(isMultinode);
  // By the newer rules, an agentic deployment gets one eval even if all its concurrencies are low.
  const low = groupsOf(
    multi.filter((entry) => !entry.isl && isNewer(entry)),
    [...identity],
  )
    .map(busiest)
    .filter((entry) => highestOf(entry) < MIN_EVAL_CONC);
  return new Map<Entry, Partial<Entry>>([
    ...chosen.map((entry) => [entry, {}] as const),
    ...markBusiest(multi).filter(([entry]) => highestOf(entry) >= MIN_EVAL_CONC),
    ...markBusiest(low),
  ]);
}

/** Multi-node entries of one topology become one job. */
function markAll(eligible: Entry[]): Map<Entry, Partial<Entry>> {
  const marked = new Map<Entry, Partial<Entry>>(
    eligible.filter((entry) => !isMultinode(entry)).map((entry) => [entry, {}]),
  );
  for (const group of groupBy(eligible.filter(isMultinode), topologyOf).values()) {
    const conc = [...new Set(group.flatMap(concsOf))].sort((a, b) => a - b);
    marked.set(
      group[0],
      group[0].isl ? { conc, 'eval-all-concs': true } : { conc, 'eval-conc': conc.at(-1) },
    );
  }
  return marked;
}
