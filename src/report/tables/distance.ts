import { describeInterval, formatKl, formatShare } from '../../core/format/estimates.ts';
import { formatCount } from '../../core/format/numbers.ts';
import type { ParityResult } from '../../core/schema/checks.ts';
import { OUTCOME_TONES } from './outcome.ts';
import { numbers, type Section, section, words } from './section.ts';

export function distanceSection(name: string, results: ParityResult[]): Section {
  return section(`Distance from ${name}`, {
    columns: [
      words('Server'),
      numbers('Tokens', '', 1),
      numbers('KL', 'nats'),
      numbers('Interval'),
      numbers('Same top'),
      numbers('Interval', '', 2),
      words('Outcome'),
    ],
    rows: results.flatMap(({ server, distance, outcome }) => {
      if (!distance) return [];
      const { kl_divergence: kl, top_token_agreement: agreement } = distance;
      return {
        values: [
          server,
          formatCount(kl.samples),
          formatKl(kl.value),
          describeInterval(kl, formatKl),
          formatShare(agreement.value),
          describeInterval(agreement, formatShare),
          outcome,
        ],
        tone: OUTCOME_TONES[outcome],
      };
    }),
  });
}
