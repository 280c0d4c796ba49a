/** Checks and mends `perf-changelog.yaml`. */

import { isDeepStrictEqual } from 'node:util';
import { UsageError } from '../../core/base/errors.ts';
import type { Mistake } from '../../core/base/mistakes.ts';
import { validate } from '../../core/options/validate.ts';
import {
  type ChangelogEntry,
  ENTRIES,
  namingItsField,
  parseEntries,
} from '../../run/changelog/entries.ts';
import { parseYaml } from '../../run/suite/yaml-file.ts';

export type PlacedEntry = ChangelogEntry & { line: number };

export interface Proposal {
  /** The changelog before the change. Without it, only the rules for a whole file apply. */
  base?: string;
  pr?: number;
  /** It is written as OWNER/NAME. */
  repository?: string;
  /** The change has been merged, so a placeholder for its link is a mistake. */
  isMerged?: boolean;
}

const START = '- config-keys:';
const LINK = /^https:\/\/github\.com\/([\w.-]+\/[\w.-]+)\/pull\/(\d+|XXX)$/;
const CONFLICT = /^(<{7}|={7}|>{7}|\|{7})( |$)/;

export function checkChangelog(
  text: string,
  file: string,
  proposal: Proposal,
): { added: PlacedEntry[]; mistakes: Mistake[] } {
  const lines = text.split('\n');
  const mistakes: Mistake[] = [];
  const report = (line: number, message: string): void =>
    void mistakes.push({ file, line, column: 1, message });

  for (const [pattern, what] of [
    [/\r/, 'a carriage return'],
    [/\t/, 'a tab'],
    [/\0/, 'a NUL'],
    [CONFLICT, 'a merge conflict'],
  ] as const) {
    const at = lines.findIndex((line) => pattern.test(line));
    if (at >= 0) report(at + 1, `the line holds ${what}. check --fix mends that.`);
  }
  if (mistakes.length > 0) return { added: [], mistakes };
  if (!/[^\n]\n$/.test(text) && text !== proposal.base)
    report(lines.length, 'the file must end with exactly one newline. check --fix mends that.');

  const yaml = parseYaml(text, file, { version: '1.1' });
  const { value: entries = [], problems = [] } = validate(ENTRIES, yaml.data ?? []);
  mistakes.push(
    ...yaml.mistakes,
    ...problems.map((problem) => yaml.locate(namingItsField(problem))),
  );
  const placed = entries.map((one, index) => ({
    ...one,
    line: yaml.locate({ path: [index], message: '' }).line ?? 1,
  }));
  for (const one of placed) {
    if (!lines[one.line - 1]?.startsWith(START))
      report(one.line, `an entry must start with "${START}" in the first column.`);
    const isNarrowed = one['evals-only'] || one['all-evals'] || one['eval-min-prefill-ep'];
    if (isNarrowed && (one['append-only'] || one['no-evals']))
      report(
        one.line,
        'append-only and no-evals go with none of evals-only, all-evals and eval-min-prefill-ep.',
      );
  }
  if (proposal.base === undefined) return { added: [], mistakes };

  const before = proposal.base
    .split('\n')
    .slice(0, proposal.base.endsWith('\n') || !proposal.base ? -1 : undefined);
  const added = placed.filter(({ line }) => line > before.length);
  const edited = before.flatMap((line, at) => (line === lines[at] ? [] : at));
  const isLinkMended = (at: number): boolean =>
    [before[at], lines[at]].every((line) => /^\s*pr-link:/.test(line ?? '')) &&
    /\/pull\/\d+["']?$/.test(lines[at] ?? '');
  const wrong = edited.find((at) => added.length > 0 || !isLinkMended(at));
  if (wrong !== undefined) {
    report(
      wrong + 1,
      'the changelog only grows: earlier lines stay as they are, unless a change does nothing but mend links.',
    );
    return { added: [], mistakes };
  }

  const stray = lines
    .slice(before.length, (added[0]?.line ?? lines.length + 1) - 1)
    .findIndex((line) => line.trim() && !line.startsWith('#'));
  if (stray >= 0 && problems.length === 0)
    report(before.length + stray + 1, 'this line adds to an earlier entry. Start a new one.');
  for (const { line, 'pr-link': link } of added) {
    const isSpaced =
      line === 1 ||
      (lines[line - 2] === '' && (line - 2 <= before.length || lines[line - 3]?.trim() !== ''));
    if (!isSpaced)
      report(
        Math.max(line - 1, 1),
        'exactly one empty line, without spaces, must come before a new entry. check --fix mends that.',
      );
    const problem = checkLink(link, proposal);
    const linkOffset = lines.slice(line - 1).findIndex((own) => /^\s*pr-link:/.test(own));
    if (problem) report(line + Math.max(0, linkOffset), problem);
  }
  if (new Set(added.map((one) => one['append-only'])).size > 1)
    report(added[0]?.line ?? 1, 'if one new entry is append-only, all must be.');
  return { added, mistakes };
}

/**
 * Finds the new entries as InferenceX does: a new entry may stand anywhere, and no earlier one may
 * be edited or removed.
 */
export function entriesAdded(text: string, base: string, file: string): ChangelogEntry[] {
  const [before = [], after = []] = [base, text].map((side) => parseEntries(side, file));
  let kept = 0;
  const added = after.filter((one) => !(isDeepStrictEqual(one, before[kept]) && ++kept));
  const lost = before[kept];
  if (lost)
    throw new UsageError(`${file}: the entry for ${lost['pr-link']} was edited or removed.`);
  return added;
}

function checkLink(link: string, { pr, repository, isMerged }: Proposal): string | undefined {
  const [isLink, own, number] = LINK.exec(link) ?? [];
  if (link !== 'XXX' && !isLink)
    return 'write https://github.com/OWNER/REPO/pull/N, or XXX until there is a pull request.';
  if (own && repository && own.toLowerCase() !== repository.toLowerCase())
    return `the link is not to ${repository}.`;
  if (link.endsWith('XXX'))
    return isMerged
      ? 'the placeholder was never replaced. check --fix --pr N does that.'
      : undefined;
  return pr === undefined || Number(number) === pr
    ? undefined
    : `the link is to pull request ${number}, and this is ${pr}.`;
}

export function appendEntries(text: string, blocks: string[]): string {
  const separator = text === '' || text.endsWith('\n\n') ? '' : text.endsWith('\n') ? '\n' : '\n\n';
  return blocks.length > 0 ? `${text}${separator}${blocks.join('\n\n')}\n` : text;
}

interface Block {
  block: string;
  /** All fields of the entry except its link. */
  data: unknown;
  link: unknown;
}

/**
 * Returns the base unchanged, followed by the entries that it lacks, from both sides of any merge
 * conflict.
 */
export function mendChangelog(
  text: string,
  file: string,
  { base = '', pr, repository }: Proposal,
): string {
  const blocksOf = (source: string): Block[] =>
    source.split(/^(?=- )/m).flatMap((written) => {
      const block = written
        .replace(/^[ \t]+/gm, (indent) => indent.replaceAll('\t', '  '))
        .replace(/[ \t]+$/gm, '')
        .replaceAll('\t', ' ')
        .trimEnd();
      const { 'pr-link': link, ...data } = Object(Object(parseYaml(block, file).data)[0]);
      return block.startsWith('- ') ? { block, data, link } : [];
    });
  const plain = text.replace(/\r\n?/g, '\n').replaceAll('\0', '');
  const conflict = /^<{7}.*\n([\s\S]*?)(?:^\|{7}.*\n[\s\S]*?)?^={7}\n([\s\S]*?)^>{7}.*\n?/gm;
  const sides = [...new Set(['$1', '$2'].map((side) => plain.replace(conflict, side)))];

  const known = blocksOf(base);
  const blocks: string[] = [];
  for (const side of sides.map(blocksOf)) {
    // Two changes may have identical entries, so each known entry is matched only once.
    const unmatched = [...known];
    const takes = (isSame: (other: Block) => boolean): boolean => {
      const at = unmatched.findIndex(isSame);
      return at >= 0 && unmatched.splice(at, 1).length > 0;
    };
    const added = side
      .filter(
        (one) => !takes(({ data, link }) => link === one.link && isDeepStrictEqual(data, one.data)),
      )
      .filter((one) => !takes(({ data }) => isDeepStrictEqual(data, one.data)));
    const edited = added.find((one) =>
      takes(({ link }) => link === one.link && /\d$/.test(String(link))),
    );
    if (edited)
      throw new UsageError(
        `the entry for ${edited.link} was edited. Undo that by hand, since a fix would lose it.`,
      );
    known.push(...added);
    blocks.push(...added.map(({ block }) => block));
  }
  if (blocks.length === 0 && sides.length > 1)
    throw new UsageError(
      'both sides of the conflict are in the base already, so no entry is left.',
    );
  if (blocks.length === 0) return text.trimEnd() === base.trimEnd() ? base : text;

  const home =
    repository ??
    LINK.exec(String(known.findLast(({ link }) => LINK.test(String(link)))?.link))?.[1];
  const linked = (block: string): string =>
    pr && home
      ? block.replace(
          /^(\s*pr-link:\s*)["']?\S*XXX["']?$/m,
          `$1https://github.com/${home}/pull/${pr}`,
        )
      : block;
  return appendEntries(base, blocks.map(linked));
}
