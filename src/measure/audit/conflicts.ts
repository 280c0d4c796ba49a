/** Audit rules about replies whose witnesses cannot all be true. `reconcile` finds those replies. */

import { formatCount } from '../../core/format/numbers.ts';
import type { RequestRecord, TokenConflict } from '../../core/schema/record.ts';
import { type AuditContext, type AuditRule, outOf } from './rule.ts';

interface Kind {
  code: 'token-conflict' | 'mixed-stream';
  seen: string;
}

const KINDS: Record<TokenConflict, Kind> = {
  'not-a-count': { code: 'token-conflict', seen: 'the usage held a value that is no count' },
  'usages-differ': { code: 'token-conflict', seen: 'two fields gave different counts' },
  'count-not-growing': { code: 'token-conflict', seen: 'the running count fell or stood still' },
  'bad-sum': { code: 'token-conflict', seen: 'the parts of the usage did not add up' },
  'above-limit': {
    code: 'token-conflict',
    seen: 'the usage claimed more tokens than the limit allows and the events show',
  },
  'above-text': {
    code: 'token-conflict',
    seen: 'the usage claimed more tokens than the text can hold, as when reasoning is hidden and not counted apart',
  },
  'below-events': { code: 'token-conflict', seen: 'more events came than the usage has tokens' },
  'below-text': { code: 'token-conflict', seen: 'the text held more tokens than the usage has' },
  'doubled-events': { code: 'token-conflict', seen: 'every event came twice' },
  'input-above-request': {
    code: 'token-conflict',
    seen: 'the usage claimed more input tokens than the request can hold',
  },
  'cached-above-input': {
    code: 'token-conflict',
    seen: 'the usage claimed more cached tokens than input tokens',
  },
  'other-choices': { code: 'mixed-stream', seen: 'events of several choices came' },
  'output-after-done': { code: 'mixed-stream', seen: 'output came after [DONE]' },
};

const ADVICE: Record<Kind['code'], string> = {
  'token-conflict':
    'The server or a gateway may be miscounting, or repeating events. Measure the engine directly, and compare its usage with the text.',
  'mixed-stream':
    'Each request asks for one reply, so the server or a gateway may be mixing streams. Measure the engine directly.',
};

export function tokenConflict(context: AuditContext): AuditRule {
  return conflictsOf('token-conflict', context);
}

export function mixedStream(context: AuditContext): AuditRule {
  return conflictsOf('mixed-stream', context);
}

function conflictsOf(code: Kind['code'], { settings: { audit } }: AuditContext): AuditRule {
  const found = new Map<TokenConflict, { count: number; example: string }>();
  let replies = 0;
  return {
    observe(record) {
      const { conflict } = record.tokens;
      if (record.status !== 'ok' || !conflict || KINDS[conflict].code !== code) return;
      const entry = found.get(conflict) ?? { count: 0, example: exampleOf(record) };
      found.set(conflict, entry);
      entry.count++;
      replies++;
    },
    conclude({ requests: { ok }, tokens }, { countedOutput } = {}) {
      if (replies === 0) return undefined;
      const sentences = [...found].map(
        ([conflict, { count, example }]) =>
          `In ${outOf(count, ok)} responses, ${KINDS[conflict].seen} (the first: ${example}).`,
      );
      if (countedOutput !== undefined) {
        sentences.push(
          `The server's metrics counted ${formatCount(countedOutput)} output tokens, and the figures use ${formatCount(tokens.output ?? 0)}.`,
        );
      }
      // A claim that is far off is replaced, so a few such replies hardly move the figures.
      const severity = replies > audit.token_mismatch * ok ? 'suspect' : 'note';
      return { code, severity, message: [...sentences, ADVICE[code]].join(' ') };
    },
  };
}

function exampleOf({ tokens, planned, gaps_us }: RequestRecord): string {
  return `output tokens ${formatCount(tokens.claimed ?? tokens.output)}, events ${formatCount(gaps_us.length + 1)}, limit ${formatCount(planned.output)}`;
}
