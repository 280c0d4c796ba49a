import type { PlainReason, Reason } from '../schema/reasons.ts';
import { formatCount } from './numbers.ts';
import { excerpt } from './text.ts';

const PLAIN: Record<PlainReason, string> = {
  new: 'new',
  reworded: 'command: reworded, or measured in a new way',
  redefined: 'its settings or scripts have changed',
  'judged-anew': 'its gates, SLO or audit limits have changed',
  counterpart: 'gated with a changed cell',
  'server-changed': 'its server has changed',
  variables: "the caller's variables: changed",
  'blanked-setting': 'a setting whose name looks secret: changed',
  'unknown-files': 'tracked files: not known to be the same',
  'new-version': 'its version, image or model is new',
  'known-to-job': 'only its job can tell whether its version or variables are new',
  unversioned: 'without a version command or a pulled image, a new engine would go unseen',
};

/** Words a reason for a report. A changed setting is shown with its old and its new value. */
export function describeReason(reason: Reason): string {
  if (reason.kind === 'file') return `${reason.name}: ${reason.status}`;
  if (reason.kind === 'more-files') return `other files: ${formatCount(reason.count)} changed`;
  if (reason.kind === 'changelog')
    return `new changelog entry: ${excerpt(reason.description, MAX_VALUE_LENGTH)}`;
  if (reason.kind !== 'setting') return PLAIN[reason.kind];
  const { name, from = 'unset', to = 'unset' } = reason;
  return `${name}: ${excerptsAtDifference(from, to).join(' → ')}`;
}

const MAX_VALUE_LENGTH = 120;
const SHARED_LEAD_LENGTH = 30;

/** Long values are cut around their first difference, or both could be cut to the same text. */
function excerptsAtDifference(...values: string[]): string[] {
  const [from = '', to = ''] = values.map((value) => excerpt(value, Number.POSITIVE_INFINITY));
  let shared = 0;
  while (shared < from.length && from[shared] === to[shared]) shared++;
  const isLong = Math.max(from.length, to.length) > MAX_VALUE_LENGTH;
  const start = isLong ? Math.max(0, shared - SHARED_LEAD_LENGTH) : 0;
  return [from, to].map((value) =>
    excerpt(start > 0 ? `…${value.slice(start)}` : value, MAX_VALUE_LENGTH),
  );
}
