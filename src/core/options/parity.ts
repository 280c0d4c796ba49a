/** How a parity reference is recorded, and how a server is checked against it. */

import * as z from 'zod';
import { UsageError } from '../base/errors.ts';
import { parseCount } from '../base/units.ts';
import { CHECKED_APIS } from '../schema/apis.ts';
import { CACHE_STATES, TOOL_RATES } from '../schema/checks.ts';
import { type Given, givenAmong, group, option, type Resolved, withDefaults } from './option.ts';
import {
  choice,
  count,
  decimal,
  filePath,
  flag,
  listOf,
  pairs,
  percent,
  positiveDuration,
  text,
} from './values.ts';

const LIBRARIES = ['transformers', 'mlx-lm'] as const;
export type Library = (typeof LIBRARIES)[number];

export const PARITY = group('Parity', ['parity record', 'parity check'], {
  reference: option(filePath, "The reference's file. Only a check of tool calls can do without."),
  timeout: option(positiveDuration, 'The limit for a request.', { default: '10m' }),
  force: option(flag, 'Replace a reference that is already there.', { places: ['parity record'] }),
});

export const RECORDING = group('Recording a reference', ['parity record', 'parity.record'], {
  library: option(
    choice(LIBRARIES),
    'Record with this library, in place of a server. It needs a model.',
  ),
  python: option(text, 'The Python that has the library.', {
    value: '<program>',
    default: 'python3',
  }),
  revision: option(text, "The commit of the library's model.", { value: '<commit>' }),
  dtype: option(choice(['float32', 'bfloat16', 'float16']), "The library's precision.", {
    default: 'float32',
  }),
  api: option(
    choice(CHECKED_APIS),
    'With chat, the prompts are conversations, and the template is checked.',
    {
      otherwise: 'completions',
    },
  ),
  prompts: option(filePath, 'A dataset with text.', { otherwise: 'those that are built in' }),
  lengths: option(
    listOf((item) => [parseCount(item, 64, 2_000_000)]),
    'Three generated prompts at each of these lengths in tokens, in place of the built-in ones.',
  ),
  maxTokens: option(count(1, 4096), 'Tokens for each prompt.', { default: 20 }),
  topK: option(count(1, 100), 'Candidates for each token.', { default: 5 }),
});

const batchSizes = listOf((item) => [parseCount(item, 1, 1024)]);

/** The tolerances come from the measurements in docs/parity.md. */
export const JUDGING = group('Checking against a reference', ['parity check', 'parity'], {
  batchSizes: option(batchSizes, 'Prompts to a request.', { default: '1,2' }),
  concurrency: option(count(1, 1024), 'Also send this many at once. 1 leaves that out.', {
    default: 8,
  }),
  rule: option(choice(['near-tie', 'top-k']), 'What makes a difference harmless.', {
    default: 'near-tie',
  }),
  tie: option(decimal(0, 100), 'How far apart in logprob two swapped tokens may be.', {
    default: 0.3,
  }),
  maxDrift: option(decimal(0, 10_000), "How far a token's logprob may move, on average.", {
    default: 0.1,
  }),
  maxSwaps: option(percent, 'The positions that may be swapped.', { default: '25%' }),
});

const cacheStates = listOf((item) => {
  const state = CACHE_STATES.find((known) => known === item.toLowerCase());
  if (!state) throw new UsageError(`"${item}" is not one of ${CACHE_STATES.join(', ')}.`);
  return [state];
});

export const CACHES = group('Checking a cache', ['parity check', 'parity'], {
  cache: option(cacheStates, 'Also check each prompt when it is warm, evicted or offloaded.'),
  evictTokens: option(
    count(1, 100_000_000),
    'This much other text pushes a prompt out of the cache.',
  ),
});

export const DISTANCE = group('Measuring a distance', ['parity check', 'parity'], {
  distance: option(flag, 'Also measure KL divergence and top-token agreement.'),
  maxKl: option(decimal(0, 10_000), 'Judge by this budget, in nats, and not token by token.'),
  minAgreement: option(percent, 'Judge by this top-token agreement, and not token by token.'),
});

const toolLimits = z.strictObject(
  Object.fromEntries(TOOL_RATES.map((name) => [name, percent.optional()])),
);

export const TOOL_CALLS = group('Tool calls', ['parity record', 'parity check', 'parity'], {
  toolCalls: option(flag, 'Try tool calls and structured output, in place of prompts.'),
  cases: option(filePath, 'Chat requests with tools or a response_format. It implies tool-calls.', {
    otherwise: '24 that are built in',
  }),
  tries: option(count(2, 100), 'How often each case is sent whole, and how often streamed.', {
    default: 2,
  }),
  replyTokens: option(count(1, 1_000_000), 'The limit for each reply.', { default: 1024 }),
  toolLimits: option(
    pairs(toolLimits, 'fitted=90%'),
    'Floors of the rates, and a ceiling for leaked, like fitted=90%.',
    { places: ['parity check', 'parity'] },
  ),
});

/** These are apart from `JUDGING`, since a fingerprint covers them only if the user sets them. */
export const FURTHER_CHECKS = { ...CACHES, ...DISTANCE, ...TOOL_CALLS };

export type RecordingOptions = Resolved<typeof RECORDING>;
export type ToolCallOptions = Resolved<typeof TOOL_CALLS>;
export type JudgingOptions = Resolved<typeof JUDGING> & Given<typeof FURTHER_CHECKS>;

/** A check is named after its reference, and this is the name of one that has none. */
export const TOOL_CALLS_NAME = 'tool calls';

/** Gives nothing unless tool calls were asked for. */
export function resolveToolCalls(given: Given<typeof TOOL_CALLS>): ToolCallOptions | undefined {
  return given.toolCalls || given.cases ? withDefaults(TOOL_CALLS, given) : undefined;
}

export function hasBudget({ maxKl, minAgreement }: Given<typeof DISTANCE>): boolean {
  return maxKl !== undefined || minAgreement !== undefined;
}

/** The `top-k` rule limits neither drift nor swaps, unless the user sets those limits. */
export function resolveJudging(given: Partial<JudgingOptions>): JudgingOptions {
  const evicts = given.cache?.some((state) => state !== 'warm') ?? false;
  if (evicts !== (given.evictTokens !== undefined))
    throw new UsageError(
      "the cache states evicted and offloaded go together with evict-tokens, which must exceed the size of the server's own cache.",
    );
  if (hasBudget(given) && Object.keys(givenAmong(JUDGING, given)).length > 0)
    throw new UsageError(
      'a budget takes the place of the check token by token, so the options of that check do not go with it.',
    );
  if (given.cache && hasBudget(given))
    throw new UsageError(
      'a cache is checked token by token, and a budget takes the place of that. Make them two checks.',
    );
  const plain = given.rule === 'top-k' && {
    maxDrift: given.maxDrift ?? Number.MAX_VALUE,
    maxSwaps: given.maxSwaps ?? 1,
  };
  return { ...withDefaults(JUDGING, { ...given, ...plain }), ...givenAmong(FURTHER_CHECKS, given) };
}
