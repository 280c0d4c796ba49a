/** Plans the launch of a job, for its throughput or for an eval. */

import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { mapValues, pickBy } from 'es-toolkit';
import { type Environment, literal } from '../../core/base/variables.ts';
import { hashOf } from '../../core/schema/fingerprint.ts';
import type { PlannedLauncher } from '../../core/schema/run-plan.ts';
import { unhashedFiles } from '../../run/select/unhashed.ts';
import { minimumsFor, readThresholds, type ThresholdsFile } from '../../run/suite/data-files.ts';
import { environmentOf, loadVariablesOf } from './environment.ts';
import { concsOf, type Entry, sequenceOf } from './expand.ts';
import { type Job, rootOf } from './jobs.ts';
import { isNestedProject, LAUNCH_MODULE } from './layout.ts';

/** This is as long as a job of InferenceX's own may take. */
const JOB_TIMEOUT_MS = 500 * 60_000;
const GRACE_MS = 30_000;
/** InferenceX holds a task to this score if its thresholds name no other. */
const LEAST_SCORE = 0.85;

/** InferenceX's newer workflows load these settings, and name the Python that has the launcher's packages. */
const LAUNCH_BY_MODULE = `bash -c '
[ ! -f benchmarks/runtime_settings.sh ] || source benchmarks/runtime_settings.sh
more=benchmarks/multi_node/runtime_settings.sh
[ "$IS_MULTINODE" != true ] || [ ! -f "$more" ] || source "$more"
[ -n "$INFERENCEX_LAUNCH_PYTHON" ] || INFERENCEX_LAUNCH_PYTHON=python3
exec "$INFERENCEX_LAUNCH_PYTHON" -m infx.launch run'`;

/** Holds what all the launches of one master config share. */
export interface LaunchSettings {
  workspace: string;
  thresholds: ThresholdsFile;
}

export function launchSettingsOf(file: string, env: Environment): LaunchSettings {
  const root = rootOf(file);
  const thresholds = [dirname(file), join(root, 'utils/evals'), join(root, 'infx/evals')]
    .flatMap((folder) => ['yaml', 'json'].map((type) => join(folder, `thresholds.${type}`)))
    .find(existsSync);
  return {
    // The scripts find each other from the workspace, so in the newer layout it is not the checkout's top.
    workspace: isNestedProject(root) ? root : (env.GITHUB_WORKSPACE ?? root),
    thresholds: thresholds ? readThresholds(thresholds) : {},
  };
}

export function throughputLauncher(job: Job, { workspace }: LaunchSettings): PlannedLauncher {
  const { key, entry, labels, cells, recipe, script } = job;
  const name = cells[0]?.server ?? key;
  const env = { GITHUB_WORKSPACE: workspace, ...environmentOf(job), LAUNCHER: script.path };
  const plain = pickBy(entry, (value) => typeof value !== 'object');
  return {
    name,
    family: key,
    variables: mapValues(plain, String),
    labels,
    task: {
      kind: 'launcher',
      title: name,
      command: script.path === LAUNCH_MODULE ? LAUNCH_BY_MODULE : 'bash "$LAUNCHER"',
      env: mapValues(env, literal),
      graceMs: GRACE_MS,
      timeoutMs: JOB_TIMEOUT_MS,
    },
    script,
    result: { variable: 'RESULT_FILENAME', prefix: entry['exp-name'] },
    loadVariables: loadVariablesOf(entry),
    isAgentic: !entry.isl,
    hasSharedCode: job.hasSharedCode,
    cells,
    checks: [],
    watched: unhashedFiles(recipe.watched),
  };
}

/** `entry` is the job's entry as the eval runs it. */
export function evalLauncher(job: Job, entry: Entry, settings: LaunchSettings): PlannedLauncher {
  const { loadVariables, ...launcher } = throughputLauncher({ ...job, entry }, settings);
  const concs = entry['eval-conc'] ? [entry['eval-conc']] : concsOf(entry);
  const thresholds = {
    minimums: minimumsFor(settings.thresholds, [entry['model-prefix']]),
    required: [],
    otherwise: LEAST_SCORE,
    metric: 'exact_match',
  };
  const suite = entry['eval-suite'];
  const check = {
    kind: 'eval',
    server: launcher.name,
    name: `${suite || sequenceOf(entry)} at concurrency ${concs.join(', ')}`,
    fingerprint: hashOf([job.recipe, concs, thresholds, ...(suite ? [suite] : [])]),
    thresholds,
    batch: concs.length > 1 ? concs : undefined,
  } as const;
  return { ...launcher, cells: [], checks: [check] };
}
