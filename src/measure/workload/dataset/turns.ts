/** Plans the lengths of a row's requests. */

import { sumBy } from 'es-toolkit';
import type { Resolved } from '../../../core/options/option.ts';
import type { PART_OPTIONS } from '../../../core/options/workload.ts';
import { API_TRAITS } from '../../../core/schema/apis.ts';
import { type Message, textOf } from '../../../core/schema/conversation.ts';
import { batchOf, type Counting, estimateTokens, type OutlineTurn } from '../outline.ts';
import type { Exchange } from './dialogue.ts';
import type { Replayed } from './logs/request.ts';
import type { Row, Rows } from './rows.ts';

export const DEFAULT_OUTPUT_TOKENS = 256;

/** A chat template adds about this many tokens to each message. */
const MESSAGE_TOKENS = 4;

/** A log does not say how many inputs it left out, so they are taken to have at most this length. */
const STAND_IN_INPUT_TOKENS = 256;

/** A later turn is counted with the dataset's own replies in its history. */
export function outlineTurns(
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
      // A logged request for another API may not get this one's template.
      const isOtherApi = row.replayed && row.replayed.form.api !== api;
      const isWhole = tokenizer && !isOtherApi && history.length >= 2 * turns.length;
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
  return row.replayed ? [asLogged(turns[0] as OutlineTurn, row, row.replayed, options)] : turns;
}

function asLogged(
  turn: OutlineTurn,
  row: Row,
  { form: { api = 'chat' }, limit = 0 }: Replayed,
  options: Resolved<typeof PART_OPTIONS>,
): OutlineTurn {
  const { messages } = turn;
  const ownTokens = messages?.[0]?.ids && sumBy(messages, ({ ids = [] }) => ids.length);
  // The log's count is that of another tokenizer, perhaps, but it is nearer than a guess.
  const inputTokens =
    (messages && turn.isEstimated && (ownTokens ?? row.inputTokens)) || turn.inputTokens;
  const { generates, hasQuery } = API_TRAITS[api];
  if (generates) {
    const isSized = (options.outputTokens ?? row.outputTokens ?? row.reply) !== undefined;
    return { ...turn, inputTokens, ...(!isSized && { outputTokens: limit, isLimit: true }) };
  }

  const texts = messages?.slice(hasQuery ? 1 : 0);
  const count = texts?.length ?? Math.ceil(inputTokens / STAND_IN_INPUT_TOKENS);
  const inputs = Array.from({ length: count }, (_, at): OutlineTurn => {
    const tokens =
      Math.floor((inputTokens * (at + 1)) / count) - Math.floor((inputTokens * at) / count);
    const text = texts && { messages: texts.slice(at, at + 1), isEstimated: true };
    return { inputTokens: tokens, outputTokens: 0, ...(text ?? { fillerTokens: tokens }) };
  });
  return batchOf(inputs);
}
