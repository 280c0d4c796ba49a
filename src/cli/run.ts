import { UsageError } from '../base/errors.ts';
import { runMaster } from '../compat/inferencex/run.ts';
import { kindOf } from '../compat/kind.ts';
import { runSuite } from '../run/suite.ts';
import { runOptions } from '../schema/suite-options.ts';
import { parseOptions } from '../schema/validate.ts';
import { isPublishable, publish } from '../store/published.ts';
import { EXIT, exitCodeOf } from './exit.ts';
import { flagOf } from './flags.ts';
import { measureAndReport, type OutputFlags } from './measuring.ts';
import { planOptionsOf, type SuiteFlags } from './suite-flags.ts';

interface RunFlags extends SuiteFlags, OutputFlags {
  resume?: boolean | string;
  reuse?: boolean | string;
  publish?: boolean;
  failFast?: boolean;
  canary?: boolean;
  on?: 'slurm';
  detach?: boolean;
  dryRun?: boolean;
}

export async function runCommand(file: string, flags: RunFlags): Promise<number> {
  const { resume, reuse, failFast, canary } = flags;
  const options = parseOptions(
    runOptions,
    { ...planOptionsOf(flags), resume, reuse, failFast, canary },
    flagOf,
  );
  const isMaster = kindOf(file) === 'master';
  const mistake =
    (!flags.on &&
      (flags.detach || flags.dryRun) &&
      '--detach and --dry-run go with --on slurm. "tokendyno plan" shows a run without starting it.') ||
    (flags.on &&
      isMaster &&
      "an InferenceX config's launcher submits its own jobs, so it takes no --on.") ||
    (flags.detach && flags.publish && 'publish a detached run once it is collected.');
  if (mistake) throw new UsageError(mistake);
  const cluster = flags.on && (await import('./jobs.ts'));
  if (cluster && flags.dryRun) return cluster.scriptsCommand(file, options, flags);
  if (cluster && flags.detach) return cluster.detachCommand(file, options, flags);

  const execute = cluster?.runOnCluster ?? (isMaster ? runMaster : runSuite);
  return measureAndReport(flags, async (controls) => {
    const stored = await execute(file, options, controls);
    const { run } = stored;
    const isSound = run.status === 'complete' && exitCodeOf(run, flags) === EXIT.ok;
    if (flags.publish && isSound && run.cells.some(isPublishable)) publish(options.out, run.id);
    return stored;
  });
}
