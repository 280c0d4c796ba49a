import { BISECT } from './core/options/bisect.ts';
import { parseOptions, type Written } from './core/options/option.ts';
import { type SharedAt, sharedAt } from './core/options/shared.ts';
import type { Bisection } from './core/schema/bisection.ts';
import type { ParityResult } from './core/schema/checks.ts';
import type { CompareResult } from './core/schema/comparison.ts';
import type { Diagnosis } from './core/schema/diagnosis.ts';
import type { RunEvent } from './core/schema/events.ts';
import type { Plan } from './core/schema/plan.ts';
import type { Reference } from './core/schema/reference.ts';
import type { Run } from './core/schema/run.ts';
import { asStored } from './core/store/read.ts';
import { planFile } from './integrations/changelog/plan-file.ts';
import { readResults } from './integrations/importers/read.ts';
import { compare as compareWith } from './judge/gates/compare.ts';
import { bench as benchWith } from './run/bench.ts';
import { type RunContext, withRunContext } from './run/context.ts';
import * as parity from './run/parity.ts';
import { previewSuite, runSuite } from './run/suite/plan.ts';

export { UsageError } from './core/base/errors.ts';
export type { Bisection } from './core/schema/bisection.ts';
export type { CheckResult, ParityResult } from './core/schema/checks.ts';
export type { CompareResult, Conclusion, GateResult } from './core/schema/comparison.ts';
export type { Diagnosis } from './core/schema/diagnosis.ts';
export type { RunEvent } from './core/schema/events.ts';
export type { Explanation } from './core/schema/explanation.ts';
export type { Plan } from './core/schema/plan.ts';
/** A line of a trial's `records` file. */
export type { RequestRecord } from './core/schema/record.ts';
export type { Reference } from './core/schema/reference.ts';
export type { Cell, Finding, Run, Trial } from './core/schema/run.ts';

/** Options are a command's flags in camel case. Durations and percentages are written as text. */
export type BenchOptions = Written<SharedAt<'bench'>>;
export type DoctorOptions = Written<SharedAt<'doctor'>>;
export type RunOptions = Written<SharedAt<'run'>>;
export type PlanOptions = Written<SharedAt<'plan'>>;
export type BisectOptions = Written<typeof BISECT>;
export type CompareOptions = Written<SharedAt<'compare'>>;
export type ParityRecordOptions = Written<SharedAt<'parity record'>>;
export type ParityCheckOptions = Written<SharedAt<'parity check'>>;

export interface Control {
  /** Aborting ends the run early. What was measured is stored and returned; if nothing was, it rejects with the signal's reason. */
  signal?: AbortSignal;
  /** It is called with each event of the run, on the thread that counts and stores requests, so it should be quick. */
  onEvent?(event: RunEvent): void;
}

function within<Result>(
  { signal = new AbortController().signal, onEvent = () => {} }: Control,
  work: (context: RunContext) => Promise<Result>,
): Promise<Result> {
  return withRunContext(
    { signal, env: process.env, emit: onEvent, importResults: readResults },
    work,
  );
}

/** Returns what `tokendyno doctor --json` prints. Rejects if no API of the server gives a token. */
export async function doctor(options: DoctorOptions, control: Control = {}): Promise<Diagnosis> {
  const parsed = parseOptions(sharedAt('doctor'), options);
  const { doctor: doctorWith } = await import('./run/doctor/doctor.ts');
  return asStored(await within(control, (context) => doctorWith(parsed, context)));
}

/**
 * Measures a running server, stores the run, and returns what `tokendyno bench --json` prints.
 * Rejects with a `UsageError` if the options, the URL, the model or the key are wrong.
 */
export async function bench(options: BenchOptions, control: Control = {}): Promise<Run> {
  const parsed = parseOptions(sharedAt('bench'), options);
  return (await within(control, (context) => benchWith(parsed, context))).run;
}

/**
 * Runs a suite, stores the run, and returns what `tokendyno run --json` prints. A server that fails
 * is a result. Rejects with a `UsageError` if the suite or the options are wrong.
 */
export async function run(
  suite: string,
  options: RunOptions = {},
  control: Control = {},
): Promise<Run> {
  const parsed = parseOptions(sharedAt('run'), options);
  return (await within(control, (context) => runSuite(suite, parsed, context, planFile))).run;
}

/** Returns what `tokendyno plan --json` prints, and starts nothing. */
export async function plan(suite: string, options: PlanOptions = {}): Promise<Plan> {
  const parsed = parseOptions(sharedAt('plan'), options);
  return asStored(await within({}, (context) => previewSuite(suite, parsed, context, planFile)));
}

/**
 * Returns what `tokendyno bisect --json` prints. Finding no culprit is a result. Rejects with a `UsageError`
 * if the suite, a ref or the options are wrong.
 */
export async function bisect(
  suite: string,
  options: BisectOptions,
  control: Control = {},
): Promise<Bisection> {
  const parsed = parseOptions(BISECT, options);
  const { bisect: bisectWith } = await import('./run/experiments/bisect/bisect.ts');
  return asStored(await within(control, (context) => bisectWith(suite, parsed, context)));
}

/** Writes a reference to the file that `options.reference` names, and returns it. */
export async function parityRecord(
  options: ParityRecordOptions,
  control: Control = {},
): Promise<Reference> {
  const parsed = parseOptions(sharedAt('parity record'), options);
  return within(control, (context) => parity.parityRecord(parsed, context));
}

/** Returns what `tokendyno parity check --json` prints. */
export async function parityCheck(
  options: ParityCheckOptions,
  control: Control = {},
): Promise<ParityResult> {
  const parsed = parseOptions(sharedAt('parity check'), options);
  return within(control, (context) => parity.parityCheck(parsed, context));
}

/** Returns what `tokendyno compare --json` prints. A gate that fails is a result. */
export async function compare(options: CompareOptions): Promise<CompareResult> {
  return compareWith(parseOptions(sharedAt('compare'), options), {
    read: readResults,
    warn: (message) => process.emitWarning(message),
  });
}
