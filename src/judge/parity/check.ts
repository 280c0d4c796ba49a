/** Checks a server against a reference: token by token, by its distance, or by its tool calls. */

import { compact } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { formatCount, plural } from '../../core/format/numbers.ts';
import { withDefaults } from '../../core/options/option.ts';
import { hasBudget, type JudgingOptions, TOOL_CALLS } from '../../core/options/parity.ts';
import type { CheckIdentity, ParityResult } from '../../core/schema/checks.ts';
import type { Watch } from '../../core/schema/events.ts';
import type { Reference } from '../../core/schema/reference.ts';
import { worstOf } from '../../core/schema/verification.ts';
import type { Scrape } from '../../measure/transport/prometheus.ts';
import { inputTokensOf } from './ask-once.ts';
import type { Subject } from './client.ts';
import { checkDistance } from './distance.ts';
import { checkTokens } from './modes.ts';

export type Parity = Omit<ParityResult, keyof CheckIdentity>;

/** What one part of a check adds to its result. */
export type ParityPart = Pick<Parity, 'outcome' | 'message' | 'notes'> & Partial<Parity>;

export interface ParitySubject extends Subject {
  scrape?(): Promise<Scrape | undefined>;
}

/** Only a check of tool calls can do without a reference. */
export async function checkParity(
  subject: ParitySubject,
  reference: Reference | undefined,
  options: JudgingOptions,
  watch: Watch,
): Promise<Parity> {
  const parts: ParityPart[] = [];
  if (!reference || reference.cases) {
    const replyTokens = options.replyTokens ?? reference?.max_tokens;
    const { checkToolCalls } = await import('../tool-calls/check.ts');
    parts.push(
      await checkToolCalls(
        subject,
        reference?.cases,
        withDefaults(TOOL_CALLS, { ...options, replyTokens }),
        watch,
      ),
    );
  } else {
    if (!hasBudget(options)) parts.push(await checkTokens(subject, reference, options, watch));
    if (hasBudget(options) || options.distance)
      parts.push(await checkDistance(subject, reference, options, watch));
  }

  const { outcome } = worstOf(parts) as ParityPart;
  const { left_out: count } = reference?.provenance ?? {};
  const leftOut = count
    ? [
        `The reference's template did not take ${plural(count, 'built-in conversation')} with tools or a system prompt, which are therefore not checked.`,
      ]
    : [];
  return {
    counts: { EXACT: 0, TOP_K_MATCH: 0, FAIL: 0 },
    modes: [],
    ...Object.assign({}, ...parts),
    outcome,
    passed: outcome === 'passed',
    message: parts.map(({ message }) => message).join(' '),
    notes: [...parts.flatMap(({ notes }) => notes), ...leftOut],
    reference: reference?.provenance,
  };
}

/** Refuses options that the reference has nothing for. */
export function requireFittingOptions(options: JudgingOptions, reference?: Reference): void {
  const asksForCalls = Boolean(options.toolCalls || options.cases);
  const isOfCalls = reference ? reference.cases !== undefined : asksForCalls;
  const longest = Math.max(0, ...(reference?.prompts ?? []).map((one) => inputTokensOf(one) ?? 0));
  const [mistake] = compact([
    asksForCalls && !isOfCalls && 'the reference holds no tool calls. Record one with tool-calls.',
    options.cases &&
      reference?.cases &&
      `the reference brings its own ${plural(reference.cases.length, 'case')}, so cases does not go with it.`,
    isOfCalls &&
      (options.cache || options.distance || hasBudget(options)) &&
      'a cache or a distance needs a reference of prompts. Make it a check apart from the tool calls.',
    !isOfCalls &&
      (options.toolLimits ?? options.tries ?? options.replyTokens) &&
      'tool-limits, tries and reply-tokens go with tool-calls.',
    (options.evictTokens ?? Number.POSITIVE_INFINITY) < longest &&
      `evict-tokens must exceed the server's own cache, and is less than one prompt of ${formatCount(longest)} tokens.`,
  ]);
  if (mistake) throw new UsageError(mistake);
}
