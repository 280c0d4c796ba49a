/** The commands of InferenceX's tooling. Each prints one line, since its workflows put that in an output. */

import { dirname } from 'node:path';
import { pick } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { withCheckout } from '../../core/base/past.ts';
import { option } from '../../core/options/option.ts';
import { filePath, flag, text } from '../../core/options/values.ts';
import { entriesAdded } from '../../integrations/changelog/rules.ts';
import { acrossLayouts, inEitherLayout } from '../../integrations/inferencex/layout.ts';
import { readCheckout, selectJobs } from '../../integrations/inferencex/selection.ts';
import { FULL_SWEEP, SWEEP, sweep, TEST_CONFIG } from '../../integrations/inferencex/sweep.ts';
import { CHANGELOG, readChangelog } from '../../run/changelog/find.ts';
import { ALWAYS_JSON, command } from '../command.ts';
import { EXIT } from '../exit.ts';
import { print } from '../terminal.ts';

function printSweep(options: Parameters<typeof sweep>[0]): number {
  print(JSON.stringify(sweep(options)));
  return EXIT.ok;
}

export const fullSweepCommand = command({
  options: { ...SWEEP, ...FULL_SWEEP, ...ALWAYS_JSON },
  run: printSweep,
});

export const testConfigCommand = command({
  options: { ...SWEEP, ...TEST_CONFIG, ...ALWAYS_JSON },
  run: printSweep,
});

export const changelogCommand = command({
  options: {
    baseRef: option(text, 'The commit before the change.', { isRequired: true }),
    headRef: option(text, 'The commit after it.', { isRequired: true }),
    changelogFile: option(filePath, 'The changelog, beside configs/.', {
      otherwise: `${CHANGELOG}, here or in inferencex-e2e/`,
    }),
    trimConc: option(flag, 'Keep only the lowest concurrency of each entry.'),
    ...pick(SWEEP, ['allEvals', 'evalsOnly']),
    ...ALWAYS_JSON,
  },
  async run({ changelogFile: file = inEitherLayout(CHANGELOG), baseRef, headRef, ...modifiers }) {
    const jobs = await withCheckout(file, baseRef, (atBase) =>
      withCheckout(file, headRef, (atHead) => {
        const [old, now] = [acrossLayouts(atBase), acrossLayouts(atHead)];
        const entries = entriesAdded(readChangelog(now), readChangelog(old), file);
        if (entries.length === 0)
          throw new UsageError(`${file} has no new entry between ${baseRef} and ${headRef}.`);

        const selected = selectJobs(
          entries,
          readCheckout(dirname(now)),
          () => readCheckout(dirname(old)),
          modifiers,
        );
        return {
          ...selected,
          changelog_metadata: { base_ref: baseRef, head_ref: headRef, entries },
        };
      }),
    );
    print(JSON.stringify(jobs));
    return EXIT.ok;
  },
});
