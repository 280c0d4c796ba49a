import { sharedAt } from '../../core/options/shared.ts';
import { describeOutcome, diagnosisSection } from '../../report/tables/diagnosis.ts';
import { doctor } from '../../run/doctor/doctor.ts';
import { command, json } from '../command.ts';
import { EXIT } from '../exit.ts';
import { withProgress } from '../measuring.ts';
import { printJson, printSections } from '../terminal.ts';

export const doctorCommand = command({
  options: { ...sharedAt('doctor'), json },
  async run(options) {
    const { result } = await withProgress((context) => doctor(options, context));
    if (options.json) printJson(result);
    else await printSections([diagnosisSection(result)]);
    process.stderr.write(`${describeOutcome(result)}\n`);
    return result.measurable ? EXIT.ok : EXIT.untrusted;
  },
});
