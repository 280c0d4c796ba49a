/** The datasets that `vllm bench serve` generates, as workloads. */

import { range, sumBy } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { MAX_IMAGES } from '../../core/options/content.ts';
import type { BenchOptions } from './measure.ts';
import { datasetOf, generates, type ServeFlags, type Variant } from './serve-flags.ts';

/** `--num-prompts` counts inputs or rows, so a dataset decides how many requests they make. */
export type Prompts = BenchOptions & { requests: number };

type Range = [least: number, greatest: number];

/** A ratio of 0.8 means 20% to 180% in vLLM, and 80% to 100% in InferenceX. */
function rangeOf(length: number, ratio: number | undefined, variant: Variant): Range {
  if (ratio === undefined) return [length, length];
  if (variant === 'inferencex') return [Math.max(1, Math.floor(length * ratio)), length];
  if (ratio === 1)
    throw new UsageError(
      '--random-range-ratio must be below 1. For fixed lengths it is 0, unlike in InferenceX and older vLLM.',
    );
  return [Math.max(1, Math.floor(length * (1 - ratio))), Math.ceil(length * (1 + ratio))];
}

/** The input has `added` tokens, and a drawn length around `drawn`. */
function scenarioOf(flags: ServeFlags, added: number, drawn: number): string {
  const { variant, randomRangeRatio: ratio, outputLen = flags.randomOutputLen } = flags;
  const [inMin, inMax] = rangeOf(drawn, ratio?.input, variant);
  const [outMin, outMax] = generates(flags) ? rangeOf(outputLen, ratio?.output, variant) : [1, 1];
  if (inMin < inMax || outMin < outMax)
    return `U(${added + inMin},${added + inMax + 1})/(${outMin},${outMax + 1})`;
  return generates(flags) ? `D(${added + inMin},${outMin})` : `D(${added + inMin})`;
}

export function generatedPrompts(flags: ServeFlags, templateTokens: number): Prompts {
  const { numPrompts, randomBatchSize: batch, inputLen = flags.randomInputLen } = flags;
  const dataset = datasetOf(flags);
  if (dataset === 'prefix_repetition') {
    const prefix = templateTokens + flags.prefixRepetitionPrefixLen;
    return {
      scenario: `D(${prefix + flags.prefixRepetitionSuffixLen},${flags.outputLen ?? flags.prefixRepetitionOutputLen})`,
      prefix,
      prefixes: flags.prefixRepetitionNumPrefixes,
      requests: numPrompts,
    };
  }

  if (dataset === 'random-rerank') {
    // The query takes half of each pair, and only the document's length varies.
    const query = flags.reranker ? Math.floor(inputLen / 2) : 0;
    // A model that only embeds gets the query as one input of every batch.
    const queries = flags.reranker ? 0 : 1;
    return {
      scenario: scenarioOf(flags, query, inputLen - query),
      batch,
      requests: Math.ceil((numPrompts - queries) / (batch - queries)),
    };
  }

  const added = templateTokens + flags.randomPrefixLen;
  const text = {
    scenario: scenarioOf(flags, added, inputLen),
    prefix: flags.randomPrefixLen > 0 ? added : undefined,
  };
  if (dataset === 'random-mm') return { ...withImages(text, flags), requests: numPrompts };
  return { ...text, batch: batch > 1 ? batch : undefined, requests: Math.ceil(numPrompts / batch) };
}

function imageCountsOf(flags: ServeFlags): number[] {
  const { randomMmBaseItemsPerRequest: base, randomMmNumMmItemsRangeRatio: ratio } = flags;
  const least = Math.floor(base * (1 - ratio));
  const most = Math.min(flags.randomMmLimitMmPerPrompt.image, Math.ceil(base * (1 + ratio)));
  if (least > most)
    throw new UsageError(
      `--random-mm-limit-mm-per-prompt allows ${most} images, and each request needs at least ${least}.`,
    );
  if (most > MAX_IMAGES)
    throw new UsageError(
      `--random-mm-base-items-per-request: a request may have ${MAX_IMAGES} images, and this gives up to ${most}.`,
    );
  return range(least, most + 1);
}

/** Each count of images in each size is one part of a mix, which has the share that vLLM draws it with. */
function withImages(text: { scenario: string; prefix?: number }, flags: ServeFlags): BenchOptions {
  const buckets = flags.randomMmBucketConfig;
  const counts = imageCountsOf(flags);
  if (buckets.length > 1 && counts.some((count) => count > 1))
    throw new UsageError(
      "--random-mm-bucket-config is not supported with several sizes and several images to a request: one request's images have one size. Give one bucket, like '{(256, 256, 1): 1}'.",
    );
  const total = sumBy(buckets, ({ weight }) => weight);
  const parts = counts.flatMap((images): [string, object, number][] =>
    images === 0
      ? [['no images', text, 1]]
      : buckets.map(({ size, weight }) => [
          `${images} of ${size}`,
          { ...text, images, imageSize: size },
          weight / total,
        ]),
  );
  if (parts.length === 1) return { ...parts[0]?.[1] };
  if (text.prefix)
    throw new UsageError(
      '--random-prefix-len is not supported with several sizes or counts of images: each would have a prefix of its own.',
    );
  return {
    mix: Object.fromEntries(parts.map(([name, part, weight]) => [name, { ...part, weight }])),
  };
}
