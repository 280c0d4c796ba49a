import { runSuite } from '../run/suite.ts';
import { runOptions } from '../schema/suite-options.ts';
import { parseOptions } from '../schema/validate.ts';
import { flagOf } from './flags.ts';
import { measureAndReport, type OutputFlags } from './measuring.ts';
import { planOptionsOf, type SuiteFlags } from './suite-flags.ts';

interface RunFlags extends SuiteFlags, OutputFlags {
  out?: string;
  resume?: boolean | string;
  failFast?: boolean;
  canary?: boolean;
}

export function runCommand(file: string, flags: RunFlags): Promise<number> {
  const { out, resume, failFast, canary } = flags;
  const options = parseOptions(
    runOptions,
    { ...planOptionsOf(flags), out, resume, failFast, canary },
    flagOf,
  );
  return measureAndReport(flags, (controls) => runSuite(file, options, controls));
}
