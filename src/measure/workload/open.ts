/** Turns options into a workload, and reads the files that they name. */

import { basename, resolve } from 'node:path';
import { compact, pick } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { hashFile, readTextFile } from '../../core/base/text-file.ts';
import { CONTENT, type ContentOptions } from '../../core/options/content.ts';
import { type Options, withDefaults } from '../../core/options/option.ts';
import { SESSIONS } from '../../core/options/sessions.ts';
import { kebabCase } from '../../core/options/validate.ts';
import {
  DATASET,
  DOCUMENTS,
  PART_OPTIONS,
  type PartOptions,
  SCENARIO,
  WORKLOAD_OPTIONS,
  type WorkloadOptions,
} from '../../core/options/workload.ts';
import type { RowLimits, WorkloadSource } from '../../core/schema/run-plan.ts';
import type { PartSettings } from '../../core/schema/settings.ts';
import { withContent } from './content.ts';
import { meanLength } from './lengths.ts';
import { mixOf, partsOf } from './mix.ts';
import { NATURAL_TEXT } from './natural-text.ts';
import {
  type Opened,
  type Outline,
  type OutlineTurn,
  privateTextsOf,
  type Workload,
} from './outline.ts';
import { documentOutlines, scenarioOutlines } from './synthetic.ts';

const MAX_FILLER_MIB = 64;
const MIN_FILLER_WORDS = 100;

export async function openWorkload(
  source: WorkloadSource,
  signal?: AbortSignal,
): Promise<Workload> {
  const { options, folder, rowLimits } = source;
  const { mix, documents, filler, verbatim, sessionHeader } = withDefaults(
    WORKLOAD_OPTIONS,
    options,
  );
  if (mix) refuseMisplaced(options, [PART_OPTIONS, DOCUMENTS], 'a part of the mix');
  if (!documents) refuseMisplaced(options, [DOCUMENTS], 'documents');
  const open = async (part: PartOptions & ContentOptions): Promise<Opened> =>
    withContent(await openPart(part, folder, signal), part, folder);
  const workload = mix
    ? await mixOf(partsOf(mix, options), open)
    : documents
      ? withContent(openDocuments(options), options, folder)
      : await open(options);

  if (!workload.replay) refuseMisplaced(options, [SESSIONS], "a dataset of agents' sessions");

  const file = ['random', 'natural'].includes(filler) ? undefined : resolve(folder, filler);
  const text = file ? readTextFile(file, MAX_FILLER_MIB) : filler === 'natural' && NATURAL_TEXT;
  const corpus = text === false ? undefined : text.trim().split(/\s+/);
  if (corpus && corpus.length < MIN_FILLER_WORDS)
    throw new UsageError(
      `${filler} has under ${MIN_FILLER_WORDS} words, too few to fill prompts with.`,
    );

  const settings = {
    ...workload.settings,
    filler: file ? await hashFile(file) : corpus && filler,
    verbatim,
    session_header: sessionHeader,
  };
  const fillerFile = file && text ? { privateTexts: () => [text] } : {};
  const privateTexts = privateTextsOf([workload, fillerFile]);
  const outlines: Workload['outlines'] = (counting) =>
    rowLimits ? withinLimits(workload.outlines(counting), rowLimits) : workload.outlines(counting);
  return { ...workload, settings, corpus, privateTexts, source, outlines };
}

function* withinLimits(all: Iterator<Outline>, limits: RowLimits): Generator<Outline> {
  const fits = ({ inputTokens: input, outputTokens: output }: OutlineTurn): boolean =>
    input >= limits.minInput &&
    input <= limits.maxInput &&
    output >= limits.minOutput &&
    input + output <= limits.maxTotal;
  for (let hasKept = false; ; ) {
    const outline: Outline = all.next().value;
    if (outline.lap && !hasKept)
      throw new UsageError(
        `no row has ${limits.minInput} to ${limits.maxInput} tokens in, and at most ${limits.maxTotal} in all.`,
      );
    if (!outline.turns.every(fits)) continue;
    hasKept = true;
    yield outline;
  }
}

function refuseMisplaced(options: object, groups: Options[], home: string): void {
  const misplaced = groups
    .flatMap((declared) => Object.keys(declared))
    .find((name) => Reflect.get(options, name) !== undefined);
  if (misplaced) throw new UsageError(`${kebabCase(misplaced)} goes with ${home}.`);
}

function settingsOf(options: PartOptions): PartSettings {
  const { scenario, turns, think, tools, prefix, prefixes, window, scale } = options;
  return {
    scenario: scenario?.name,
    turns,
    think_ms: think,
    tools,
    prefix,
    prefixes,
    window,
    scale,
    output_tokens: options.outputTokens,
    block_tokens: options.blockTokens,
    time_unit: options.timeUnit,
    drop_over: options.dropOver,
    shuffle: options.shuffle || undefined,
    fields: options.fields,
  };
}

async function openPart(
  options: PartOptions,
  folder: string,
  signal?: AbortSignal,
): Promise<Opened> {
  const { scenario, dataset, turns = 1 } = options;
  if (dataset !== undefined) {
    refuseMisplaced(options, [SCENARIO], 'generated prompts, and not with a dataset');
    const file = resolve(folder, dataset);
    // These are imported on demand, since they load the parsers of all dataset formats.
    if (await (await import('./agents/files.ts')).holdsSessions(file))
      return (await import('./agents/open.ts')).openSessions(file, dataset, options, signal);
    const { openDataset } = await import('./dataset/outlines.ts');
    const replies = options.replies && resolve(folder, options.replies);
    const { imagesHash, ...opened } = await openDataset(
      { file, replies },
      dataset,
      options,
      signal,
    );
    return {
      ...opened,
      settings: {
        name: basename(dataset),
        dataset: await hashFile(file, signal),
        replies: replies && (await hashFile(replies, signal)),
        row_images: imagesHash,
        ...settingsOf(options),
      },
    };
  }

  if (!scenario)
    throw new UsageError('a workload needs a scenario like "D(100,256)", a dataset or a mix.');
  refuseMisplaced(options, [DATASET], 'a dataset');
  if (options.prefixes && !options.prefix) throw new UsageError('prefixes goes with prefix.');
  if (options.think !== undefined && turns === 1) throw new UsageError('think goes with turns.');
  const inputTokens = meanLength(scenario.input);
  if ((options.prefix?.tokens ?? 0) > inputTokens)
    throw new UsageError(
      `the prefix is part of the input, so it cannot be longer than that of ${scenario.name}.`,
    );
  return {
    settings: { name: scenario.name, ...settingsOf(options) },
    turns,
    kinds: [
      {
        uses: compact([turns > 1 && 'turns', options.tools && 'tools'] as const),
        inputsOnly: scenario.output ? undefined : scenario.name,
      },
    ],
    remarks: [],
    usualInputTokens: turns * inputTokens,
    usualOutputTokens: meanLength(scenario.output),
    outlines: ({ seed }) => scenarioOutlines(scenario, options, seed),
  };
}

function openDocuments(options: WorkloadOptions): Opened {
  const { scenario, documents = 1, warmOrder, misses } = options;
  const { warmRounds } = withDefaults(DOCUMENTS, options);
  if (!scenario)
    throw new UsageError('documents needs a scenario for their lengths, like "D(10000,200)".');
  refuseMisplaced(
    { ...options, scenario: undefined },
    [PART_OPTIONS, pick(CONTENT, ['batch', 'images', 'models'])],
    'a workload without documents',
  );
  return {
    settings: {
      name: scenario.name,
      scenario: scenario.name,
      documents,
      warm_rounds: warmRounds,
      warm_order: warmOrder,
      misses,
    },
    turns: 1,
    kinds: [{ uses: ['documents'], inputsOnly: scenario.output ? undefined : scenario.name }],
    requests: documents * (1 + warmRounds),
    roundSizes: [documents, documents * warmRounds],
    remarks: [],
    usualInputTokens: meanLength(scenario.input),
    usualOutputTokens: meanLength(scenario.output),
    outlines: ({ seed }) => documentOutlines(scenario, options, seed),
  };
}
