/** Audits whether the input came from the server's cache, and says so if that cannot be checked. */

import { compact } from 'es-toolkit';
import { formatPercent } from '../../core/format/numbers.ts';
import type { Figures, Finding } from '../../core/schema/run.ts';
import type { EngineDefinition } from '../engines/engine.ts';
import { ENGINES } from '../engines/engines.ts';
import { idealCached } from '../metrics/request.ts';
import { QUERY_TOKENS } from '../workload/writer.ts';
import type { AuditContext, AuditRule, ServerCounts } from './rule.ts';

/** Random prompts share about this many leading tokens by chance. */
const CHANCE_TOKENS = 2;

/** The prefix that real prompts share is only estimated, so it gets more tolerance. */
const ESTIMATE_SLACK = { tokens: 16, share: 0.1 };

export function cacheHits({ settings: { audit, workload }, engine }: AuditContext): AuditRule {
  let hitsInUsage = 0;
  let allowed = 0;
  return {
    observe(record) {
      const { cached = 0, input } = record.tokens;
      const slack = record.planned.estimated
        ? ESTIMATE_SLACK.tokens + ESTIMATE_SLACK.share * input
        : CHANCE_TOKENS;
      if (record.status !== 'ok') return;
      // The inputs of a batch each have the template, and perhaps a query.
      const shared = engine.template_tokens + (record.inputs ? QUERY_TOKENS : 0);
      const expected = Math.min(input, idealCached(record) + (record.inputs ?? 1) * shared + slack);
      allowed += expected;
      hitsInUsage += Math.max(0, cached - expected);
    },
    conclude({ tokens }, { countedCached = 0 } = {}) {
      // Many engines leave cached tokens out of their usage, and only their counters show them.
      const hits = Math.max(hitsInUsage, countedCached - allowed);
      if (hits <= audit.cache_hits * tokens.input) return undefined;

      const flag = engine.dialect && ENGINES[engine.dialect].flags?.cachedTokens;
      const detail =
        flag && tokens.cached === undefined
          ? ` Only the server's counters showed this; with ${flag}, each reply does.`
          : '';
      const rerun =
        workload.dataset && !workload.verbatim
          ? " A single load sends a dataset's rows as they are written, so an earlier run may have cached them. Restart the server, or set repeats, which tags them."
          : '';
      return {
        code: 'cache-hits',
        severity: 'suspect',
        message: `${formatPercent(hits / tokens.input)} of the input tokens came from the server's cache, beyond any prefix that these prompts share. TTFT and throughput look better than they are. Do not send the same text twice, or turn the prefix cache off.${rerun}${detail}`,
      };
    },
  };
}

/** Why the server may have seen a trial's text before. */
export type Repetition = 'salt' | 'verbatim' | 'untagged';

const REPETITIONS: Record<Repetition, { risk: string; remedy: string }> = {
  salt: { risk: 'A fixed salt sends the same text each time', remedy: 'Leave the salt out.' },
  verbatim: { risk: 'Verbatim rows are the same each time', remedy: 'Leave verbatim out.' },
  untagged: {
    risk: "The dataset's rows were sent as they are written",
    remedy: 'If it has seen them, restart it, or set repeats, which tags them.',
  },
};

/**
 * New text cannot hit a cache, so a note is enough for it. Text that may be old makes the trial
 * suspect if the engine is known to cache.
 */
export function cacheUnchecked(
  { requests, tokens }: Figures,
  { countedCached }: ServerCounts,
  { title, flags, metrics, cachesPrompts }: EngineDefinition,
  repetition: Repetition | undefined,
): Finding | undefined {
  if (requests.ok === 0 || (tokens.cached ?? countedCached) !== undefined) return undefined;
  // No API for embeddings or scores tells cached tokens, and most of their models have no cache.
  if (tokens.output === undefined) return undefined;

  const { risk, remedy } = (repetition && REPETITIONS[repetition]) ?? {};
  const remedies = compact([flags?.cachedTokens, metrics?.cacheHits && flags?.metrics]);
  const sentences = [
    'Neither usage nor metrics told cached tokens, so cache hits could not be checked.',
    risk
      ? `${risk}, so TTFT and throughput may come from the server's cache. ${remedy}`
      : 'The text was new.',
    remedies.length > 0 && `To check them, start ${title} with ${remedies.join(', or with ')}.`,
  ];
  return {
    code: 'cache-unchecked',
    severity: repetition && cachesPrompts ? 'suspect' : 'note',
    message: compact(sentences).join(' '),
  };
}
