import { UsageError } from '../../core/base/errors.ts';
import { writeTextFile } from '../../core/base/text-file.ts';
import { option } from '../../core/options/option.ts';
import { flag, text } from '../../core/options/values.ts';
import { type Affected, affectedIn, draftEntries } from '../../integrations/changelog/draft.ts';
import { findChangelogs } from '../../integrations/changelog/find-changelog.ts';
import { kindOf } from '../../integrations/changelog/kind.ts';
import { appendEntries } from '../../integrations/changelog/rules.ts';
import { readChangelog } from '../../run/changelog/find.ts';
import { command, json } from '../command.ts';
import { EXIT } from '../exit.ts';
import { quietly } from '../measuring.ts';
import { print, printJson, warn } from '../terminal.ts';

export const changelogCommand = command({
  argument: ['<files...>', 'Suites or InferenceX configs.'],
  options: {
    changedSince: option(text, 'The commit before the change.', {
      value: '<ref>',
      isRequired: true,
    }),
    write: option(flag, 'Add the entry to perf-changelog.yaml.'),
    json,
  },
  async run({ changedSince, write, json }, files) {
    const sources = files.filter((file) => ['suite', 'master'].includes(kindOf(file)));
    if (sources.length === 0)
      throw new UsageError('name the suites or master configs to draft an entry for.');
    const affected = new Map<string, Affected[]>();
    for (const file of sources)
      affected.set(file, await quietly((context) => affectedIn(file, changedSince, context)));

    const blocks = draftEntries([...affected.values()].flat());
    if (blocks.length === 0) warn(`no cell has changed since ${changedSince}.`);
    for (const { file, base, sources } of write ? await findChangelogs(files, changedSince) : []) {
      const own = draftEntries(sources.flatMap((source) => affected.get(source) ?? []));
      if (own.length === 0) continue;
      const before = readChangelog(file);
      const recent = before.slice(base?.length);
      const fresh = own.filter((block) => !recent.includes(block));
      writeTextFile(file, appendEntries(before, fresh));
      warn(`added to ${file}.`);
    }
    if (json) printJson({ entries: blocks });
    else print(blocks.join('\n\n'));
    return EXIT.ok;
  },
});
