/** Holds the new entries of a changelog to what has changed. */

import type { Mistake } from '../../core/base/mistakes.ts';
import { describeReason } from '../../core/format/reasons.ts';
import { distinctReasons } from '../../core/schema/reasons.ts';
import { asksFor, covers } from '../../run/changelog/entries.ts';
import { mentionedIn } from '../../run/changelog/mentions.ts';
import { unnamedIn } from '../../run/changelog/shared-code.ts';
import { type Affected, describeAffected } from './draft.ts';
import type { PlacedEntry } from './rules.ts';

const MAX_REASONS_NAMED = 5;
const DRAFT = '"tokendyno changelog" drafts one.';

export function checkCover(
  affected: Affected,
  added: PlacedEntry[],
  file: string,
): { mistakes: Mistake[]; warnings: Mistake[] } {
  const { key, sharedBy, hasCells, scenarioTypes } = affected;
  const reasons = distinctReasons(affected.reasons.map(({ reason }) => reason));
  const entries = sharedBy
    ? added
    : added.filter((entry) => covers(entry, { key, kind: hasCells ? 'cell' : 'check' }));
  const isCovered =
    entries.length > 0 &&
    scenarioTypes.every((scenario) =>
      entries.some((entry) => covers(entry, { key, kind: 'cell', scenario })),
    );
  const what = describeAffected(affected).slice(0, MAX_REASONS_NAMED).join('; ');
  const messages = sharedBy
    ? uncoveredSharedCode(affected, added)
    : isCovered
      ? []
      : [`${key} has changed (${what}), and no new entry covers it. ${DRAFT}`];
  if (messages.length > 0)
    return { mistakes: messages.map((message) => ({ file, message })), warnings: [] };

  const isMentioned = mentionedIn(entries);
  const warnings = reasons
    .filter((reason) => 'name' in reason && !isMentioned(reason.name))
    .map((reason) => ({
      file,
      line: entries[0]?.line,
      column: 1,
      message: `warning: the entry for ${sharedBy ? 'shared launch code' : key} does not mention ${describeReason(reason)}`,
    }));
  return { mistakes: [], warnings };
}

function uncoveredSharedCode(
  { files = [], sharedBy = [], selectsWork = () => true }: Affected,
  added: PlacedEntry[],
): string[] {
  const isMeasured = (key: string): boolean =>
    added.some((entry) => !entry['scenario-type'] && asksFor(entry, { key, kind: 'cell' }));
  if (sharedBy.every(isMeasured)) return [];
  return unnamedIn(added.filter(selectsWork), files).map(({ name, status }) => {
    const idle = added.find((entry) => mentionedIn([entry])(name));
    const advice = idle
      ? `The entry in line ${idle.line} names it, but measures nothing again. Name it in one that selects cells or evals, and is not append-only.`
      : `It is shared launch code, so name it in an entry for the keys that it affects. ${DRAFT}`;
    return `${name} was ${status}, and no new entry covers it. ${advice} If it launches nothing, leave it out with "watch" in the master config.`;
  });
}
