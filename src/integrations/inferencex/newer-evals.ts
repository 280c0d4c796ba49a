/** What InferenceX's newer rules add to the choice of evals. */

import { partition } from 'es-toolkit';
import { concsOf, type Entry, isMultinode, isNewer, workersOf } from './expand.ts';

const HARNESS = { 'eval-framework': 'lm-eval', 'eval-suite': '' };

/** These models also run their vendor's own suite, at each agentic concurrency. */
const VENDOR_SUITES = new Map([
  ['kimik3', { 'eval-framework': 'kimi-vendor', 'eval-suite': 'kimi_tool_call_schema_full' }],
  ['minimaxm3', { 'eval-framework': 'minimax-vendor', 'eval-suite': 'minimax_m3_full' }],
]);

/** Gives the fields that each of an entry's evals changes. `usual` has them for its GSM8K, if it gets that. */
export function newerEvalsOf(entry: Entry, usual: Partial<Entry> | undefined): Partial<Entry>[] {
  const vendor = entry.isl ? undefined : VENDOR_SUITES.get(entry['model-prefix']);
  const load = isMultinode(entry) && { 'eval-conc': Math.max(...concsOf(entry)) };
  return [vendor && { ...vendor, ...load }, usual && { ...HARNESS, ...usual }].flatMap(
    (changes) => changes ?? [],
  );
}

/** InferenceX's dashboard keeps one score for each of these, whatever the image or the offloading. */
function scoreIdOf(entry: Entry, conc: number): string {
  const { prefill, decode } = workersOf(entry);
  return JSON.stringify([
    [entry.model, entry['model-prefix'], entry.runner, entry.framework, entry.precision],
    [entry['spec-decoding'], entry.disagg ?? false, entry.tp, entry.ep, entry['dp-attn']],
    [prefill, decode].map((own) => own && [own.tp, own.ep, own['dp-attn'], own['num-worker']]),
    [entry['eval-framework'], entry['eval-suite'], entry.isl, entry.osl, conc],
  ]);
}

/** Of the evals that would give the same score, the first without offloading is kept, or else the first. */
export function withoutCollisions<Eval extends { asRun: Entry }>(evals: Eval[]): Eval[] {
  const taken = new Set<string>();
  const kept = new Map<Eval, Eval[]>();
  const newer = evals.filter(({ asRun }) => isNewer(asRun));
  for (const one of partition(newer, ({ asRun }) => asRun['kv-offloading'] !== 'dram').flat()) {
    const { asRun } = one;
    const concs = asRun['eval-conc'] ? [asRun['eval-conc']] : concsOf(asRun);
    const free = concs.filter((conc) => !taken.has(scoreIdOf(asRun, conc)));
    for (const conc of free) taken.add(scoreIdOf(asRun, conc));
    // Only a batch has several concurrencies, and it goes on with those that are left.
    const rest = free.length < concs.length ? { ...one, asRun: { ...asRun, conc: free } } : one;
    kept.set(one, free.length > 0 ? [rest] : []);
  }
  return evals.flatMap((one) => kept.get(one) ?? one);
}
