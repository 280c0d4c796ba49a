/** The flags of `vllm bench serve`, and of InferenceX's fork of it. Their own manuals say what each means. */

import * as z from 'zod';
import { parseObject } from '../../core/base/json.ts';
import { parseNumber } from '../../core/base/units.ts';
import { MAX_BATCH } from '../../core/options/content.ts';
import { option, type Resolved } from '../../core/options/option.ts';
import {
  choice,
  count,
  decimal,
  filePath,
  flag,
  folderPath,
  parsed,
  parseJsonObject,
  readPairs,
  several,
  text,
  withSyntax,
} from '../../core/options/values.ts';
import { API_TRAITS, type Api } from '../../core/schema/apis.ts';
import { parseBuckets } from './serve-buckets.ts';
import { REFUSED_BACKENDS, REFUSED_DATASETS } from './serve-refusals.ts';

export type Variant = 'vllm' | 'inferencex';

export const LATENCIES = ['ttft', 'tpot', 'itl', 'e2el'] as const;
export type Latency = (typeof LATENCIES)[number];

const BACKEND_APIS = {
  openai: 'completions',
  vllm: 'completions',
  sglang: 'completions',
  lmdeploy: 'completions',
  'openai-chat': 'chat',
  'openai-responses': 'responses',
  'openai-embeddings': 'embeddings',
  'infinity-embeddings': 'embeddings',
  'vllm-rerank': 'rerank',
} satisfies Record<string, Api>;
type Backend = keyof typeof BACKEND_APIS;

const DATASETS = [
  ...['random', 'random-mm', 'random-rerank', 'prefix_repetition', 'sharegpt', 'burstgpt'],
  ...['custom', 'custom_image', 'spec_bench', 'speed_bench', 'timed_trace'],
] as const;

const SPEED_BENCH_SUBSETS = [
  'qualitative',
  ...[1, 2, 8, 16, 32].map((thousands) => `throughput_${thousands}k`),
];

/** A word that only the other tool takes is refused with its reason. */
function choiceWithout<Word extends string>(
  words: readonly Word[],
  refused: Record<string, string>,
): z.ZodType<Word, string> {
  const type = z
    .string()
    .refine((word) => !Object.hasOwn(refused, word), {
      error: ({ input }) => `${input} is not supported: ${refused[String(input)]}.`,
    })
    .pipe(choice(words) as z.ZodType<Word, string>);
  return withSyntax(type, { value: '<name>', choices: words });
}

const length = count(1, 10_000_000);
const sampling = option(text.transform(Number).pipe(z.number()), '');

const positiveOrInfinite = parsed((written) =>
  /^inf/i.test(written) ? Number.POSITIVE_INFINITY : parseNumber(written, 0.001, 1_000_000),
);

const commaList = <Item>(item: z.ZodType<Item, string>) =>
  text.transform((list) => list.split(',').map((part) => part.trim())).pipe(z.array(item));

const ratios = parsed((written) => {
  const both = parseObject(written);
  const ratioOf = (side: string): number => parseNumber(String(both ? both[side] : written), 0, 1);
  return { input: ratioOf('input'), output: ratioOf('output') };
});

const namedValues = withSyntax(z.record(z.string(), z.string()), {
  value: '<name=value...>',
  read: (items) => readPairs(items, 'tp=8'),
});

const imageLimit = parsed((written) => ({ image: parseObject(written)?.image })).pipe(
  z.object({ image: z.int(`write a limit for images, like '{"image": 3}'.`).min(0) }),
);

const limit = decimal(0, 1e12);
const slos = withSyntax(z.strictObject({ ttft: limit, tpot: limit, e2el: limit }).partial(), {
  value: '<name:ms...>',
  read: (items) => readPairs(items, 'ttft:500', /:/),
});

/** Every drop-in has these, besides the flags of the tool that it replaces. */
export const DROP_IN = {
  out: option(folderPath, 'Also keep the run in this store.'),
  force: option(flag, 'Replace files that are no earlier results.'),
};

const SERVING = {
  baseUrl: option(text, ''),
  host: option(text, '', { default: '127.0.0.1' }),
  port: option(count(1, 65_535), '', { default: 8000 }),
  endpoint: option(text, ''),
  model: option(text, ''),
  servedModelName: option(text, ''),
  tokenizer: option(text, ''),
  tokenizerMode: option(choice(['auto', 'hf', 'slow']), ''),
  trustRemoteCode: option(flag, ''),

  datasetPath: option(filePath, ''),
  randomInputLen: option(length, '', { default: 1024 }),
  randomOutputLen: option(length, '', { default: 128 }),
  randomRangeRatio: option(ratios, ''),
  randomPrefixLen: option(count(0, 10_000_000), '', { default: 0 }),
  sharegptOutputLen: option(length, ''),
  seed: option(count(0, Number.MAX_SAFE_INTEGER), '', { default: 0 }),

  numPrompts: option(length, '', { default: 1000 }),
  numWarmups: option(count(0, 10_000_000), '', { default: 0 }),
  requestRate: option(positiveOrInfinite, '', { default: 'inf' }),
  burstiness: option(positiveOrInfinite, '', { default: 1 }),
  maxConcurrency: option(count(1, 100_000), ''),
  ignoreEos: option(flag, ''),
  logprobs: sampling,

  percentileMetrics: option(commaList(z.enum(LATENCIES)), '', {
    otherwise: 'ttft,tpot,itl, or e2el for embeddings and rerank',
  }),
  metricPercentiles: option(commaList(text.transform(Number).pipe(z.number().min(0).max(100))), ''),
  goodput: option(slos, ''),
  disableTqdm: option(flag, ''),
  saveResult: option(flag, ''),
  saveDetailed: option(flag, ''),
  resultDir: option(folderPath, ''),
  resultFilename: option(filePath, ''),
  metadata: option(namedValues, ''),
  ...DROP_IN,
};

export const VLLM_FLAGS = {
  backend: option(choiceWithout(Object.keys(BACKEND_APIS) as Backend[], REFUSED_BACKENDS), ''),
  datasetName: option(choiceWithout(DATASETS, REFUSED_DATASETS), ''),
  header: option(namedValues, ''),
  readyCheckTimeoutSec: option(count(0, 86_400), ''),
  inputLen: option(length, ''),
  outputLen: option(length, ''),
  prefixRepetitionPrefixLen: option(length, '', { default: 256 }),
  prefixRepetitionSuffixLen: option(length, '', { default: 256 }),
  prefixRepetitionNumPrefixes: option(length, '', { default: 10 }),
  prefixRepetitionOutputLen: option(length, '', { default: 128 }),
  customOutputLen: option(z.union([z.literal('-1').transform(() => 0), length]), '', {
    default: 256,
  }),
  randomBatchSize: option(count(1, MAX_BATCH), '', { default: 1 }),
  reranker: option(flag, '', { default: true }),
  randomMmBaseItemsPerRequest: option(count(0, 10_000), '', { default: 1 }),
  randomMmNumMmItemsRangeRatio: option(decimal(0, 1), '', { default: 0 }),
  randomMmLimitMmPerPrompt: option(imageLimit, '', { default: '{"image": 255}' }),
  randomMmBucketConfig: option(parsed(parseBuckets), '', {
    default: '{(256, 256, 1): 0.5, (720, 1280, 1): 0.5}',
  }),
  enableMultimodalChat: option(flag, ''),
  customEnsureClientSideData: option(flag, ''),
  specBenchOutputLen: option(length, '', { default: 256 }),
  specBenchCategory: option(text, ''),
  speedBenchDatasetSubset: option(choice(SPEED_BENCH_SUBSETS), '', { default: 'qualitative' }),
  speedBenchOutputLen: option(length, '', { default: 4096 }),
  speedBenchCategory: option(text, ''),
  selfTimed: option(flag, '', { otherwise: 'for timed_trace' }),
  timedTraceChunkHashSize: option(length, '', { default: 16 }),
  timedTraceSecMultiplier: option(decimal(0, 1_000_000), '', { default: 1 }),
  timedTraceLabelTimestamp: option(text, '', { default: 'timestamp' }),
  timedTraceLabelInputLength: option(text, '', { default: 'input_length' }),
  timedTraceLabelOutputLength: option(text, '', { default: 'output_length' }),
  timedTraceLabelHashIds: option(text, '', { default: 'hash_ids' }),
  rampUpStrategy: option(choice(['linear', 'exponential']), ''),
  rampUpStartRps: option(count(1, 1_000_000), ''),
  rampUpEndRps: option(count(1, 1_000_000), ''),
  loraModules: option(several(text, '<names...>'), ''),
  loraAssignment: option(choice(['random', 'round-robin']), 'With either, adapters take turns.'),
  oversample: option(flag, '', { default: true }),
  skipTokenizerInit: option(flag, ''),
  chatTemplateKwargs: option(parsed(parseJsonObject), ''),
  useBeamSearch: option(flag, ''),
  disableShuffle: option(flag, ''),
  skipChatTemplate: option(flag, ''),
  temperature: option(decimal(0, 100), ''),
  topP: sampling,
  topK: sampling,
  minP: sampling,
  frequencyPenalty: sampling,
  presencePenalty: sampling,
  repetitionPenalty: sampling,
  extraBody: option(parsed(parseJsonObject), ''),
  appendResult: option(flag, ''),
  label: option(text, ''),
  ...SERVING,
};

export const INFERENCEX_FLAGS = {
  backend: option(choice(['openai', 'vllm', 'openai-chat', 'sglang', 'lmdeploy']), ''),
  datasetName: option(choice(['random', 'prefix_repetition', 'sharegpt', 'custom']), ''),
  useChatTemplate: option(flag, ''),
  ...SERVING,
};

export type ServeFlags = Resolved<typeof VLLM_FLAGS> & {
  useChatTemplate?: boolean;
  variant: Variant;
};

export function backendOf({ backend, variant }: ServeFlags): Backend {
  return backend ?? (variant === 'vllm' ? 'openai' : 'vllm');
}

export function apiOf(flags: ServeFlags): Api {
  return BACKEND_APIS[backendOf(flags)];
}

export function generates(flags: ServeFlags): boolean {
  return API_TRAITS[apiOf(flags)].generates;
}

export function datasetOf({ datasetName, variant }: ServeFlags): (typeof DATASETS)[number] {
  return datasetName ?? (variant === 'vllm' ? 'random' : 'sharegpt');
}

export function isSelfTimed(flags: ServeFlags): boolean {
  return flags.selfTimed ?? datasetOf(flags) === 'timed_trace';
}
