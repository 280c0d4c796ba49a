/** The audit rule for prompts whose length is only estimated, which `inputDrift` cannot judge. */

import { formatCount } from '../../core/format/numbers.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import { ENGINES } from '../engines/engines.ts';
import { type AuditContext, type AuditRule, outOf } from './rule.ts';

/** A template may trim or merge a little of the text. */
const SLACK = { tokens: 32, share: 0.1 };

/** A server that cuts prompts gives its longest ones the same count, though their sizes differ. */
const CEILING = { prompts: 3, spread: 1.1, tokens: 500 };

interface Prompt {
  size: number;
  counted: number;
}

/** Whether the server counted more tokens too few than its template can explain. */
export function isCut(expected: number, counted: number): boolean {
  return expected - counted > Math.max(SLACK.tokens, SLACK.share * expected);
}

/** Names the engine's own setting for a longer context, where its row has one. */
export function longerContext({ dialect = 'generic' }: AuditContext['engine']): string {
  return ENGINES[dialect].flags?.longerContext ?? 'a longer context';
}

export function cutPrompts({ settings: { audit }, engine }: AuditContext): AuditRule {
  let cut = 0;
  let missing = 0;
  let example = '';
  let longest: Prompt[] = [];
  return {
    observe(record) {
      const { least_input: least } = record.planned;
      const { input: counted, source } = record.tokens;
      if (record.status !== 'ok' || source !== 'usage' || least === undefined) return;

      const size = sizeOf(record);
      if (record.turn === 0 && longest.every((prompt) => prompt.size !== size)) {
        longest = [...longest, { size, counted }]
          .sort((a, b) => b.size - a.size)
          .slice(0, CEILING.prompts);
      }
      if (!isCut(least, counted)) return;
      cut++;
      missing += least - counted;
      example ||= `${formatCount(counted)} for at least ${formatCount(least)}`;
    },
    conclude({ requests: { ok }, tokens }) {
      const observed =
        missing > audit.input_drift * tokens.input
          ? `In ${outOf(cut, ok)} requests, the server counted fewer input tokens than the prompt should hold (the first: ${example})`
          : hasCeiling(longest) &&
            `The server counted ${formatCount(longest[0]?.counted ?? 0)} input tokens for each of the longest prompts, though their lengths differ`;
      if (!observed) return undefined;
      return {
        code: 'short-input',
        severity: 'suspect',
        message: `${observed}, so it did less work than was asked. It may be cutting prompts to fit its context: start it with ${longerContext(engine)}, or leave long rows out with drop-over. In a conversation, the history also lacks any reasoning that was never streamed.`,
      };
    },
  };
}

/** Words measure a prompt better than characters do, unless its script has no spaces. */
function sizeOf({ planned: { input, least_input = 0 } }: RequestRecord): number {
  return least_input > input / 4 ? least_input : input;
}

function hasCeiling(longest: Prompt[]): boolean {
  const [first] = longest;
  const last = longest[CEILING.prompts - 1];
  if (!first || !last || first.counted < CEILING.tokens) return false;
  return (
    first.size > CEILING.spread * last.size &&
    longest.every(({ counted }) => counted === first.counted)
  );
}
