/** Audit rules about whether the server did the work that was planned. */

import { formatNumber, formatPercent } from '../../core/format/numbers.ts';
import type { Unforced } from '../../core/schema/record.ts';
import { LIMIT_SLACK, TOKENIZER_ERROR } from '../apis/reconcile.ts';
import { isCut, longerContext } from './cut-prompts.ts';
import { type AuditContext, type AuditRule, outOf } from './rule.ts';

export function shortOutput({ settings: { audit }, engine }: AuditContext): AuditRule {
  let responses = 0;
  let asked = 0;
  let missing = 0;
  return {
    observe({ status, tokens, planned, finish_reason }) {
      // An event can hold several tokens, so a low count of events does not prove a short reply.
      if (status !== 'ok' || (tokens.source === 'events' && finish_reason === 'length')) return;
      // `unforcedLength` reports the replies that could not be forced for a reason of their own.
      if (tokens.claimed !== undefined || planned.unforced || tokens.source === 'words') return;
      if (planned.output === 0) return;
      responses++;
      asked += planned.output;
      missing += Math.max(0, planned.output - tokens.output);
    },
    conclude() {
      if (missing <= audit.short_output * asked) return undefined;

      const observed = `Responses had ${formatNumber((asked - missing) / responses)} tokens on average, of ${formatNumber(asked / responses)} asked for (${formatPercent(missing / asked)} fewer).`;
      return engine.ignore_eos
        ? {
            code: 'short-output',
            severity: 'suspect',
            message: `${observed} The server may not honour ignore_eos, or its context may be filling up. If it cannot force a length, turn ignore-eos off; otherwise start it with ${longerContext(engine)}.`,
          }
        : {
            code: 'unforced-length',
            severity: 'note',
            message: `${observed} Their length was not forced, so another server may do more or less work.`,
          };
    },
  };
}

const UNFORCED: Record<Unforced, string> = {
  api: 'this API cannot force a length on this server',
  format: 'a format or a tool choice ends the reply',
  limit: 'the log gives only a limit',
};

export function unforcedLength(): AuditRule {
  const reasons = new Map<Unforced, { responses: number; asked: number; made: number }>();
  return {
    observe({ status, tokens, planned }) {
      if (status !== 'ok' || !planned.unforced) return;
      const { responses = 0, asked = 0, made = 0 } = reasons.get(planned.unforced) ?? {};
      const totals = {
        responses: responses + 1,
        asked: asked + planned.output,
        made: made + tokens.output,
      };
      reasons.set(planned.unforced, totals);
    },
    conclude({ requests: { ok } }) {
      if (reasons.size === 0) return undefined;
      const sentences = [...reasons].map(([reason, { responses, asked, made }]) => {
        const limit = reason === 'limit' ? '' : `, of ${formatNumber(asked / responses)} asked for`;
        return `The length of ${outOf(responses, ok)} responses was not forced, since ${UNFORCED[reason]}. They had ${formatNumber(made / responses)} tokens on average${limit}.`;
      });
      const message = `${sentences.join(' ')} Another server may do more or less work.`;
      return { code: 'unforced-length', severity: 'note', message };
    },
  };
}

export function longOutput({ settings: { audit }, engine }: AuditContext): AuditRule {
  let responses = 0;
  let asked = 0;
  let made = 0;
  let surplus = 0;
  let surplusBesideReasoning = 0;
  return {
    observe({ status, tokens, planned }) {
      if (status !== 'ok' || planned.output === 0) return;
      const error = tokens.source === 'tokenizer' ? TOKENIZER_ERROR : 1;
      const over = tokens.output - error * planned.output - LIMIT_SLACK;
      responses++;
      asked += planned.output;
      made += tokens.output;
      surplus += Math.max(0, over);
      surplusBesideReasoning += Math.max(0, over - (tokens.reasoning_beside ?? 0));
    },
    conclude() {
      const tolerance = audit.short_output * asked;
      if (surplus <= tolerance) return undefined;

      const observed = `Responses had ${formatNumber(made / responses)} tokens on average, and their limit was ${formatNumber(asked / responses)}.`;
      const isReasoning = surplusBesideReasoning <= tolerance;
      const cause = isReasoning
        ? "This server's limit does not cover reasoning, so another server may do more or less work. Lower its reasoning effort with body."
        : 'The server may be ignoring the limit, so it did more work than was asked. Try another dialect, which may name the limit differently, or the other API.';
      return {
        code: 'long-output',
        severity: isReasoning && !engine.ignore_eos ? 'note' : 'suspect',
        message: `${observed} ${cause}`,
      };
    },
  };
}

export function inputDrift({ settings: { audit }, engine }: AuditContext): AuditRule {
  let requests = 0;
  let planned = 0;
  let counted = 0;
  let hasCutPrompt = false;
  return {
    observe(record) {
      if (record.status !== 'ok' || record.tokens.source !== 'usage' || record.planned.estimated)
        return;
      requests++;
      planned += record.planned.input;
      counted += record.tokens.input;
      hasCutPrompt ||= isCut(record.planned.input, record.tokens.input);
    },
    conclude() {
      if (Math.abs(counted - planned) <= audit.input_drift * planned) return undefined;

      const hasTokenizer = engine.prompt_lengths === 'tokenizer';
      const isShort = counted < planned;
      const advice = [
        isShort &&
          `It may be cutting prompts to fit its context: start it with ${longerContext(engine)}, or send shorter prompts.`,
        hasTokenizer &&
          "The tokenizer may not be the server's; leave it out to calibrate against the server.",
        // A length that was calibrated against the server is never off by as much as a cut.
        !hasTokenizer &&
          !(isShort && hasCutPrompt) &&
          "Something may be rewriting prompts; or give the model's tokenizer.",
      ]
        .filter(Boolean)
        .join(' ');
      return {
        code: 'input-drift',
        severity: 'suspect',
        message: `The server counted ${formatNumber(counted / requests)} input tokens a request, and ${formatNumber(planned / requests)} were planned, so it did other work than was asked. ${advice}`,
      };
    },
  };
}

/** With more tokens per event than this, the first event probably holds several tokens too. */
const MANY_TOKENS_PER_EVENT = 1.5;

export function estimatedTokens({ settings: { audit } }: AuditContext): AuditRule {
  const uncounted = { tokenizer: 0, events: 0, words: 0 };
  let unknownFirstEvents = 0;
  let unconfirmedTokens = 0;
  return {
    observe({ status, tokens, planned, gaps_us, finish_reason, unstreamed, inputs }) {
      // A reply with a refuted count did have usage, and `tokenConflict` reports it.
      if (status !== 'ok' || tokens.claimed !== undefined || inputs) return;
      if (tokens.source === 'events' || tokens.source === 'words') {
        // The token limit confirms a count of events only if the reply reached that limit.
        const isAtLimit = finish_reason === 'length' || tokens.output === planned.output;
        unconfirmedTokens += isAtLimit ? Math.abs(planned.output - tokens.output) : tokens.output;
      }
      if (tokens.source !== 'usage') uncounted[tokens.source]++;
      const isBunched = tokens.output > MANY_TOKENS_PER_EVENT * (gaps_us.length + 1);
      if (isBunched && !unstreamed && tokens.by_first_event === undefined) unknownFirstEvents++;
    },
    conclude({ requests: { ok }, tokens: { output = 0 } }, { countedOutput } = {}) {
      const tolerance = audit.token_mismatch * output;
      const isConfirmed =
        unconfirmedTokens <= tolerance ||
        (countedOutput !== undefined && Math.abs(countedOutput - output) <= tolerance);
      const guessed = uncounted.events + uncounted.words;
      const sentences = [
        guessed > 0 &&
          `${outOf(guessed, ok)} responses had no usage, so each ${uncounted.events > 0 ? 'event' : 'word'} was counted as one token. ${isConfirmed ? "The limit or the server's metrics confirm that count." : 'Nothing confirms that count, so token rates and TPOT may be far off. Give a tokenizer, or have the server send usage.'}`,
        uncounted.tokenizer > 0 &&
          `${outOf(uncounted.tokenizer, ok)} responses had no usage, so their text was counted with the tokenizer.`,
        unknownFirstEvents > ok / 10 &&
          `In ${outOf(unknownFirstEvents, ok)} responses, events held several tokens, and the server does not say how many the first one held. TPOT assumes one, and may be a little low.`,
      ].filter(Boolean);
      if (sentences.length === 0) return undefined;
      const severity = isConfirmed ? 'note' : 'suspect';
      return { code: 'estimated-tokens', severity, message: sentences.join(' ') };
    },
  };
}

export function assumedInput({ engine }: AuditContext): AuditRule {
  return {
    conclude({ requests: { ok } }) {
      if (ok === 0 || engine.prompt_lengths !== 'assumed') return undefined;
      return {
        code: 'assumed-input',
        severity: 'note',
        message:
          'The server does not count input tokens, so each word was taken for one. Give a tokenizer to gate on input or total tokens.',
      };
    },
  };
}
