import { UsageError } from '../../core/base/errors.ts';
import { group, option } from '../../core/options/option.ts';
import { sharedAt } from '../../core/options/shared.ts';
import { choice, flag } from '../../core/options/values.ts';
import { kindOf } from '../../integrations/changelog/kind.ts';
import { planFile } from '../../integrations/changelog/plan-file.ts';
import { runSuite } from '../../run/suite/plan.ts';
import { command, json, SUITE_ARGUMENT, strict } from '../command.ts';
import { measureAndReport } from '../measuring.ts';

export const runCommand = command({
  savesFailure: true,
  argument: SUITE_ARGUMENT,
  options: {
    ...sharedAt('run'),
    strict,
    json,
    ...group('On a cluster', [], {
      on: option(choice(['slurm']), 'Run as jobs of this scheduler.'),
      detach: option(flag, 'Submit the jobs, and do not wait.'),
      dryRun: option(flag, "Print the jobs' scripts, and submit nothing."),
    }),
  },
  async run({ on, detach, dryRun, strict, json, ...options }, [file = '']) {
    if (!on && (detach || dryRun))
      throw new UsageError(
        '--detach and --dry-run go with --on slurm. "tokendyno plan" shows a run without starting it.',
      );
    const showing = { json, plansFirst: true };
    if (on && kindOf(file) === 'master')
      throw new UsageError(
        "an InferenceX config's launcher submits its own jobs, so it takes no --on.",
      );
    if (!on)
      return measureAndReport(showing, (context) => runSuite(file, options, context, planFile));

    const cluster = await import('./jobs.ts');
    if (dryRun) return cluster.printScripts(file, options, json);
    if (detach) return cluster.submitAndLeave(file, options, json);
    return measureAndReport(showing, (context) => cluster.submitAndWait(file, options, context));
  },
});
