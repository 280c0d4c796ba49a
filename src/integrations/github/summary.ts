/** Sums up what a workflow run has left of a commit, for its check. */

import { compact, uniqBy } from 'es-toolkit';
import { excerpt, headlineOf as withoutLogLines } from '../../core/format/text.ts';
import type { Conclusion, FailOn } from '../../core/schema/comparison.ts';
import type { Run } from '../../core/schema/run.ts';
import { type WorkflowJob, workflowJobId } from '../../core/schema/workflow-job.ts';
import type { Failure } from '../../core/store/failures.ts';
import { conclude, verdictsOf } from '../../judge/outcome.ts';
import {
  escapeMarkdown,
  renderMarkdown,
  renderNote,
  renderVerbatim,
} from '../../report/render/markdown.ts';
import { tallyOf } from '../../report/tables/answer/tally.ts';
import { answerOf, answerSections } from '../../report/tables/answer.ts';
import type { Tone } from '../../report/tables/section.ts';
import { viewOf } from '../../report/tables/view.ts';

export interface Results {
  runs: Run[];
  failures: Failure[];
}

export interface Summary {
  conclusion: 'success' | 'failure' | 'cancelled';
  exitCode: Conclusion['exit_code'];
  /** The title is plain text. */
  title: string;
  /** This Markdown follows the title, and says what to do about it. */
  advice?: string;
  markdown: string;
}

/** Something that keeps a check from passing, whatever was measured. Both texts are plain. */
export interface Problem {
  title: string;
  message: string;
  isCancellation?: boolean;
}

/** GitHub takes 255 characters for a check's title. */
const MAX_TITLE_LENGTH = 250;

export function describeJob({ job, row }: WorkflowJob): string {
  const parts = [row?.servers && excerpt(row.servers, 80), row?.system].filter(Boolean);
  return parts.join(' on ') || (row ? `${job} ${row.index + 1}` : job);
}

/**
 * A store that lasts also holds earlier nights, which may be of the same commit. So only what this workflow
 * run has left counts, and of each job only the last attempt. A run that names no workflow run was made
 * elsewhere, and counts only if this one has left nothing.
 */
export function resultsOfWorkflowRun({ runs, failures }: Results, id: string | undefined): Results {
  if (!id) return { runs, failures: [] };
  const jobs = [
    ...runs.flatMap(({ provenance }) => provenance.workflow ?? []),
    ...failures.map(({ workflow }) => workflow),
  ].filter(({ run }) => run === id);
  if (jobs.length === 0)
    return { runs: runs.filter(({ provenance }) => !provenance.workflow), failures: [] };

  const lastAttempts = new Map(
    jobs.toSorted((a, b) => a.attempt - b.attempt).map((job) => [workflowJobId(job), job.attempt]),
  );
  const counts = (job: WorkflowJob | undefined): boolean =>
    job?.run === id && lastAttempts.get(workflowJobId(job)) === job.attempt;
  return {
    runs: runs.filter(({ provenance }) => counts(provenance.workflow)),
    failures: failures.filter(({ workflow }) => counts(workflow)),
  };
}

/** A failed gate or an error keeps the title, since it is what the author has to mend. */
export function withProblems(summary: Summary, problems: Problem[]): Summary {
  const [first] = problems;
  if (!first) return summary;
  const hasPassed = summary.conclusion === 'success';
  const notes = problems.map(
    ({ title, message }) => `❌ **${escapeMarkdown(title)}:** ${escapeMarkdown(message)}\n\n`,
  );
  return {
    conclusion: hasPassed ? 'failure' : summary.conclusion,
    exitCode: summary.exitCode || 3,
    title:
      hasPassed || summary.title === NO_RESULTS
        ? excerpt(first.title, MAX_TITLE_LENGTH)
        : summary.title,
    advice: hasPassed ? undefined : summary.advice,
    markdown: notes.join('') + summary.markdown,
  };
}

const NO_RESULTS = 'There are no results';

/** Gives the check of a workflow that an error has ended before it had any result. */
export function summariseError(message: string): Summary {
  return {
    conclusion: 'failure',
    exitCode: 3,
    title: excerpt(withoutLogLines(message), MAX_TITLE_LENGTH),
    markdown: `${renderVerbatim(message)}\n`,
  };
}

/** `status` is the result of the jobs that measured. */
export function summariseCommit(
  { runs, failures }: Results,
  { sha, status, failOn }: { sha: string; status?: string; failOn?: FailOn[] },
): Summary {
  const ofRuns = summariseRuns(runs, sha, status, failOn);
  // A job that succeeded has tolerated its errors, as one does that tries until its server is up.
  const summary = withFailures(ofRuns, status === 'success' ? [] : failures);
  if (status !== 'cancelled') return summary;
  const title = summary.title === NO_RESULTS ? 'A job was cancelled' : summary.title;
  return { ...summary, conclusion: status, title };
}

function withFailures(summary: Summary, failures: Failure[]): Summary {
  const [first] = failures;
  if (!first) return summary;
  // Every job of a matrix meets the same mistake in a suite.
  const errors = uniqBy(failures, ({ message }) => message).map(
    ({ workflow, message }) =>
      `❌ **${escapeMarkdown(describeJob(workflow))}** ended with an error:\n\n${renderVerbatim(message)}\n`,
  );
  const results = summary.title === NO_RESULTS ? [] : [summary.markdown];
  return {
    ...summariseError(first.message),
    exitCode: summary.exitCode || 3,
    markdown: [...errors, ...results].join('\n'),
  };
}

/** The newest run of each suite in each job counts, and the worst decides. */
function summariseRuns(all: Run[], sha: string, status?: string, failOn?: FailOn[]): Summary {
  const newestFirst = all.toSorted((a, b) => b.id.localeCompare(a.id));
  const own = uniqBy(
    newestFirst.filter(({ provenance }) => provenance.commit === sha),
    ({ provenance: { suite, workflow } }) =>
      JSON.stringify([suite?.file, suite?.profiles, workflow?.row && workflowJobId(workflow)]),
  );
  const hasJobFailed = status === 'failure' || status === 'cancelled';
  const problem =
    (all.length === 0 && NO_RESULTS) ||
    (newestFirst[0]?.provenance.commit !== sha && 'The results are of another commit') ||
    // A job that ended before it measured leaves earlier runs as the newest.
    (hasJobFailed &&
      own.every(({ provenance }) => !provenance.workflow) &&
      own.every((run) => conclude(run).exit_code === 0) &&
      'The job did not succeed, and the newest results may be earlier ones');
  if (problem)
    return {
      exitCode: 3,
      conclusion: 'failure',
      title: problem,
      markdown: "The workflow's log says why. Mend that, and run it again.\n",
    };

  const judged = own.map((run) => ({ ...run, fail_on: failOn ?? run.fail_on }));
  const runs = [1, 3, 0].flatMap((code) =>
    judged.filter((run) => conclude(run).exit_code === code),
  );
  const { exit_code: exitCode } = conclude(runs[0] as Run);
  const conclusion = exitCode === 0 ? 'success' : 'failure';
  const summary: Summary = { exitCode, conclusion, ...wordsOf(runs) };
  if (!hasJobFailed || exitCode !== 0) return summary;
  const title = status === 'cancelled' ? 'A job was cancelled' : 'A job failed';
  const message = "The results below may be incomplete. The workflow's log says why.";
  return withProblems(summary, [{ title, message }]);
}

/** Each suite and each job keeps a report of its own, and the worst of them gives the title. */
function wordsOf(runs: Run[]): Pick<Summary, 'title' | 'advice' | 'markdown'> {
  const markdown = runs.map(renderRun).join('\n');
  if (runs.flatMap(verdictsOf).length === 0) return { title: 'No cell is affected', markdown };

  const answers = runs.map((run) => ({ run, answer: answerOf(run) }));
  const toned = (tone: Tone) => answers.find(({ answer }) => answer.tone === tone);
  const worst = runs.length === 1 ? answers[0] : (toned('bad') ?? toned('warn'));
  const whole = {
    cells: runs.flatMap(({ cells }) => cells),
    gates: runs.flatMap(({ gates = [] }) => gates),
    checks: runs.flatMap(({ checks = [] }) => checks),
  };
  const answer = worst?.answer ?? answerOf(whole);
  const { headline: tally } = tallyOf(whole, runs.flatMap(verdictsOf));
  const [opening, ...parts] = answerSections({ ...answer, tally });
  const where = worst && runs.length > 1 ? `In ${escapeMarkdown(nameOf(worst.run))}.` : [];
  return {
    title: excerpt(answer.headline, MAX_TITLE_LENGTH),
    advice: [where, opening.notes.map(renderNote)].flat().join('\n\n'),
    markdown:
      worst && runs.length === 1
        ? renderJobHeading(worst.run) + renderMarkdown([...parts, ...viewOf(worst.run)])
        : markdown,
  };
}

function nameOf({ id, provenance: { suite, workflow } }: Run): string {
  return compact([suite?.file, workflow?.row && describeJob(workflow)]).join(', ') || id;
}

function renderJobHeading({ provenance: { workflow } }: Run): string {
  return workflow?.row ? `# ${escapeMarkdown(describeJob(workflow))}\n\n` : '';
}

/** Gives the report of one run among others, which therefore does not say whether to merge. */
export function renderRun(run: Run): string {
  const sections = [...answerSections(answerOf(run, [], false)), ...viewOf(run)];
  return (
    (renderJobHeading(run) || `# ${escapeMarkdown(nameOf(run))}\n\n`) + renderMarkdown(sections)
  );
}
