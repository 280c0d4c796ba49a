/**
 * Turns outlines into conversations. The seed has decided the lengths, and the salt decides the
 * text.
 */

import { hash } from 'node:crypto';
import { sumBy } from 'es-toolkit';
import { Memo } from '../../core/base/collections.ts';
import { pickRandom, type Random, seededRandom } from '../../core/base/random.ts';
import {
  type Conversation,
  type Message,
  type Turn,
  textOf,
} from '../../core/schema/conversation.ts';
import type { Filler } from './filler.ts';
import type { Markers } from './markers.ts';
import { estimateTokens, type OutlineTurn, type Scheduled, type Sharing } from './outline.ts';
import { Seen } from './seen.ts';
import { LETTERS, WORDS } from './words.ts';

export interface WriterSettings {
  salt: string;
  /** Whether a dataset's text gets a random prefix on the first pass through the dataset too. */
  isTagged: boolean;
  isVerbatim?: boolean;
  sessionHeader?: string;
  /** With these, each conversation's first prompt ends in its marker, if there is room. */
  markers?: Markers;
  /**
   * Writers with the same salt and different streams share only the prefixes that are meant to be
   * shared.
   */
  stream?: number;
}

/** What the API and the model of a conversation decide about its text. */
export interface Wording {
  filler: Filler;
  hasQuery?: boolean;
}

const TAG_TOKENS = 3;
export const QUERY_TOKENS = 16;
const CHUNK_CHARACTERS = 64;
const MAX_CHUNKS_REMEMBERED = 2_000_000;

/** A prompt starts with a letter, since a word with no space before it may be several tokens. */
export function writePrompt(tokens: number, filler: Filler, random: Random): string {
  return pickRandom(LETTERS, random) + filler.piece(tokens - filler.baseTokens, random).text;
}

/** Letters alone give too few tags: among 200 laps through a dataset, two would probably share one. */
export function writeTag(random: Random): string {
  const words = Array.from({ length: TAG_TOKENS - 1 }, () => pickRandom(WORDS, random));
  return `${pickRandom(LETTERS, random)} ${words.join(' ')} `;
}

type BlockNamespace = (string | number)[];

/** The cold and warm rounds send the same documents. The parts of a mix share nothing. */
function namespaceOf({ part, lap }: Scheduled): BlockNamespace {
  return [part === 'warm' ? 'cold' : (part ?? ''), lap ?? 0];
}

export class Writer {
  readonly #settings: WriterSettings;
  readonly #random: Random;
  readonly #seenBlocks = new Memo<Seen>();
  readonly #seenChunks = new Set<string>();
  #hasSentTools = false;

  constructor(settings: WriterSettings) {
    this.#settings = settings;
    this.#random = seededRandom(settings.salt, 'text', settings.stream ?? 0);
  }

  write(outline: Scheduled, wording: Wording): Conversation {
    const { index, dueMs, part, tools, row } = outline;
    const { salt, sessionHeader } = this.#settings;
    const turns = (outline.play ? [] : outline.turns).map((turn, at) =>
      turn.inputs
        ? this.#batch(turn.inputs, outline, wording)
        : at === 0
          ? this.#firstTurn(turn, outline, wording.filler)
          : this.#laterTurn(turn, wording.filler),
    );
    // The session id is a hash, so that the salt is not sent to the server.
    const id = `${salt} ${part} ${outline.lap} ${outline.session ?? index}`;
    const session: Conversation['session'] = sessionHeader
      ? [sessionHeader, hash('sha1', id).slice(0, 16)]
      : undefined;
    return { index, dueMs, part, tools, session, row, turns };
  }

  /** Gives what is put before the text of a dataset's row, if it may have been sent before. */
  tagOf({ lap = 0 }: Pick<Scheduled, 'lap'>): string {
    const { salt, isTagged, isVerbatim } = this.#settings;
    return (isTagged || lap > 0) && !isVerbatim ? writeTag(seededRandom(salt, 'tag', lap)) : '';
  }

  /** Records what a conversation will leave in the server's cache when another host sends it. */
  pass(outline: Scheduled, { filler }: Wording): void {
    const [turn] = outline.turns;
    const { blocks = [], from = 0, to = 0 } = turn?.sharing ?? {};
    if (turn?.messages) this.#firstTurn(turn, outline, filler);
    for (let at = from; at < to; at++) this.#seenIn(namespaceOf(outline)).add(blocks[at] as number);
  }

  #seenIn(namespace: BlockNamespace): Seen {
    return this.#seenBlocks.get(namespace, () => new Seen());
  }

  /** The server counts the query once with each document, so it takes a part of each one's length. */
  #batch(inputs: OutlineTurn[], outline: Scheduled, { filler, hasQuery }: Wording): Turn {
    const shortest = Math.min(...inputs.map((input) => input.inputTokens)) - filler.baseTokens;
    const query = filler.piece(
      hasQuery ? Math.min(QUERY_TOKENS - 1, shortest / 4) : 0,
      this.#random,
    );
    const turns = inputs.map(({ fillerTokens, lap = outline.lap, ...input }) => {
      const shortened = { ...input, fillerTokens: fillerTokens && fillerTokens - query.tokens };
      const inputTokens = input.inputTokens - (fillerTokens ? query.tokens : 0);
      return this.#firstTurn({ ...shortened, inputTokens }, { ...outline, lap }, filler);
    });
    const texts = turns.map(({ messages }) => messages.map(textOf).join('\n\n'));
    if (hasQuery) texts.unshift(pickRandom(LETTERS, this.#random) + query.text);
    return {
      messages: texts.map((content) => ({ role: 'user', content })),
      inputTokens: Math.round(sumBy(turns, (turn) => turn.inputTokens + query.tokens)),
      outputTokens: 0,
      inputs: inputs.length,
      cachedTokens: sumBy(turns, (turn) => turn.cachedTokens ?? 0) || undefined,
      isEstimated: turns.some((turn) => turn.isEstimated) || undefined,
      leastInputTokens: sumBy(turns, (turn) => turn.leastInputTokens ?? 0) || undefined,
    };
  }

  #laterTurn(
    { messages, fillerTokens = 0, sharing, inputs, ...turn }: OutlineTurn,
    filler: Filler,
  ): Turn {
    if (messages) return { ...turn, messages, leastInputTokens: wordsIn(messages) };
    const content = filler.piece(fillerTokens, this.#random).text.trimStart() || 'a';
    const [call] = turn.calls ?? [];
    const message: Message = call
      ? { role: 'tool', content, tool_call_id: call.id }
      : { role: 'user', content };
    return { ...turn, messages: [message], leastInputTokens: wordsIn([message]) };
  }

  #firstTurn({ inputs, ...turn }: OutlineTurn, outline: Scheduled, filler: Filler): Turn {
    const { messages, fillerTokens = 0, sharing } = turn;
    // A template puts the definitions of tools before the messages.
    const toolTokens =
      outline.tools && this.#hasSentTools ? estimateTokens(JSON.stringify(outline.tools)) : 0;
    this.#hasSentTools ||= outline.tools !== undefined;
    if (messages) return this.#datasetTurn({ ...turn, messages }, outline, toolTokens);

    const { text, tokens, cached } = this.#fillerPrompt(fillerTokens, sharing, outline, filler);
    return {
      messages: [{ role: 'user', content: text }],
      inputTokens: turn.inputTokens - fillerTokens + Math.round(tokens),
      outputTokens: turn.outputTokens,
      cachedTokens: Math.round(cached) + toolTokens || undefined,
      isEstimated: turn.isEstimated || filler.isEstimated || undefined,
      isLimit: turn.isLimit,
    };
  }

  #fillerPrompt(
    wholeLength: number,
    sharing: Sharing | undefined,
    outline: Scheduled,
    filler: Filler,
  ): { text: string; tokens: number; cached: number } {
    const { salt, markers } = this.#settings;
    const hasRoom = markers && wholeLength - filler.baseTokens >= markers.tokens;
    const [marker, markerTokens] = hasRoom
      ? [` ${markers.issue(outline.index)}`, markers.tokens]
      : ['', 0];
    const length = wholeLength - markerTokens;
    const namespace = namespaceOf(outline);
    const seen = this.#seenIn(namespace);
    let text = '';
    let tokens = filler.baseTokens;
    let cached = 0;
    const extend = (amount: number, random: Random): void => {
      text ||= pickRandom(LETTERS, random);
      const piece = filler.piece(amount, random);
      text += piece.text;
      tokens += piece.tokens;
    };

    let isHit = true;
    for (let at = 0; sharing && at < sharing.to - sharing.from && tokens < length; at++) {
      const block = sharing.blocks[sharing.from + at] as number;
      // All prompts share the chat template, so its tokens count as the start of the first block.
      const end = Math.min(length, Math.round((at + 1) * sharing.blockTokens));
      extend(end - tokens, seededRandom(salt, ...namespace, block));
      isHit = seen.add(block) && isHit;
      if (isHit) cached = tokens;
    }
    // A reply that quotes a prompt often quotes its start, so the prompt's own text opens with the marker too.
    if (marker && length - tokens >= 2 * markerTokens) {
      text = (text || pickRandom(LETTERS, this.#random)) + marker;
      tokens += markerTokens;
    }
    if (!text || length - tokens >= 1) extend(length - tokens, this.#random);
    return { text: text + marker, tokens: tokens + markerTokens, cached };
  }

  /**
   * All prompts in one pass through a dataset get the same tag, so that they still share the
   * prefixes that they share in the file.
   */
  #datasetTurn(turn: Turn, { lap, index }: Scheduled, toolTokens: number): Turn {
    const { isVerbatim, markers } = this.#settings;
    const tag = this.tagOf({ lap });
    const hasTag = tag !== '';
    const tagged = hasTag
      ? turn.messages.map((message, at) => (at === 0 ? withText(message, tag, '') : message))
      : turn.messages;
    const last = tagged.at(-1);
    const isMarked = markers && !isVerbatim && last?.role === 'user';
    const messages = isMarked
      ? tagged.with(-1, withText(last, '', ` (${markers.issue(index)})`))
      : tagged;

    const text = messages.map(textOf).join('\n');
    const shared =
      (this.#sharedCharacters(text) / (text.length || 1)) * (turn.inputTokens - toolTokens);
    const inputTokens =
      turn.inputTokens + (hasTag ? TAG_TOKENS : 0) + (isMarked ? markers.tokens + 2 : 0);
    return {
      ...turn,
      messages,
      inputTokens,
      leastInputTokens: turn.isEstimated ? wordsIn(messages) : turn.inputTokens - toolTokens,
      cachedTokens: Math.round(shared) + toolTokens || undefined,
      isEstimated: true,
    };
  }

  #sharedCharacters(text: string): number {
    let shared = 0;
    let chain = '';
    for (let at = 0; at < text.length; at += CHUNK_CHARACTERS) {
      chain = hash('md5', chain + text.slice(at, at + CHUNK_CHARACTERS), 'base64');
      if (this.#seenChunks.has(chain)) shared = Math.min(text.length, at + CHUNK_CHARACTERS);
      else if (this.#seenChunks.size < MAX_CHUNKS_REMEMBERED) this.#seenChunks.add(chain);
    }
    return shared;
  }
}

function withText({ content, ...message }: Message, before: string, after: string): Message {
  const partsOf = (text: string): object[] => (text ? [{ type: 'text', text }] : []);
  return {
    ...message,
    content: Array.isArray(content)
      ? [...partsOf(before), ...content, ...partsOf(after)]
      : before + (content ?? '') + after,
  };
}

/** A word takes at least one token. Templates may drop parts of earlier replies, so those are left out. */
function wordsIn(messages: Message[]): number {
  let words = 0;
  for (const message of messages) {
    const text = message.role === 'assistant' ? '' : textOf(message);
    for (let at = 0; at < text.length; at++) {
      if (text.charCodeAt(at) > 32 && (at === 0 || text.charCodeAt(at - 1) <= 32)) words++;
    }
  }
  return words;
}
