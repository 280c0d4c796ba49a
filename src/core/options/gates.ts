/** The gates that `compare` and suites share, and the options of `compare` and `history`. */

import { mapValues } from 'es-toolkit';
import * as z from 'zod';
import { UsageError } from '../base/errors.ts';
import { parseDuration, parseNumber, parsePercent } from '../base/units.ts';
import { checkAddress, infoOf } from '../schema/metrics.ts';
import { respelt, withUnit } from './metric-names.ts';
import { type Given, group, option } from './option.ts';
import { count, flag, pairs, parsed, percent, several, text } from './values.ts';

const writtenAddress = z.string().superRefine((address, context) => {
  const message = checkAddress(withUnit(address));
  if (message) context.addIssue({ code: 'custom', message });
});

export const metricAddress = writtenAddress.transform(withUnit);

const shares = pairs(
  z.record(writtenAddress, percent).transform(respelt<number>(withUnit)),
  'output_tokens_per_s=5%',
);

/** A metric's name holds its unit, so a limit may be a bare number. */
function parseLevel(address: string, level: string): number {
  const { unit } = infoOf(address);
  if (unit === 'ms' && /[a-z]$/i.test(level)) return parseDuration(level);
  if (unit === '%' && level.endsWith('%')) return 100 * parsePercent(level);
  return parseNumber(level, 0, 1e15);
}

const levels = z
  .record(writtenAddress, parsed(String))
  .transform(respelt<string>(withUnit))
  .transform((written, context) =>
    mapValues(written, (level, address) => {
      try {
        return parseLevel(address, level);
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        context.addIssue({ code: 'custom', path: [address], message: error.message });
        return 0;
      }
    }),
  );

const tokenCount = count(1, Number.MAX_SAFE_INTEGER);
const totals = z.strictObject({ input: tokenCount, output: tokenCount }).partial();

export const RELATIVE_GATES = group('Gates', ['compare', 'gates'], {
  maxRegression: option(
    shares,
    'Fail if surely worse, and by more than this, like output_tokens_per_s=5%.',
  ),
  threshold: option(shares, 'Fail if worse by more than this, whatever the noise.'),
  minImprovement: option(shares, 'Fail unless better by this much.'),
  maxImprovement: option(shares, 'Fail if surely better by more than this, which is implausible.'),
});

export const ABSOLUTE_GATES = group('Gates', ['bench', 'compare', 'gates'], {
  max: option(pairs(levels, 'ttft_ms.p99=500ms'), 'An upper limit, like ttft_ms.p99=500ms.'),
  min: option(levels, 'A lower limit, like output_tokens_per_s=100.'),
  allCompleted: option(flag, 'Fail unless every request succeeded.'),
  tokenTolerance: option(
    percent,
    'Fail if token totals are further than this from those expected.',
  ),
  expectedTokens: option(pairs(totals, 'input=500000'), 'Those totals, like input=500000.', {
    otherwise: 'as planned, or as in the baseline',
  }),
});

export const GATES = { ...RELATIVE_GATES, ...ABSOLUTE_GATES };

export type Gates = Given<typeof GATES>;

const paths = several(text, '<paths...>');

export const SIDES = group('Sides', ['compare'], {
  baseline: option(
    paths,
    "Runs, their ids, other tools' files, commit:REF, published or history.",
    { isRequired: true },
  ),
  candidate: option(paths, 'The same, but for history.', {
    otherwise: 'the baseline, with a candidate server',
  }),
  baselineServer: option(text, 'Only this server of the baseline.', { value: '<name>' }),
  candidateServer: option(text, 'Only this server of the candidate.', { value: '<name>' }),
});

/** Whether a baseline is `history`, `history:N` or `history:DATE`. */
export function isHistory(baseline: string): boolean {
  return /^history(:|$)/.test(baseline);
}
