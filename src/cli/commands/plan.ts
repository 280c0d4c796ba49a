import { sharedAt } from '../../core/options/shared.ts';
import { planFile } from '../../integrations/changelog/plan-file.ts';
import { planSections } from '../../report/tables/plan.ts';
import { previewSuite } from '../../run/suite/plan.ts';
import { command, json, SUITE_ARGUMENT } from '../command.ts';
import { EXIT } from '../exit.ts';
import { quietly } from '../measuring.ts';
import { printJson, printSections } from '../terminal.ts';

export const planCommand = command({
  argument: SUITE_ARGUMENT,
  options: { ...sharedAt('plan'), json },
  async run(options, [file = '']) {
    const plan = await quietly((context) => previewSuite(file, options, context, planFile));
    if (options.json) printJson(plan);
    else await printSections(planSections(plan));
    return EXIT.ok;
  },
});
