import { describeInterval, formatShare } from '../../core/format/estimates.ts';
import { formatCount } from '../../core/format/numbers.ts';
import type { ParityResult, ToolRateName } from '../../core/schema/checks.ts';
import { OUTCOME_TONES } from './outcome.ts';
import { type Note, numbers, type Section, section, words } from './section.ts';

const MEANINGS: Record<ToolRateName, string> = {
  called: 'made an expected call',
  refrained: 'made no other call',
  parsed: 'could be parsed',
  fitted: 'fitted its schema',
  streamed: 'same streamed as whole',
  leaked: 'had markup in its content',
};

export function toolCallSection(name: string, results: ParityResult[]): Section {
  return section(results[0]?.reference ? `Tool calls: ${name}` : 'Tool calls', {
    columns: [
      words('Server'),
      words('Rate'),
      words('The reply', 1),
      numbers('Cases', '', 2),
      numbers('Share'),
      numbers('Interval'),
      numbers('Reference', '', 3),
      numbers('Limit'),
      words('Outcome'),
    ],
    rows: results.flatMap(({ server, tool_calls }) =>
      (tool_calls?.rates ?? []).map((rate) => ({
        values: [
          server,
          rate.name,
          MEANINGS[rate.name],
          formatCount(rate.samples),
          formatShare(rate.value),
          describeInterval(rate, formatShare),
          rate.reference === undefined ? '-' : formatShare(rate.reference),
          formatShare(rate.limit),
          rate.outcome,
        ],
        tone: OUTCOME_TONES[rate.outcome],
      })),
    ),
    notes: results.flatMap(({ server, tool_calls }) =>
      (tool_calls?.examples ?? []).map(
        ({ case: at, problem, text }): Note => ({
          tone: 'bad',
          label: 'missed',
          heading: `${server}, case ${at + 1}`,
          message: text ? `${problem}\n${text}` : problem,
        }),
      ),
    ),
  });
}
