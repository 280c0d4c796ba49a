/** What a workload's requests hold besides their text. */

import * as z from 'zod';
import { UsageError } from '../base/errors.ts';
import { parseCount } from '../base/units.ts';
import { APIS } from '../schema/apis.ts';
import { type Given, group, option } from './option.ts';
import { choice, count, decimal, flag, parsed, text, withSyntax } from './values.ts';

export const MAX_BATCH = 2048;
export const MAX_IMAGES = 64;
export const MAX_MODELS = 1000;
const MIN_IMAGE_SIDE = 8;
const MAX_IMAGE_SIDE = 4096;

const imageSize = parsed((written) => {
  const sides = written.split(/\s*[x×*]\s*/i);
  if (sides.length > 2) throw new UsageError('write a width and a height, like 1024x768.');
  const [width = 0, height = width] = sides.map((side) =>
    parseCount(side, MIN_IMAGE_SIDE, MAX_IMAGE_SIDE),
  );
  return { width, height };
});

/** Reads `base=3,adapter=1`. A name without a weight has 1. */
function readWeights(items: string[]): Record<string, string> {
  const entries = items
    .flatMap((item) => item.split(','))
    .map((item) => {
      const [, name = '', weight = '1'] = /^(.*?)(?:=([^=]*))?$/s.exec(item.trim()) ?? [];
      return [name.trim(), weight] as const;
    });
  if (new Map(entries).size < entries.length) throw new UsageError('a model is given twice.');
  return Object.fromEntries(entries);
}

const models = withSyntax(
  z
    .record(text, decimal(0.000001, 1_000_000), {
      error: 'expected names with their weights, like { base: 3, adapter: 1 }.',
    })
    .refine(
      (weights) => Object.keys(weights).length > 0 && Object.keys(weights).length <= MAX_MODELS,
      `give from 1 to ${MAX_MODELS} models.`,
    ),
  { value: '<name=weight>', isRepeatable: true, read: readWeights },
);

export const CONTENT = group('What requests hold', ['bench', 'workload', 'mix part'], {
  batch: option(count(1, MAX_BATCH), 'Inputs in each request for embeddings or rerank.', {
    otherwise: '1',
  }),
  images: option(count(1, MAX_IMAGES), 'Add this many new images to each first prompt.'),
  imageSize: option(imageSize, 'The width and height of those images.', {
    value: '<WxH>',
    default: '512x512',
  }),
  tokenIds: option(flag, 'Send token ids in place of text, for completions and embeddings.'),
  responseFormat: option(text, 'Ask for JSON: json, or a file with a JSON schema.', {
    value: '<file>',
  }),
  models: option(models, 'Models or LoRA adapters that share the load, like base=3,sql=1.'),
});

/** A workload as a whole takes these from `REQUESTS`. */
export const PART_REQUESTS = group('Requests', ['mix part'], {
  api: option(choice(APIS), 'The API that this part calls.', { otherwise: "the workload's" }),
  stream: option(flag, "Stream this part's replies.", { otherwise: 'as the workload does' }),
});

export type ContentOptions = Given<typeof CONTENT & typeof PART_REQUESTS>;
