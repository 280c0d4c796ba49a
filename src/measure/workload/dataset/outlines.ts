/** Opens a dataset or a trace as a workload. */

import { sumBy } from 'es-toolkit';
import { UsageError } from '../../../core/base/errors.ts';
import { seededRandom, shuffled } from '../../../core/base/random.ts';
import { formatCount, plural } from '../../../core/format/numbers.ts';
import type { ContentOptions } from '../../../core/options/content.ts';
import { withDefaults } from '../../../core/options/option.ts';
import { PART_OPTIONS, type PartOptions } from '../../../core/options/workload.ts';
import { API_TRAITS } from '../../../core/schema/apis.ts';
import { HELD_TOKENS_PER_IMAGE } from '../images.ts';
import type { Counting, Opened, Outline, OutlineTurn } from '../outline.ts';
import { assignKinds } from './kinds.ts';
import { describeReplay, loggedAmong, loggedPartsOf } from './logs/account.ts';
import { hasPrivateText, privateTextsIn } from './private-texts.ts';
import { type DatasetFiles, readRows } from './read.ts';
import type { Row, Rows } from './rows.ts';
import { DEFAULT_OUTPUT_TOKENS, outlineTurns } from './turns.ts';

const ROWS_SAMPLED = 1000;

export async function openDataset(
  files: DatasetFiles,
  name: string,
  given: PartOptions & ContentOptions,
  signal?: AbortSignal,
): Promise<Omit<Opened, 'settings'> & Pick<Rows, 'imagesHash'>> {
  const options = withDefaults(PART_OPTIONS, given);
  const file = await readRows(files, name, options, signal);
  const estimating: Counting = { seed: 0, api: 'chat' };
  const turnsOf = (row: Row, counting = estimating): OutlineTurn[] =>
    outlineTurns(row, file, options, counting);
  const { rows, isTrace } = selectRows(file, name, options, turnsOf);

  const dropped = [...file.dropped].map(([reason, count]) => `${formatCount(count)} ${reason}`);
  const reasons = dropped.join('; ');
  const leftOut = reasons ? `, and dropped: ${reasons}` : ', and none dropped';
  if (rows.length === 0)
    throw new UsageError(`${name} has no row to send${reasons && `: ${reasons}`}.`);

  if (given.scale && rows.some((row) => row.messages))
    throw new UsageError(`${name} holds text, which scale cannot shorten.`);
  if (isTrace && options.shuffle)
    throw new UsageError(`${name} has times, so it cannot be shuffled.`);

  const unsized = options.outputTokens
    ? 0
    : sumBy(rows, (row) => (row.outputTokens || row.reply || row.replayed ? 0 : 1));
  const logged = loggedAmong(rows);
  const describeRequests: Opened['describeRequests'] = (request) => [
    ...(unsized > 0 && API_TRAITS[given.api ?? request.api].generates
      ? [
          `In ${plural(unsized, 'row')} of ${name} the reply has no length, so it gets ${DEFAULT_OUTPUT_TOKENS} tokens.`,
        ]
      : []),
    ...(logged.length > 0 ? describeReplay(name, logged, request, given) : []),
  ];

  const countOf = (row: Row): number =>
    Math.min(1 + (row.later?.length ?? 0), options.turns ?? Number.POSITIVE_INFINITY);
  const kinds = assignKinds(rows, countOf);
  const hasImages = kinds.some(({ uses }) => uses.includes('images'));
  const startMs = rows[0]?.atMs ?? 0;
  const spanMs = (rows.at(-1)?.atMs ?? 0) - startMs;
  const lapMs = spanMs + (spanMs / (rows.length - 1) || 1000);
  const sample = rows.slice(0, ROWS_SAMPLED);
  const usual = (side: 'inputTokens' | 'outputTokens'): number =>
    sumBy(sample, (row) => turnsOf(row).at(-1)?.[side] ?? 0) / sample.length;

  // Token counts are cached, since tokenizing is too slow to repeat while a load is running.
  const counted = new WeakMap<object, Map<Row, OutlineTurn[]>>();
  const drawn = new Set<Row>();
  function* privateTexts(): Generator<string> {
    for (const row of drawn) yield* privateTextsIn(row);
  }

  function* outlines(counting: Counting): Generator<Outline> {
    const { tokenizer } = counting;
    if (tokenizer && !counted.has(tokenizer)) counted.set(tokenizer, new Map());
    const known = tokenizer && counted.get(tokenizer);
    const order = options.shuffle ? shuffled(rows, seededRandom(counting.seed, 'rows')) : rows;
    for (let lap = 0; ; lap++) {
      for (const row of order) {
        const turns = known?.get(row) ?? turnsOf(row, counting);
        if (row.messages) known?.set(row, turns);
        if (row.messages || row.replayed) drawn.add(row);
        yield {
          lap,
          atMs: isTrace ? (row.atMs ?? 0) - startMs + lap * lapMs : undefined,
          tools: row.tools,
          session: row.session,
          row: row.place && name + row.place,
          kind: row.kind ?? kinds[0],
          logged: row.replayed?.logged,
          turns,
        };
      }
    }
  }

  return {
    requests: sumBy(rows, countOf),
    turns: rows.reduce((most, row) => Math.max(most, countOf(row)), 1),
    kinds,
    loggedParts: loggedPartsOf(logged, options.outputTokens !== undefined, file.readsStatus),
    tracePerS: isTrace ? (1000 * rows.length) / Math.max(1000, spanMs) : undefined,
    remarks: [`${name} (${file.format}): ${plural(rows.length, 'row')} kept${leftOut}.`],
    describeRequests,
    imagesHash: file.imagesHash,
    usualInputTokens: usual('inputTokens'),
    usualOutputTokens: usual('outputTokens'),
    heldTokens: usual('inputTokens') + (hasImages ? HELD_TOKENS_PER_IMAGE : 0),
    privateTexts: rows.some(hasPrivateText) ? privateTexts : undefined,
    outlines,
  };
}

function selectRows(
  file: Rows,
  name: string,
  { window, dropOver }: PartOptions,
  turnsOf: (row: Row) => OutlineTurn[],
): { rows: Row[]; isTrace: boolean } {
  let { rows } = file;
  const keep = (reason: string, keeps: (row: Row) => boolean): void => {
    const before = rows.length;
    rows = rows.filter(keeps);
    if (rows.length < before) file.dropped.set(reason, before - rows.length);
  };

  const isTrace = rows.some((row) => row.atMs !== undefined);
  if (isTrace) {
    keep('had no time', (row) => row.atMs !== undefined);
    rows.sort((a, b) => (a.atMs ?? 0) - (b.atMs ?? 0));
  }
  if (window) {
    if (!isTrace) throw new UsageError(`${name} has no times, so it has no window.`);
    const startMs = rows[0]?.atMs ?? 0;
    const { from_ms, to_ms = Number.POSITIVE_INFINITY } = window;
    keep(
      'were outside the window',
      ({ atMs = 0 }) => atMs - startMs >= from_ms && atMs - startMs < to_ms,
    );
  }
  if (dropOver) {
    keep(`were over ${formatCount(dropOver)} tokens`, (row) =>
      turnsOf(row).every((turn) => turn.inputTokens + turn.outputTokens <= dropOver),
    );
  }
  return { rows, isTrace };
}
