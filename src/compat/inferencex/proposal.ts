/** Checks a change as a whole: its files, and whether the changelog tells of all that it affects. */

import { existsSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { groupBy } from '../../base/collections.ts';
import { UsageError } from '../../base/errors.ts';
import { git } from '../../base/git.ts';
import { type Mistake, MistakesError } from '../../base/mistakes.ts';
import { inThePast } from '../../base/past.ts';
import { readTextFile, writeTextFile } from '../../base/text-file.ts';
import { describeCell } from '../../schema/settings.ts';
import { changedSince } from '../../suite/changes.ts';
import { checkSuite, readSuite } from '../../suite/read.ts';
import {
  checkChangelog,
  covers,
  mendChangelog,
  type PlacedEntry,
  type Proposal,
} from './changelog.ts';
import { readConfigs, readRunners, type ScenarioType } from './config.ts';
import { rootOf } from './jobs.ts';
import { kindOf } from './kind.ts';
import { selectMasterJobs } from './run.ts';
import { masterFilesIn, readSite, selectJobs } from './selection.ts';

export interface CheckOptions extends Omit<Proposal, 'base'> {
  changedSince?: string;
  /** A file that holds the changelog as it was, in place of git. */
  base?: string;
  fix?: boolean;
}

/** What has changed for one server of a suite, or one key of a master config. */
export interface Affected {
  key: string;
  /** False if only its checks have. */
  hasCells: boolean;
  scenarioTypes: ScenarioType[];
  reasons: string[];
}

const CHANGELOG = 'perf-changelog.yaml';
const MAX_CHANGELOG_MIB = 16;

export function readChangelog(file: string): string {
  return existsSync(file) ? readTextFile(file, MAX_CHANGELOG_MIB) : '';
}

/** The one that is named, or else the one beside the first file, or at the root of the checkout. */
export async function findChangelog(files: string[]): Promise<string> {
  const [first = '.'] = files;
  const root = relative('.', (await git(dirname(first), ['rev-parse', '--show-toplevel'])).trim());
  const named = files.find((file) => kindOf(file) === 'changelog');
  return (
    named ??
    [dirname(first), relative('.', rootOf(first))]
      .map((folder) => join(folder, CHANGELOG))
      .find(existsSync) ??
    join(root, CHANGELOG)
  );
}

export async function affectedIn(file: string, ref: string): Promise<Affected[]> {
  if (kindOf(file) === 'master') {
    const { jobs, reasons } = await selectMasterJobs(file, { changedSince: ref });
    return [...groupBy(jobs, ({ key }) => key)].map(([key, own]) => ({
      key,
      hasCells: true,
      scenarioTypes: [
        ...new Set(own.map(({ entry }) => entry['scenario-type'] ?? 'fixed-seq-len')),
      ],
      reasons: [
        ...new Set(
          own.flatMap(({ cells }) =>
            cells.flatMap((cell) => reasonsFor(describeCell(cell), reasons)),
          ),
        ),
      ],
    }));
  }
  const { servers, reasons } = await changedSince(
    ref,
    file,
    {},
    (await readSuite(file, {})).servers,
  );
  return [...groupBy(servers, ({ family }) => family)].map(([key, rows]) => {
    const names = rows.flatMap(({ cells, checks }) => [
      ...cells.map(describeCell),
      ...checks.map(({ server, kind, name }) => `${server} ${kind} ${name}`),
    ]);
    return {
      key,
      hasCells: rows.some(({ cells }) => cells.length > 0),
      scenarioTypes: [],
      reasons: [...new Set(names.flatMap((name) => reasonsFor(name, reasons)))],
    };
  });
}

function reasonsFor(name: string, reasons: Map<string, string[]>): string[] {
  return (reasons.get(name) ?? []).map((reason) => (reason === 'new' ? `new: ${name}` : reason));
}

export async function checkFiles(
  files: string[],
  options: CheckOptions,
): Promise<{ mistakes: Mistake[]; warnings: Mistake[] }> {
  const mistakes: Mistake[] = [];
  const trying = async <Result>(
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
  const changelogs = changedSince ? [await findChangelog(files)] : ofKind('changelog');
  const given = [...ofKind('suite'), ...ofKind('master')];
  const masters =
    given.length === 0 && changelogs[0] ? masterFilesIn(dirname(changelogs[0])) : ofKind('master');

  for (const file of ofKind('suite'))
    mistakes.push(...((await trying(file, () => checkSuite(file))) ?? []));
  for (const file of ofKind('runners')) await trying(file, () => readRunners(file));
  const keys = [...((await trying(masters[0] ?? '', () => readConfigs(masters)))?.keys() ?? [])];
  const isSound = mistakes.length === 0;
  for (const file of isSound && changelogs.length > 0 ? ofKind('suite') : [])
    keys.push(...(await readSuite(file, {})).servers.map(({ family }) => family));

  const warnings: Mistake[] = [];
  for (const file of changelogs) {
    const added = await trying(file, () => checkOne(file, options, files.includes(file), mistakes));
    if (!added || !isSound) continue;
    const siblings = masterFilesIn(dirname(file));
    const known = [
      ...keys,
      ...(masters.length > 0
        ? ((await trying(file, () => readConfigs(siblings)))?.keys() ?? [])
        : []),
    ];
    for (const entry of known.length > 0 ? added : []) {
      const stray = entry['config-keys'].find(
        (pattern) => !known.some((key) => covers({ ...entry, 'config-keys': [pattern] }, key)),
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

    for (const source of [...ofKind('suite'), ...masters]) {
      for (const affected of (await trying(source, () => affectedIn(source, changedSince))) ?? [])
        checkCover(affected, added, file, { mistakes, warnings });
    }
    if (siblings.length > 0 && added.some((entry) => entry['append-only'])) {
      const before = await inThePast(file, changedSince, (old) => readSite(dirname(old)));
      await trying(file, () =>
        selectJobs(
          added,
          readSite(dirname(file)),
          () => before ?? { configs: new Map(), runners: { labels: {} } },
          {},
        ),
      );
    }
  }
  return { mistakes, warnings };
}

/** Resolves to its new entries, unless it is too wrong to tell. */
async function checkOne(
  file: string,
  options: CheckOptions,
  isNamed: boolean,
  mistakes: Mistake[],
): Promise<PlacedEntry[] | undefined> {
  const { changedSince, base: baseFile } = options;
  const base = baseFile
    ? readTextFile(baseFile, MAX_CHANGELOG_MIB)
    : changedSince && ((await inThePast(file, changedSince, readChangelog)) ?? '');
  const proposal = { ...options, base };
  if (!isNamed && !existsSync(file) && !base) return [];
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

function checkCover(
  { key, hasCells, scenarioTypes, reasons }: Affected,
  added: PlacedEntry[],
  file: string,
  found: { mistakes: Mistake[]; warnings: Mistake[] },
): void {
  const entries = added.filter(
    (entry) => covers(entry, key) && !(hasCells && (entry['evals-only'] || entry['all-evals'])),
  );
  const [first] = entries;
  if (
    !first ||
    !scenarioTypes.every((type) =>
      entries.some((entry) => entry['scenario-type']?.includes(type) ?? true),
    )
  ) {
    const message = `${key} has changed (${reasons.slice(0, 5).join('; ')}), and no new entry covers it. "tokendyno changelog" drafts one.`;
    found.mistakes.push({ file, message });
    return;
  }

  const plain = (text: string): string => text.toLowerCase().replace(/[^a-z\d]/g, '');
  const said = plain(entries.flatMap(({ description }) => description).join(' '));
  for (const reason of reasons.filter((one) => !one.startsWith('new: '))) {
    const [setting = ''] = reason.split(':');
    if (said.includes(plain(setting.split(/[/ ]/).at(-1) ?? ''))) continue;
    found.warnings.push({
      file,
      line: first.line,
      column: 1,
      message: `warning: the entry for ${key} does not mention ${reason}`,
    });
  }
}

/** An entry for each set of keys that changed alike. Without a pull request, its link is a placeholder. */
export function draftEntries(affected: Affected[], link = 'XXX'): string[] {
  const groups = groupBy(affected, ({ reasons, hasCells }) => JSON.stringify([reasons, hasCells]));
  return [...groups.values()].map((same) =>
    [
      '- config-keys:',
      ...same.map(({ key }) => `    - ${/^[a-z][\w.-]*$/i.test(key) ? key : JSON.stringify(key)}`),
      ...(same[0].hasCells ? [] : ['  evals-only: true']),
      '  description:',
      ...same[0].reasons.map((reason) => `    - ${JSON.stringify(reason)}`),
      `  pr-link: ${link}`,
    ].join('\n'),
  );
}
