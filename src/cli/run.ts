import { kindOf } from '../compat/inferencex/kind.ts';
import { runMaster } from '../compat/inferencex/run.ts';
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
}

export function runCommand(file: string, flags: RunFlags): Promise<number> {
  const { resume, reuse, failFast, canary } = flags;
  const options = parseOptions(
    runOptions,
    { ...planOptionsOf(flags), resume, reuse, failFast, canary },
    flagOf,
  );
  return measureAndReport(flags, async (controls) => {
    const stored = await (kindOf(file) === 'master' ? runMaster : runSuite)(
      file,
      options,
      controls,
    );
    const { run } = stored;
    const isSound = run.status === 'complete' && exitCodeOf(run, flags) === EXIT.ok;
    if (flags.publish && isSound && run.cells.some(isPublishable)) publish(options.out, run.id);
    return stored;
  });
}
