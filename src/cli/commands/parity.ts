import { existsSync } from 'node:fs';
import { sumBy } from 'es-toolkit';
import { plural } from '../../core/format/numbers.ts';
import { printable } from '../../core/format/text.ts';
import { sharedAt } from '../../core/options/shared.ts';
import { paritySections } from '../../report/tables/parity.ts';
import { parityCheck, parityRecord } from '../../run/parity.ts';
import { command, json } from '../command.ts';
import { EXIT } from '../exit.ts';
import { withProgress } from '../measuring.ts';
import { announce, print, printJson, printSections } from '../terminal.ts';

export const recordCommand = command({
  options: { ...sharedAt('parity record'), json },
  async run(options) {
    const { reference: file = '' } = options;
    const isReplacing = existsSync(file);
    const { result } = await withProgress((context) => parityRecord(options, context));
    const { prompts, cases, ...head } = result;
    const tokens = sumBy(prompts, ({ steps }) => steps.length);
    const output = tokens > 0 ? plural(tokens, 'token') : 'text without logprobs';
    const what = cases
      ? `the replies to ${plural(cases.length, 'case')}`
      : `${output} for ${plural(prompts.length, 'prompt')}`;
    const { left_out } = head.provenance;

    if (options.json)
      printJson({
        reference: file,
        ...head,
        prompts: prompts.length,
        tokens,
        cases: cases?.length,
      });
    else
      print(
        `Recorded ${what} in ${printable(file)}${isReplacing ? ', in place of what it held' : ''}${left_out ? `. The template does not take ${left_out} more, with their tools or roles.` : ''}`,
      );
    return EXIT.ok;
  },
});

export const checkCommand = command({
  options: { ...sharedAt('parity check'), json },
  async run(options) {
    const { result } = await withProgress((context) => parityCheck(options, context));
    if (options.json) printJson(result);
    else await printSections(paritySections([result]));
    return announce({ checks: [result] });
  },
});
