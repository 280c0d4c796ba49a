/** The shape of `run.json`. Fields may be added within a format; none may change or go. */

import type { CheckResult } from './checks.ts';
import type { CellName, Conclusion, Judgement } from './comparison.ts';
import type { MachineReadings } from './machine.ts';
import type { Metrics } from './metrics.ts';
import type { Provenance } from './provenance.ts';
import type { Clock, FailureCause } from './record.ts';
import type { Search } from './search.ts';
import type { ServerReport } from './server-report.ts';
import type { CellSettings, DialectName } from './settings.ts';
import type { Verification } from './verification.ts';

export const FORMAT = 1;

/**
 * A `failed` cell could not be measured, a `skipped` one was not tried, and an `unaudited` one comes from
 * another tool.
 */
export const VERDICTS = ['valid', 'suspect', 'invalid', 'failed', 'skipped', 'unaudited'] as const;
export type Verdict = (typeof VERDICTS)[number];

export interface Finding {
  code: string;
  severity: 'note' | Exclude<Verdict, 'valid' | 'unaudited'>;
  message: string;
}

export interface Figures {
  requests: {
    sent: number;
    ok: number;
    failed: number;
    cut_off: number;
    /** These arrivals were due, but were still waiting when the duration ended. */
    unsent: number;
    retried: number;
    peak_in_flight?: number;
    failed_by_cause: Partial<Record<FailureCause, number>>;
  };
  /** These totals count only successful requests. A load of embeddings or scores has no output. */
  tokens: { input: number; output?: number; cached?: number };
  /** The successful requests for embeddings or scores had this many inputs and tokens, and at most `batch` each. */
  inputs?: { count: number; tokens: number; batch: number };
  /** These totals count both successful and failed requests. */
  planned_tokens?: { input: number; output?: number };
  /** The duration runs from when the first request was written until the last one ended. */
  duration_s?: number;
  /** `steady_output_tokens_per_s` is measured over a window of this length. */
  steady_s?: number;
  metrics: Metrics;
  /** A mix and the long-document test have figures for each part, keyed by its name. */
  parts?: Record<string, Figures>;
  /** The figures of each turn are keyed by its number, which starts at 1. */
  turns?: Record<string, Figures>;
  /** A load with several APIs or models has figures for each. */
  apis?: Record<string, Figures>;
  models?: Record<string, Figures>;
  /** Agents' sessions have figures for `main` and for `sub-agents`. */
  agents?: Record<string, Figures>;
  /** A stage has the latencies of the requests that were due in it, and the rates of what was done in its time. */
  stages?: Record<string, Figures>;
  slices?: Slice[];
}

/** The figures of a short time of a load. Its latencies are of the requests that were due in it, and count from then. */
export interface Slice {
  from_s: number;
  to_s: number;
  /** The rate or the users that a stage asked for. */
  load?: number;
  in_flight: number;
  sent_per_s: number;
  requests_per_s: number;
  output_tokens_per_s?: number;
  failed: number;
  ttft_ms_p50?: number;
  e2e_ms_p50?: number;
}

/** The load past which a sweep's or a ramp's throughput stopped growing. */
export interface Knee extends Pick<CellName, 'server' | 'workload'> {
  by: 'rate' | 'concurrency';
  /** This is absent if the knee lies outside the loads that were measured. */
  load?: number;
  answer: string;
}

export interface Measurement extends Figures {
  verdict: Verdict;
  findings: Finding[];
}

/** An imported result lacks a total of tokens that its file does not give. */
export interface CellMeasurement extends Omit<Measurement, 'tokens'> {
  tokens: Partial<Figures['tokens']>;
}

/** A field of the request that is sent by default, and that a server can do without. */
export type DefaultField = 'temperature' | 'ignore_eos' | 'max_tokens';

/** What was found out about the server before a trial. */
export interface Engine {
  url: string;
  dialect: DialectName;
  model: string;
  simulated: boolean;
  context_tokens?: number;
  /** Whether requests forced their length, with `ignore_eos` or what the API has in its place. */
  ignore_eos: boolean;
  /** The server refused these fields, which the user had not asked for, so requests lacked them. */
  refused_fields?: DefaultField[];
  /** The server refused a limit of one token, so its probes asked for this many. */
  probe_tokens?: number;
  /** The server has none of the models that a log names, so all rows went to its only one. */
  replaced_models?: true;
  /** How prompts were brought to their length. */
  prompt_lengths: 'tokenizer' | 'server' | 'assumed';
  /** The server adds this many tokens to every prompt. */
  template_tokens: number;
  /** This many one-token probes have been sent so far. None of them counts as a result. */
  probes: number;
  proxy?: string;
  /** The names of the extra headers. Their values are never stored. */
  headers: string[];
}

/** Describes the launch of the server that a suite's trial ran against. */
export interface LaunchFacts {
  host: string;
  /** A merged run records each machine here, because its provenance can name only one. */
  machine?: Provenance['host'];
  /** What the server's version command printed. */
  version?: string;
  /** Each image is given by its digest, which is empty if it could not be read. */
  images?: string[];
  model_revision?: string;
  startup_s?: number;
  /** These paths are relative to the folder of the run that measured the trial. */
  logs: string[];
}

/** One of the hosts that shared a load. */
export interface Shard {
  host: string;
  threads: number;
  requests: number;
  /** This is the host's wall clock minus that of the job's first node. No figure depends on it. */
  clock_offset_ms?: number;
  /** The offset and the shard's start time are uncertain by this much. */
  clock_uncertainty_ms?: number;
}

export interface Trial extends Measurement {
  /** Rounds count the repeats from 1. The trials of different servers in one round ran next to each other. */
  round: number;
  started_at: string;
  salt: string;
  threads: number;
  /** This says who took the times of the replies. */
  clock: Clock;
  engine: Engine;
  /** The records file, relative to the run's folder. */
  records: string;
  /** This file holds the server's queue, KV cache use and power over time. */
  server_samples?: string;
  search?: Search;
  shards?: Shard[];
  launch?: LaunchFacts;
  machine?: MachineReadings;
  verification?: Verification;
  /** This is the id of the run that measured the trial, if it was reused from another run. */
  reused_from?: string;
}

export interface CellIdentity extends CellName {
  fingerprint: string;
}

export interface Labels {
  hardware?: string;
  precision?: string;
  gpus?: number;
  /** The price is per GPU and hour. */
  price?: number;
  [name: string]: string | number | undefined;
}

export interface Imported {
  tool: string;
  /** This names the tool whose metric definitions the figures follow. */
  definitions: string;
  file: string;
  model?: string;
  forced: boolean;
  /** Whether the file says which deployment it measured. */
  names_server: boolean;
  /** The file has rates and latencies, but counts neither requests nor tokens. */
  lacks_counts: boolean;
  /** The file counts the requests that succeeded, but not those that failed. */
  lacks_failures?: true;
  /** Whether the file or the user named the workload. If not, its name comes from its mean lengths. */
  names_workload?: boolean;
  /** This is the id of the run whose launcher measured the cell, if it was reused from another run. */
  reused_from?: string;
}

export interface ServerRevision {
  commit: string;
  /** The server's name in the suite. */
  server: string;
}

/** A cell's figures are pooled over all its trials. */
export interface Cell extends CellIdentity, CellMeasurement {
  simulated: boolean;
  /** All its trials have this clock. A cell without trials has none. */
  clock?: Clock;
  /** The engine was told to simulate this acceptance length, so its output is not real. */
  synthetic_acceptance?: number;
  labels?: Labels;
  /** These are the variables of the cell's row in the server's matrix. */
  variables?: Record<string, string>;
  /** The cell measured this server as it is at another commit than the run's own. */
  revision?: ServerRevision;
  /** These profiles and `--set` values changed the cell. */
  overrides?: string[];
  /** The cell did not record its overrides, so they are those of its run. */
  overrides_assumed?: true;
  /** Whether `server` names a deployment, and not only an address. See `namesItsServer`. */
  names_server?: boolean;
  /** An imported cell has this, and neither settings nor trials. */
  imported?: Imported;
  settings?: CellSettings;
  server_report?: ServerReport;
  trials: Trial[];
}

export interface Run extends Partial<Judgement>, Partial<Conclusion> {
  format: typeof FORMAT;
  id: string;
  /** A run whose process was killed keeps the status `running`. */
  status: 'running' | 'complete' | 'interrupted';
  provenance: Provenance;
  /** Each cell that searched has its answer here, in one sentence. */
  capacity?: (CellName & { answer: string })[];
  knees?: Knee[];
  cells: Cell[];
  checks?: CheckResult[];
  /** These findings concern no single cell. A failed teardown is an example. */
  findings?: Finding[];
}

export function measurementOf(trial: Trial): Measurement {
  const { round, started_at, salt, threads, clock, engine, records, ...rest } = trial;
  const { server_samples, search, shards, launch, machine, reused_from, ...judged } = rest;
  const { verification, ...measurement } = judged;
  return measurement;
}

/** A trial that sent nothing has timed nothing, so it goes with either clock. */
export function isTimedBy(trial: Trial | undefined, clock: Clock): boolean {
  return trial?.clock === clock && trial.requests.sent > 0;
}

/** Lists a trial's files, relative to its run's folder. */
export function filesOf(trial: Trial | undefined): string[] {
  const points = trial?.search?.points ?? [];
  return [trial?.records, trial?.server_samples, ...points.map(({ records }) => records)].filter(
    (name) => name !== undefined,
  );
}

export function identityOf({ server, workload, load, fingerprint }: CellIdentity): CellIdentity {
  return { server, workload, load, fingerprint };
}

/** Leaves out the cells that measured another commit than the run's own. */
export function ofOwnCommit(run: Run): Run {
  return { ...run, cells: run.cells.filter(({ revision }) => !revision) };
}

export function isUntrusted({ verdict }: Pick<Measurement, 'verdict'>): boolean {
  return verdict === 'invalid' || verdict === 'failed';
}

export function hostOf(run: Run, cell?: Cell): Provenance['host'] {
  return cell?.trials[0]?.launch?.machine ?? run.provenance.host;
}

/** Gives a key that is equal for hosts whose results are interchangeable. */
export function machineOf(host: Provenance['host']): string {
  const hardware = [host?.cpu, host?.cores, host?.accelerators];
  return JSON.stringify(host?.system ? [...hardware, host.system] : hardware);
}

/**
 * Gives the cell's hardware label, or else its accelerator or CPU, with the system that a workflow named.
 * Results from other hardware form a separate series.
 */
export function hardwareOf({ run, cell }: { run: Run; cell: Cell }): string {
  const { accelerators = [], cpu = '', system } = hostOf(run, cell) ?? {};
  const hardware = cell.labels?.hardware ?? accelerators[0] ?? cpu;
  return system ? `${hardware}, ${system}` : hardware;
}

export function namesItsServer({ cell }: { cell: Cell }): boolean {
  return cell.names_server ?? cell.imported?.names_server ?? false;
}
