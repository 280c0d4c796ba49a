/** Picks from a dataset's file what `vllm bench serve` would, and names it as `bench` does. */

import { resolve } from 'node:path';
import * as z from 'zod';
import { UsageError } from '../../core/base/errors.ts';
import type { JsonObject } from '../../core/base/json.ts';
import { unreadable } from '../../core/base/text-file.ts';
import { validate } from '../../core/options/validate.ts';
import { count, decimal, text } from '../../core/options/values.ts';
import { datasetOf, isSelfTimed, type ServeFlags } from './serve-flags.ts';

/** A row that vLLM leaves out becomes undefined. */
type RowSchema = z.ZodType<JsonObject | undefined>;

const tokens = count(0, 10_000_000);

const burstGptRow: RowSchema = z
  .object({ Model: z.string(), 'Request tokens': tokens, 'Response tokens': tokens })
  .transform(({ Model, 'Request tokens': input_length, 'Response tokens': output_length }) =>
    Model === 'GPT-4' && output_length > 0 ? { input_length, output_length } : undefined,
  );

function traceRow(flags: ServeFlags): RowSchema {
  const { timedTraceLabelInputLength: input, timedTraceLabelOutputLength: output } = flags;
  const { timedTraceLabelTimestamp: time, timedTraceLabelHashIds: ids } = flags;
  const positive = count(1, 10_000_000);
  return z
    .object({
      [time]: decimal(0, Number.MAX_VALUE),
      [input]: positive,
      [output]: positive,
      [ids]: z.array(z.unknown()).min(1, 'must not be empty, since it makes the prompt.'),
    })
    .transform((row) => ({
      timestamp: isSelfTimed(flags) ? Number(row[time]) * flags.timedTraceSecMultiplier : undefined,
      // vLLM builds the prompt from the hash ids alone, so it ends where they do.
      input_length: Math.min(
        Number(row[input]),
        [row[ids]].flat().length * flags.timedTraceChunkHashSize,
      ),
      output_length: row[output],
      hash_ids: row[ids],
    }));
}

function firstQuestion(column: string, question: z.ZodType<string>, category?: string): RowSchema {
  return z
    .object({ [column]: z.tuple([question], z.unknown()), category: z.unknown().optional() })
    .transform((row) =>
      !category || row.category === category ? { prompt: [row[column]].flat()[0] } : undefined,
    );
}

function imageRow({ customEnsureClientSideData }: ServeFlags): RowSchema {
  const url = text
    .refine(
      (written) => !(customEnsureClientSideData && /^https?:/i.test(written)),
      '--custom-ensure-client-side-data is not supported for a URL, which is never fetched. Download the image, and name its file.',
    )
    // The rows move to another folder, so a path must not stay relative.
    .transform((written) => (/^(https?|data|file):/i.test(written) ? written : resolve(written)));
  const address = z.preprocess(
    (given) => (typeof given === 'string' ? { url: given } : given),
    z.looseObject({ url }),
  );
  const imagePart = (image_url: object): object => ({ type: 'image_url', image_url });
  const part = z.discriminatedUnion('type', [
    z.object({ type: z.literal('text'), text: z.string() }),
    z.object({ type: z.literal('image'), image: address }),
    z.object({ type: z.literal('image_url'), image_url: address }),
  ]);
  return z
    .object({
      content: z.array(part).min(1).optional(),
      prompt: z.string().optional(),
      image_files: z.array(address).min(1).optional(),
    })
    .refine(
      (row) => row.content || (row.prompt !== undefined && row.image_files),
      'it needs a prompt and image_files, or a content.',
    )
    .transform(({ content, prompt, image_files = [] }) => {
      const parts = content?.map((one) => (one.type === 'image' ? imagePart(one.image) : one)) ?? [
        { type: 'text', text: prompt },
        ...image_files.map(imagePart),
      ];
      return { messages: [{ role: 'user', content: parts }] };
    });
}

/** `bench` reads the other datasets as they are. */
export function rowSchemaOf(flags: ServeFlags): RowSchema | undefined {
  switch (datasetOf(flags)) {
    case 'burstgpt':
      return burstGptRow;
    case 'timed_trace':
      return traceRow(flags);
    case 'spec_bench':
      return firstQuestion('turns', text, flags.specBenchCategory);
    case 'speed_bench': {
      const message = z.object({ content: text }).transform(({ content }) => content);
      return firstQuestion('messages', message, flags.speedBenchCategory);
    }
    case 'custom_image':
      return imageRow(flags);
    default:
      return undefined;
  }
}

/** Returns at most `limit` rows, each as a line of JSON. */
export async function pickRows(
  file: string,
  schema: RowSchema,
  limit: number,
  signal?: AbortSignal,
): Promise<string[]> {
  // This is imported on demand, since it loads the parsers of all dataset formats.
  const { openTable } = await import('../../measure/workload/dataset/formats.ts');
  const table = await openTable(file, file);
  const lines: string[] = [];
  await table
    .read(({ place, data, problem, leftOut }) => {
      signal?.throwIfAborted();
      if (leftOut || lines.length === limit) return;
      if (problem) throw new UsageError(`${file}${place}: ${problem}`);
      const { value, problems: [first] = [] } = validate(schema, data);
      if (first)
        throw new UsageError(
          [file + place, first.path.join('.'), first.message].filter(Boolean).join(': '),
        );
      if (value) lines.push(JSON.stringify(value));
    })
    .catch((error: unknown) => {
      signal?.throwIfAborted();
      throw error instanceof UsageError ? error : unreadable(file, error);
    });
  return lines;
}
