/** The options of `bisect`. */

import { mapValues, omit, pick } from 'es-toolkit';
import { GATES } from './gates.ts';
import { group, option, type Parsed } from './option.ts';
import { OUTPUT, RUNNING, SELECTION } from './running.ts';
import { text } from './values.ts';

/** Unchanged code fails `min-improvement`, so that gate cannot tell a good commit from a bad one. */
export const BISECT_GATES = omit(GATES, ['minImprovement']);

export const BISECT = {
  ...group('Commits', [], {
    good: option(text, 'A commit that passes, or main... for the merge base.', {
      value: '<ref>',
      isRequired: true,
    }),
    bad: option(text, 'A later commit that fails.', { value: '<ref>', default: 'HEAD' }),
  }),
  ...pick(SELECTION, ['profiles', 'set', 'only', 'servers', 'workloads', 'where']),
  ...(mapValues(BISECT_GATES, (gate) => ({
    ...gate,
    heading: "Gates, in place of the suite's",
  })) as typeof BISECT_GATES),
  repeats: RUNNING.repeats,
  out: OUTPUT.out,
};

export type ParsedBisect = Parsed<typeof BISECT>;
