import { planSections } from '../report/plan.ts';
import { plan } from '../run/plan.ts';
import { planOptions } from '../schema/suite-options.ts';
import { parseOptions } from '../schema/validate.ts';
import { EXIT } from './exit.ts';
import { flagOf } from './flags.ts';
import { planOptionsOf, type SuiteFlags } from './suite-flags.ts';
import { printJson, printSections } from './terminal.ts';

export async function planCommand(
  file: string,
  flags: SuiteFlags & { json?: boolean },
): Promise<number> {
  const planned = await plan(file, parseOptions(planOptions, planOptionsOf(flags), flagOf));
  if (flags.json) printJson(planned);
  else await printSections(planSections(planned));
  return EXIT.ok;
}
