/** Checks a change's files, and whether its changelog entries cover all that it affects. */

import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { uniqBy } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { resolveCommit } from '../../core/base/git.ts';
import { describeMistake, type Mistake, MistakesError } from '../../core/base/mistakes.ts';
import { inThePast } from '../../core/base/past.ts';
import { readTextFile, writeTextFile } from '../../core/base/text-file.ts';
import { matchesKey } from '../../run/changelog/entries.ts';
import { MAX_CHANGELOG_MIB, readChangelog } from '../../run/changelog/find.ts';
import type { RunContext } from '../../run/context.ts';
import { checkSuite, readSuite } from '../../run/suite/read.ts';
import { checkWatched, missingLaunchers } from '../inferencex/check.ts';
import { readConfigs, readRunners } from '../inferencex/config.ts';
import { masterFilesIn, readCheckout, selectJobs } from '../inferencex/selection.ts';
import { checkCover } from './cover.ts';
import { type Affected, affectedIn } from './draft.ts';
import { type FoundChangelog, findChangelogs } from './find-changelog.ts';
import { idleEntriesAmong } from './idle-entries.ts';
import { kindOf } from './kind.ts';
import { checkChangelog, mendChangelog, type PlacedEntry, type Proposal } from './rules.ts';

export interface CheckOptions extends Omit<Proposal, 'base'> {
  changedSince?: string;
  /** This file holds the changelog as it was before the change, so that git is not needed. */
  base?: string;
  fix?: boolean;
}

export async function checkFiles(
  files: string[],
  options: CheckOptions,
  context: RunContext,
): Promise<{ mistakes: Mistake[]; warnings: Mistake[] }> {
  const mistakes: Mistake[] = [];
  const reportingIn = async <Result>(
    file: string,
    work: () => Result | Promise<Result>,
  ): Promise<Result | undefined> => {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      mistakes.push(
        ...(error instanceof MistakesError ? error.mistakes : [{ file, message: error.message }]),
      );
      return undefined;
    }
  };
  const ofKind = (kind: string): string[] => files.filter((file) => kindOf(file) === kind);
  const { changedSince } = options;
  const changelogs: FoundChangelog[] = changedSince
    ? await findChangelogs(files, changedSince)
    : ofKind('changelog').map((file) => ({ file, sources: [] }));
  const given = [...ofKind('suite'), ...ofKind('master')];
  const masters =
    given.length === 0 && changelogs[0]
      ? masterFilesIn(dirname(changelogs[0].file))
      : ofKind('master');

  for (const file of ofKind('suite'))
    mistakes.push(...((await reportingIn(file, () => checkSuite(file))) ?? []));
  for (const file of ofKind('runners')) await reportingIn(file, () => readRunners(file));
  const keys = [
    ...((await reportingIn(masters[0] ?? '', () => readConfigs(masters)))?.keys() ?? []),
  ];
  const isSound = mistakes.length === 0;
  for (const file of isSound && changelogs.length > 0 ? ofKind('suite') : [])
    keys.push(...(await readSuite(file, {})).servers.map(({ family }) => family));

  const warnings: Mistake[] = [];
  for (const file of isSound ? ofKind('master') : []) {
    await reportingIn(file, () => checkWatched(file));
    warnings.push(...((await reportingIn(file, () => missingLaunchers(file))) ?? []));
  }
  for (const changelog of changelogs) {
    const { file, sources } = changelog;
    const added = await reportingIn(file, () =>
      checkChangelogFile(changelog, options, files.includes(file), mistakes),
    );
    if (!added || !isSound) continue;
    const siblings = masterFilesIn(dirname(file));
    const known = [
      ...keys,
      ...(masters.length > 0
        ? ((await reportingIn(file, () => readConfigs(siblings)))?.keys() ?? [])
        : []),
    ];
    for (const entry of known.length > 0 ? added : []) {
      const stray = entry['config-keys'].find(
        (pattern) => !known.some((key) => matchesKey(pattern, key)),
      );
      if (stray)
        mistakes.push({
          file,
          line: entry.line,
          column: 1,
          message: `"${stray}" matches no server or config key in the files that were checked.`,
        });
    }
    if (!changedSince) continue;

    const checked = given.length > 0 ? sources : masters;
    const changed: Affected[] = [];
    for (const source of checked) {
      const all = await reportingIn(source, () => affectedIn(source, changedSince, context));
      for (const affected of all ?? []) {
        changed.push(affected);
        const found = checkCover(affected, added, file);
        mistakes.push(...found.mistakes);
        warnings.push(...found.warnings);
      }
    }
    warnings.push(...(await idleEntriesAmong(added, file, checked, changed)));
    if (siblings.length > 0 && added.some((entry) => entry['append-only'])) {
      const before = await inThePast(file, changedSince, (old) => readCheckout(dirname(old)));
      await reportingIn(file, () =>
        selectJobs(
          added,
          readCheckout(dirname(file)),
          () => before ?? { configs: new Map(), runners: { labels: {} } },
          {},
        ),
      );
    }
  }
  // Several master configs may share one file of launch code.
  return {
    mistakes: uniqBy(mistakes, describeMistake),
    warnings: uniqBy(warnings, describeMistake),
  };
}

/** Resolves to the changelog's new entries, unless there is no changelog or it is too wrong to tell. */
async function checkChangelogFile(
  { file, base: baseInGit }: FoundChangelog,
  options: CheckOptions,
  isNamed: boolean,
  mistakes: Mistake[],
): Promise<PlacedEntry[] | undefined> {
  const { changedSince, base: baseFile } = options;
  const base = baseFile
    ? readTextFile(baseFile, MAX_CHANGELOG_MIB)
    : changedSince && (baseInGit ?? '');
  const proposal = { ...options, base };
  // A repository that keeps no changelog, and kept none before the change, is not asked for one.
  if (!isNamed && !existsSync(file) && !base && baseInGit === undefined) return undefined;
  if (!existsSync(file) && baseInGit !== undefined)
    throw new UsageError(
      `the changelog was deleted, so no entry can cover this change. Bring it back: git checkout ${await resolveCommit(dirname(file), String(changedSince))} -- ${file}`,
    );
  if (options.fix) {
    if (base === undefined)
      throw new UsageError(
        '--fix needs to know what is new. Add --changed-since REF or --base FILE.',
      );
    writeTextFile(file, mendChangelog(readChangelog(file), file, proposal));
  }
  const checked = checkChangelog(readTextFile(file, MAX_CHANGELOG_MIB), file, proposal);
  mistakes.push(...checked.mistakes);
  return checked.mistakes.length > 0 && checked.added.length === 0 ? undefined : checked.added;
}
