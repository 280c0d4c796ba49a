/** Joins workloads into one, in which each has its share of the conversations. */

import { omit, sumBy, uniq } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { CONTENT, type ContentOptions } from '../../core/options/content.ts';
import { givenAmong, withDefaults } from '../../core/options/option.ts';
import { MIX_WEIGHT, type PartOptions, type WorkloadOptions } from '../../core/options/workload.ts';
import { API_TRAITS } from '../../core/schema/apis.ts';
import { type Counting, type Opened, type Outline, privateTextsOf } from './outline.ts';
import { byName, inProportion } from './shares.ts';

interface Part {
  name: string;
  share: number;
  options: PartOptions & ContentOptions;
}

/**
 * A part inherits what the whole workload's requests hold. If some parts name an API for embeddings or
 * scores, the batch is for them, and images and a format are for the others.
 */
export function partsOf(mix: NonNullable<WorkloadOptions['mix']>, whole: WorkloadOptions): Part[] {
  const all = byName(mix);
  if (all.length < 2) throw new UsageError('a mix needs at least two parts.');
  const weightOf = (part: (typeof mix)[string]): number => withDefaults(MIX_WEIGHT, part).weight;
  const total = sumBy(Object.values(mix), weightOf);
  const isPooling = ({ api }: ContentOptions): boolean => !API_TRAITS[api ?? 'chat'].generates;
  const content = givenAmong(CONTENT, whole);
  const isDivided = Object.values(mix).some(isPooling);
  const inherited = (part: ContentOptions): ContentOptions =>
    isPooling(part)
      ? omit(content, ['images', 'imageSize', 'responseFormat'])
      : omit(content, ['batch']);
  return all.map(([name, part]) => ({
    name,
    share: weightOf(part) / total,
    options: { ...(isDivided ? inherited(part) : content), ...part },
  }));
}

export async function mixOf(
  written: Part[],
  open: (options: Part['options']) => Promise<Opened>,
): Promise<Opened> {
  const parts: (Part & { workload: Opened })[] = [];
  for (const part of written) parts.push({ ...part, workload: await open(part.options) });
  const workloads = parts.map(({ workload }) => workload);
  if (workloads.some(({ replay }) => replay))
    throw new UsageError(
      "agents' sessions cannot be a part of a mix, since their load counts sessions.",
    );
  const meanOf = (figureOf: (workload: Opened) => number): number =>
    sumBy(parts, ({ share, workload }) => share * figureOf(workload));

  function* outlines(counting: Counting): Generator<Outline> {
    const streams = parts.map(({ name, share, workload, options }, index) => ({
      name,
      share,
      kind: workload.kinds[0],
      source: workload.outlines({
        ...counting,
        api: options.api ?? counting.api,
        seed: counting.seed + index,
      }),
    }));
    for (const { name, kind, source } of inProportion(streams))
      yield { kind, ...source.next().value, part: name };
  }

  const partSettings = parts.map(({ name, share, workload }) => {
    const { name: _, ...settings } = workload.settings;
    return [name, { share, ...settings }] as const;
  });
  return {
    settings: { name: 'mix', mix: Object.fromEntries(partSettings) },
    turns: Math.max(...workloads.map(({ turns }) => turns)),
    kinds: workloads.flatMap(({ kinds }) => kinds),
    loggedParts: uniq(workloads.flatMap(({ loggedParts = [] }) => loggedParts)).sort(),
    remarks: workloads.flatMap(({ remarks }) => remarks),
    describeRequests: (request) =>
      workloads.flatMap((part) => part.describeRequests?.(request) ?? []),
    usualInputTokens: meanOf((part) => part.usualInputTokens),
    usualOutputTokens: meanOf((part) => part.usualOutputTokens),
    heldTokens: meanOf((part) => part.heldTokens ?? part.usualInputTokens),
    privateTexts: privateTextsOf(workloads),
    outlines,
  };
}
