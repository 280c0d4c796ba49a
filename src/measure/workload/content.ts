/** Gives a workload's requests what its options add to their text: an API, models, a batch, images or a format. */

import { resolve } from 'node:path';
import { compact, mapValues, sum, uniq } from 'es-toolkit';
import { messageOf, UsageError } from '../../core/base/errors.ts';
import { isObject, isTooDeep, type JsonObject, TOO_DEEP } from '../../core/base/json.ts';
import { readTextFile } from '../../core/base/text-file.ts';
import { excerpt } from '../../core/format/text.ts';
import { CONTENT, type ContentOptions } from '../../core/options/content.ts';
import { withDefaults } from '../../core/options/option.ts';
import type { Use } from '../../core/schema/apis.ts';
import { hashOf } from '../../core/schema/fingerprint.ts';
import type { RequestKind } from '../../core/schema/request-kind.ts';
import type { PartSettings } from '../../core/schema/settings.ts';
import { objectIn } from '../apis/values.ts';
import { HELD_TOKENS_PER_IMAGE } from './images.ts';
import {
  batchOf,
  type Content,
  type Counting,
  type Opened,
  type Outline,
  type OutlineTurn,
} from './outline.ts';
import { byName, inProportion } from './shares.ts';

const MAX_SCHEMA_MIB = 1;
const SCHEMA_TYPES: unknown[] = [
  'object',
  'array',
  'string',
  'number',
  'integer',
  'boolean',
  'null',
];

export function withContent(part: Opened, options: ContentOptions, folder: string): Opened {
  const { api, stream, batch = 1, images, tokenIds, responseFormat, models } = options;
  refuseContradictions(part, options);
  const { imageSize } = withDefaults(CONTENT, options);
  const content: Content = {
    images: images ? { count: images, ...imageSize } : undefined,
    format: responseFormat === undefined ? undefined : readFormat(responseFormat, folder),
  };
  const total = sum(Object.values(models ?? {}));
  const shares = models && mapValues(models, (weight) => weight / total);
  const settings: PartSettings = {
    api,
    stream,
    batch: batch > 1 ? batch : undefined,
    images,
    image_size: images ? imageSize : undefined,
    token_ids: tokenIds || undefined,
    response_format: content.format && hashOf({ schema: JSON.stringify(content.format.schema) }),
    models: shares,
  };
  if (Object.values(settings).every((value) => value === undefined)) return part;

  const uses: Use[] = compact([
    batch > 1 && 'batch',
    images !== undefined && 'images',
    tokenIds && 'ids',
    content.format && 'format',
  ] as const);
  const choices = (shares ? byName(shares) : [[undefined, 1] as const]).map(([model, share]) => {
    const changed = (kind: RequestKind): [RequestKind, RequestKind] => [
      kind,
      { ...kind, api, isStreamed: stream, model, uses: uniq([...kind.uses, ...uses]) },
    ];
    return { share, kinds: new Map(part.kinds.map(changed)) };
  });

  function* outlines(counting: Counting): Generator<Outline> {
    const all = part.outlines(counting);
    for (const { kinds } of inProportion(choices)) {
      const next = batch > 1 ? nextBatch(all, batch) : all.next().value;
      if (!next) return;
      yield { ...next, content, kind: kinds.get(next.kind ?? part.kinds[0]) };
    }
  }

  const textTokens = batch * (part.heldTokens ?? part.usualInputTokens);
  return {
    ...part,
    settings: { ...part.settings, ...settings },
    kinds: choices.flatMap(({ kinds }) => [...kinds.values()]),
    requests: part.requests && Math.ceil(part.requests / batch),
    tracePerS: part.tracePerS && part.tracePerS / batch,
    heldTokens: textTokens + (images ?? 0) * HELD_TOKENS_PER_IMAGE,
    outlines,
  };
}

function refuseContradictions(
  { kinds, settings, privateTexts, turns }: Opened,
  options: ContentOptions,
): void {
  const { batch, images, imageSize, tokenIds, responseFormat } = options;
  const added = Object.entries({ batch, images, 'response-format': responseFormat }).find(
    ([, value]) => value !== undefined,
  );
  const mistake =
    (imageSize && !images && 'image-size goes with images.') ||
    (tokenIds && privateTexts && `${settings.name} holds text, and token-ids is for lengths.`) ||
    (tokenIds && turns > 1 && 'token-ids does not go with turns, since replies come as text.') ||
    (added &&
      kinds.some(({ logged }) => logged) &&
      `${settings.name} holds whole requests, to which ${added[0]} cannot be added.`);
  if (mistake) throw new UsageError(mistake);
}

/** A batch has the time and the place of its first prompt. */
function nextBatch(all: Iterator<Outline>, size: number): Outline {
  const taken = Array.from({ length: size }, (): Outline => all.next().value);
  const inputs = taken.map(({ turns, lap }) => ({ ...(turns[0] as OutlineTurn), lap }));
  return { ...taken[0], turns: [batchOf(inputs)] };
}

/** The file holds a JSON schema, or the `response_format` of a request with one. */
function readFormat(given: string, folder: string): NonNullable<Content['format']> {
  if (/^json(_object)?$/i.test(given)) return {};
  const text = given.trimStart().startsWith('{')
    ? given
    : readTextFile(resolve(folder, given), MAX_SCHEMA_MIB);
  if (isTooDeep(text)) throw new UsageError(`cannot read the response format: ${TOO_DEEP}.`);
  const name = text === given ? 'the response format' : given;
  const written = objectIn(parseSchema(text, name));
  const format = objectIn(written.response_format ?? written);
  if (format.type === 'json_object') return {};
  const schema = objectIn(format.json_schema).schema ?? format.schema ?? format;
  const keywords = ['type', 'properties', 'anyOf', 'oneOf', 'allOf', 'enum', '$ref'];
  if (!isObject(schema) || !hasKnownType(schema) || !keywords.some((key) => key in schema))
    throw new UsageError(
      `${name} is not a JSON schema. Write one like {"type":"object","properties":{"city":{"type":"string"}}}.`,
    );
  return { schema };
}

function parseSchema(text: string, name: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new UsageError(
      `${name} is not a JSON schema, since it is not JSON (${excerpt(messageOf(error), 100)}).`,
    );
  }
}

function hasKnownType({ type = [] }: JsonObject): boolean {
  return [type].flat().every((one) => SCHEMA_TYPES.includes(one));
}
