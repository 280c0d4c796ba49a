/** Opens a dataset or a trace as a workload. */

import { sumBy } from 'es-toolkit';
import { UsageError } from '../../../core/base/errors.ts';
import { seededRandom, shuffled } from '../../../core/base/random.ts';
import { formatCount, plural } from '../../../core/format/numbers.ts';
import { type Resolved, withDefaults } from '../../../core/options/option.ts';
import { PART_OPTIONS, type PartOptions } from '../../../core/options/workload.ts';
import { type Message, textOf } from '../../../core/schema/conversation.ts';
import {
  type Counting,
  estimateTokens,
  type Outline,
  type OutlineTurn,
  type Workload,
} from '../outline.ts';
import type { Exchange } from './dialogue.ts';
import { type Row, type Rows, readRows } from './rows.ts';

const DEFAULT_OUTPUT_TOKENS = 256;
const ROWS_SAMPLED = 1000;

/** A chat template adds about this many tokens to each message. */
const MESSAGE_TOKENS = 4;

export async function openDataset(
  path: string,
  name: string,
  given: PartOptions,
  signal?: AbortSignal,
): Promise<Omit<Workload, 'settings' | 'source'>> {
  const options = withDefaults(PART_OPTIONS, given);
  const file = await readRows(path, name, options, signal);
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
    : sumBy(rows, (row) => (row.outputTokens || row.reply ? 0 : 1));
  const usualLength =
    unsized > 0
      ? ` In ${plural(unsized, 'row')} the reply has no length, so it gets ${DEFAULT_OUTPUT_TOKENS} tokens.`
      : '';

  const countOf = (row: Row): number =>
    Math.min(1 + (row.later?.length ?? 0), options.turns ?? Number.POSITIVE_INFINITY);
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
    for (const row of drawn) {
      if (row.tools) yield JSON.stringify(row.tools);
      for (const { messages = [], reply } of [row, ...(row.later ?? [])])
        yield* messages.concat(reply ?? []).map(textOf);
    }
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
        if (row.messages) drawn.add(row);
        yield {
          lap,
          atMs: isTrace ? (row.atMs ?? 0) - startMs + lap * lapMs : undefined,
          tools: row.tools,
          session: row.session,
          row: row.place && name + row.place,
          turns,
        };
      }
    }
  }

  return {
    requests: sumBy(rows, countOf),
    turns: rows.reduce((most, row) => Math.max(most, countOf(row)), 1),
    hasTools: rows.some((row) => row.tools),
    tracePerS: isTrace ? (1000 * rows.length) / Math.max(1000, spanMs) : undefined,
    remarks: [
      `${name} (${file.format}): ${plural(rows.length, 'row')} kept${leftOut}.${usualLength}`,
    ],
    usualInputTokens: usual('inputTokens'),
    usualOutputTokens: usual('outputTokens'),
    privateTexts: rows.some((row) => row.messages) ? privateTexts : undefined,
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

/** A later turn is counted with the dataset's own replies in its history. */
function outlineTurns(
  row: Row,
  file: Rows,
  options: Resolved<typeof PART_OPTIONS>,
  { tokenizer, api }: Counting,
): OutlineTurn[] {
  const { scale, think } = options;
  const scaled = (tokens: number): number => Math.max(1, Math.round(tokens * scale));
  const outputOf = ({ outputTokens, reply }: Exchange): number => {
    const text = reply && textOf(reply);
    const own =
      outputTokens ?? (text ? (tokenizer?.countText(text) ?? estimateTokens(text)) : undefined);
    return options.outputTokens ?? (own === undefined ? DEFAULT_OUTPUT_TOKENS : scaled(own));
  };

  const turns: OutlineTurn[] = [];
  const history: Message[] = [];
  let before = row.tools ? estimateTokens(JSON.stringify(row.tools)) : 0;
  let calls: Message['tool_calls'];
  for (const exchange of [row, ...(row.later ?? [])].slice(0, options.turns)) {
    const { messages, reply } = exchange;
    const isFirst = turns.length === 0;
    const turn: OutlineTurn = { inputTokens: 0, outputTokens: outputOf(exchange) };
    if (messages) {
      const isWhole = tokenizer && history.length >= 2 * turns.length;
      history.push(...messages);
      const added = sumBy(messages, (message) => MESSAGE_TOKENS + estimateTokens(textOf(message)));
      Object.assign(turn, {
        messages,
        isEstimated: !isWhole,
        inputTokens: isWhole ? tokenizer.countMessages(history, api, row.tools) : before + added,
      });
      if (reply) history.push(reply);
    } else {
      turn.fillerTokens = scaled(exchange.inputTokens ?? 1);
      turn.inputTokens = before + turn.fillerTokens;
      if (isFirst && row.blocksTo > row.blocksFrom) {
        turn.sharing = {
          blocks: file.blocks,
          from: row.blocksFrom,
          to: row.blocksTo,
          blockTokens: file.blockTokens * scale,
        };
      }
    }
    turns.push(isFirst ? turn : { ...turn, calls, thinkMs: think ?? exchange.thinkMs });
    before = turn.inputTokens + turn.outputTokens;
    calls = reply?.tool_calls;
  }
  return turns;
}
