/**
 * Everything that a run is to do, as plain data. `bench`, suites, `parity check`, InferenceX configs and the
 * drop-ins each build one, and only `execute` runs it. A plan that is stored with its run has a private format.
 */

import type { KnownSecrets } from '../base/known-secrets.ts';
import type { ACCEPTANCE, EVAL } from '../options/checks.ts';
import type { Gates } from '../options/gates.ts';
import type { Resolved } from '../options/option.ts';
import type { JudgingOptions, RecordingOptions, ToolCallOptions } from '../options/parity.ts';
import type { RequestOptions } from '../options/requests.ts';
import type { WorkloadFacts } from '../options/resolve-load.ts';
import type { RUNNING } from '../options/running.ts';
import type { SlurmOptions } from '../options/slurm.ts';
import type { WorkloadOptions } from '../options/workload.ts';
import type { CheckIdentity } from './checks.ts';
import type { FailOn } from './comparison.ts';
import type { Provenance, Recipe, Recipes } from './provenance.ts';
import type { CellIdentity, Labels, ServerRevision } from './run.ts';
import type { ServerSpec, Task } from './server.ts';
import type { CellSettings, RequestSettings } from './settings.ts';

/** The options of a whole run are fields of its plan, as they were given unless the plan has its own form. */
type RunningOptions = Omit<Resolved<typeof RUNNING>, 'repeats' | 'resume' | 'reuse' | 'publish'>;

export interface RunPlan extends RunningOptions {
  /** `resume` continues the latest run whose plan has this name. */
  name: string;
  /** The suite that the plan was made from, if any. */
  suite?: SuiteOrigin;
  /** Commands run in this absolute folder, and relative paths start from it. */
  folder: string;
  /** It runs once, before any server's own setup. */
  setup?: Task;
  workloads: Record<string, PlannedWorkload>;
  /** These are all the servers that the run may hold, in the order of its report. */
  servers: PlannedServer[];
  launchers: PlannedLauncher[];
  /** The keys of the cells and checks that are to run, in their order. Filters leave the others out. */
  selection: string[];
  /** With `--changed-since`, `work` has the keys of all that the filters matched, whether it had changed or not. */
  compared?: { since: string; work: string[] };
  /** The hashes of the files that fingerprints cover, by the pattern that found them. */
  files: Record<string, Record<string, string>>;
  repeats: Repeats;
  threads?: number;
  failOn: FailOn[];
  baseline?: StoredBaseline;
  /** The store that the run is saved in. */
  out: string;
  /** This names the run to resume, or is `true` for the latest run with the plan's name. */
  resume?: string | true;
  /** The store to take unchanged results from. */
  reuse?: string;
  publish?: 'if-passed' | 'always';
  /** The plan is a job of the run in this folder. It adds attempts there, and leaves `run.json` to its owner. */
  jobOf?: string;
}

export interface SuiteOrigin {
  /** The absolute path of the suite's file. */
  path: string;
  /** This part is stored in the run's provenance. */
  provenance: NonNullable<Provenance['suite']>;
  /** These stores may lie inside the checkout, and are no part of a server's sources. */
  stores: string[];
  maxJobs?: number;
  /** A checkout of another commit gets links to these paths, which start at the suite's folder. */
  shared?: string[];
  sharedCode?: Provenance['shared_code'];
  /** The ids of the changelog's entries that select no work, and so cover no file of the shared code. */
  idleEntries?: string[];
}

export interface Repeats {
  min: number;
  max: number;
}

/** A baseline that is not one of the plan's own servers. */
export interface StoredBaseline {
  names: string[];
  store: string;
  /** Runs that were stored under these earlier paths of the suite also belong to it. */
  formerFiles: string[];
  /** The ids of the cells that the change under test added or redefined. It is absent if that is unknown. */
  newWork?: string[];
}

/** Holds all that any process needs to open a workload. */
export interface WorkloadSource {
  options: WorkloadOptions;
  folder: string;
  rowLimits?: RowLimits;
}

/** Only the rows within these lengths in tokens are sent. */
export interface RowLimits {
  minInput: number;
  maxInput: number;
  minOutput: number;
  maxTotal: number;
}

export interface PlannedWorkload extends WorkloadFacts {
  source: WorkloadSource;
  /** A typical request has this many input and output tokens together. */
  usualTokens: number;
}

export interface PlannedCell extends CellIdentity {
  settings: CellSettings;
  gates: Gates;
  /** These gates hold the cell against this server of the suite, while the others have another commit or stored runs. */
  peer?: { server: string; gates: Gates };
  /** The profiles and `--set` values that changed the cell. */
  overrides: string[];
  /** The salt decides the prompts' text, which is otherwise new for each trial. */
  salt?: string;
  /** A dataset's text goes without a tag, because nothing else in the run sends it. */
  isSentOnce?: boolean;
  /** The absolute path of the reference that `verify` takes its sentinels from. */
  verifyReference?: string;
}

export interface Deployment {
  spec: ServerSpec;
  recipe: Recipe;
}

/** A server, or one row of a server's matrix. Its own `spec` is that of throughput runs. */
export interface PlannedServer extends Deployment {
  name: string;
  /** All rows of a matrix share this name. */
  family: string;
  /** The name is only an address, which says nothing of the deployment behind it. */
  isAddress?: boolean;
  variables: Record<string, string>;
  labels: Labels;
  slurm: SlurmOptions;
  /** Checks use this real server if throughput runs use a modified one. */
  forChecks?: Deployment;
  /** Checks make their requests with these settings. */
  checkRequest: RequestSettings;
  /** The server is set up or started here and has no `watch`, so it depends on every tracked file. */
  dependsOnCheckout: boolean;
  /** The patterns of the plan's `files` that the server watches. If they are unknown, all count. */
  files?: string[];
  /** It is a server of the suite as it is at this commit. */
  revision?: ServerRevision;
  /** The server is compared with the server of this name. */
  baseline?: string;
  /** The commit of its baseline lacks this server, or gives it another model. */
  isNewWork?: boolean;
  goldenLength?: number;
  syntheticLength?: number;
  cells: PlannedCell[];
  checks: PlannedCheck[];
}

export interface PlannedParity extends CheckIdentity {
  kind: 'parity';
  settings: JudgingOptions;
  /** This is the reference's file, or else `recording` says how to make one. Tool calls need neither. */
  reference?: string;
  recording?: Recording;
  /** These are its reference and prompts, as keys of the plan's `files`. */
  files?: string[];
}

export interface Recording extends RecordingOptions {
  /** Checks that share a recording share its file, which has this name. */
  fileName: string;
  model?: string;
  env?: Record<string, string>;
  /** The reference is recorded from this server of the plan, if not with a library. */
  server?: string;
  /** That server is the checked one at another commit, which `--against` or `bisect` names. */
  isOfBaseline?: boolean;
  /** The reference is one of tool calls. */
  toolCalls?: ToolCallOptions;
}

export interface Thresholds {
  /** The minimum scores are keyed by task. */
  minimums: Record<string, { minimum: number; minimum_for: string }>;
  /** These tasks must have a score. Others are judged if they have one. */
  required: string[];
  /** A task without a minimum of its own must reach this one. Without it, such a task is not judged. */
  otherwise?: number;
  metric: string;
}

export interface PlannedEval extends CheckIdentity {
  kind: 'eval';
  settings: Resolved<typeof EVAL>;
  thresholds: Thresholds;
}

export interface PlannedAcceptance extends CheckIdentity {
  kind: 'acceptance';
  settings: Resolved<typeof ACCEPTANCE> & Pick<RequestOptions, 'body'>;
  golden: number;
  /** This is its file of prompts, as a key of the plan's `files`. */
  files?: string[];
}

export type PlannedCheck = PlannedParity | PlannedEval | PlannedAcceptance;

/** An eval that a launcher runs on a server of its own. */
export interface LaunchedEval extends CheckIdentity {
  kind: 'eval';
  thresholds: Thresholds;
  /** The launcher must leave a result for each of these concurrencies. */
  batch?: number[];
}

/**
 * Another program measures these cells in one go, or runs one eval, as InferenceX's launchers do. Its result
 * files are imported.
 */
export interface PlannedLauncher
  extends Pick<PlannedServer, 'name' | 'family' | 'variables' | 'labels'> {
  task: Task;
  /** The task cannot start without this file. */
  script?: LauncherScript;
  /** The task gets a new name for its result files in this variable. The name starts with the prefix. */
  result: { variable: string; prefix: string };
  /** The task gets the concurrencies of the cells that are due in these variables. */
  loadVariables?: string[];
  /** Its work is of InferenceX's agentic scenario, and not of fixed lengths. */
  isAgentic?: boolean;
  /** It depends on the `sharedCode` of the plan's origin. */
  hasSharedCode?: boolean;
  cells: CellIdentity[];
  checks: LaunchedEval[];
  /** The hashes of the watched files that fingerprints leave out for their names. */
  watched?: Record<string, string>;
}

export interface LauncherScript {
  /** The path starts at the plan's folder. */
  path: string;
  /** This runner's name chooses the script, and `runnersFile` lists the runners of each label. */
  runner: string;
  runnersFile: string;
}

/** Checks run on the server as it is written, without the changes that are made for throughput runs. */
export function deploymentForChecks(server: PlannedServer): Deployment {
  return server.forChecks ?? server;
}

/** Gives a server's recipes as they are stored and shown. Fingerprints hash `recipe` itself, which hides less. */
export function recipesOf({ recipe, forChecks }: PlannedServer, secrets: KnownSecrets): Recipes {
  return secrets.hideInSettings({ ...recipe, for_checks: forChecks?.recipe });
}
