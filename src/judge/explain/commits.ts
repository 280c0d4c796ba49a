/** Finds the commits that lie between two sides. */

import { Memo } from '../../core/base/collections.ts';
import { git } from '../../core/base/git.ts';
import type { KnownSecrets } from '../../core/base/known-secrets.ts';
import { excerpt } from '../../core/format/text.ts';
import type { Checkout, CommitRange, Unknown } from '../../core/schema/explanation.ts';
import type { Cell, Run } from '../../core/schema/run.ts';
import { lacking } from './unknown.ts';

export interface ExplainContext {
  /** Git is asked about the commits here. */
  folder: string;
  secrets: KnownSecrets;
}

interface Side {
  run: Run;
  cell: Pick<Cell, 'revision'>;
}

const MAX_SUBJECTS = 8;
const MAX_SUBJECT_LENGTH = 100;

/** Most failed cells of a run have the same two commits, so git is asked about each pair once. */
const ANSWERS = new WeakMap<ExplainContext, Memo<Promise<[string, string] | undefined>>>();

function checkoutOf({ run: { provenance }, cell }: Side): Checkout | undefined {
  const commit = cell.revision?.commit ?? provenance.commit;
  // A stored run may come from anywhere, and its commit becomes an argument of git.
  if (!commit || !/^[\da-f]+$/.test(commit)) return undefined;
  return { commit, dirty: (!cell.revision && provenance.dirty) || undefined };
}

export async function commitsBetween(
  before: Side,
  after: Side,
  context: ExplainContext,
): Promise<{ commits?: CommitRange; unknown: Unknown[] }> {
  const { folder, secrets } = context;
  const isOneCheckout =
    before.run.id === after.run.id && before.cell.revision?.commit === after.cell.revision?.commit;
  if (isOneCheckout) return { unknown: [] };
  const [baseline, candidate] = [checkoutOf(before), checkoutOf(after)];
  if (!baseline || !candidate) return { unknown: lacking('commits', baseline, candidate) };

  const commits: CommitRange = { baseline, candidate, newest: [] };
  if (baseline.commit === candidate.commit)
    return { commits: { ...commits, ahead: 0, behind: 0 }, unknown: [] };
  const both = `${baseline.commit}...${candidate.commit}`;
  const known = ANSWERS.get(context) ?? new Memo();
  ANSWERS.set(context, known);
  const answers = await known.get(both, () =>
    Promise.all([
      git(folder, ['rev-list', '--left-right', '--count', both, '--']),
      git(folder, ['rev-list', '--right-only', `-${MAX_SUBJECTS}`, '--format=oneline', both, '--']),
    ]).catch(() => undefined),
  );
  if (!answers) return { commits, unknown: [] };

  const [behind, ahead] = answers[0].trim().split(/\s+/).map(Number);
  const newest = [...answers[1].matchAll(/^(\w+) (.*)$/gm)].map(
    ([, commit = '', subject = '']) => ({
      commit,
      subject: excerpt(secrets.hideInSettings(subject), MAX_SUBJECT_LENGTH),
    }),
  );
  return { commits: { ...commits, ahead, behind, newest }, unknown: [] };
}
