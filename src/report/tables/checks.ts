import type { AcceptanceResult, CheckResult, EvalResult } from '../../core/schema/checks.ts';
import { checkExplanationSections } from './explanation.ts';
import { notesOn, OUTCOME_TONES } from './outcome.ts';
import { paritySections } from './parity.ts';
import { type Note, numbers, type Section, section, words } from './section.ts';

export function checkSections(checks: CheckResult[]): Section[] {
  const tables = [
    ...paritySections(checks.filter((check) => check.kind === 'parity')),
    evalSection(checks.filter((check) => check.kind === 'eval')),
    acceptanceSection(checks.filter((check) => check.kind === 'acceptance')),
  ].filter(({ rows }) => rows.length > 0);
  return [...tables, ...checkExplanationSections(checks)];
}

function evalSection(results: EvalResult[]): Section {
  return section('Evals', {
    columns: [
      words('Server'),
      words('Eval'),
      words('Task'),
      words('Metric'),
      numbers('Score'),
      numbers('Std. error'),
      numbers('Samples', '', 1),
      numbers('Minimum'),
      words('For', 2),
      words('Outcome'),
    ],
    rows: results.flatMap(({ server, name, scores, outcome }) => {
      if (scores.length === 0)
        return {
          values: [server, name, ...Array(7).fill('-'), outcome],
          tone: OUTCOME_TONES[outcome],
        };
      return scores.map((score) => ({
        values: [
          server,
          name,
          score.task,
          score.metric,
          score.value?.toFixed(3) ?? '-',
          score.stderr?.toFixed(3) ?? '-',
          String(score.samples ?? '-'),
          String(score.minimum),
          score.minimum_for,
          score.outcome,
        ],
        tone: OUTCOME_TONES[score.outcome],
      }));
    }),
    notes: results.flatMap((result): Note[] => {
      const { server, name, scores, outcome, message } = result;
      const heading = `${server}, ${name}`;
      // A launcher's eval may be a check without scores, and then only its message says what passed.
      return outcome === 'passed' && scores.length === 0
        ? [{ tone: 'quiet', label: outcome, heading, message }]
        : notesOn(result, heading);
    }),
  });
}

function acceptanceSection(results: AcceptanceResult[]): Section {
  return section('Acceptance length', {
    columns: [words('Server'), numbers('Measured'), numbers('Golden'), words('Outcome')],
    rows: results.map(({ server, measured, golden, outcome }) => ({
      values: [server, measured?.toFixed(2) ?? '-', golden.toFixed(2), outcome],
      tone: OUTCOME_TONES[outcome],
    })),
    notes: results.flatMap((result) => notesOn(result, result.server)),
  });
}
