/**
 * Writes the requests of agents' sessions. A context may have a million tokens, so no text is kept: each block
 * is a stretch of one pool of words, which its id chooses, and a request is copied together when it is due.
 */

import { hash } from 'node:crypto';
import { pickRandom, seededRandom } from '../../../core/base/random.ts';
import type { Conversation } from '../../../core/schema/conversation.ts';
import type { RequestShape } from '../../../core/schema/request-shape.ts';
import {
  idsOf,
  type Play,
  type Session,
  type SessionMessage,
  type SessionReplay,
  type SessionRequest,
} from '../../../core/schema/session.ts';
import { API_DEFINITIONS } from '../../apis/apis.ts';
import { bodyOf, headOf } from '../../transport/serialise.ts';

const POOL_WORDS = 2 ** 18;

/** Longer text is put together from stretches of this many words. */
const STRETCH_WORDS = 1024;

/** This stands for each message's text while the API's row writes the body around it. */
const PLACEHOLDER = '\u0001\u0002';
const WRITTEN_PLACEHOLDER = JSON.stringify(PLACEHOLDER).slice(1, -1);

/** Mixes two numbers into one of 32 bits, as MurmurHash3 ends. */
function mix(a: number, b: number): number {
  let mixed = Math.imul(a ^ Math.imul(b, 0x9e3779b1), 0x85ebca6b);
  mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
  return (mixed ^ (mixed >>> 16)) >>> 0;
}

interface Asked {
  shape: RequestShape;
  play: Play;
  index: number;
  maxTokens: number;
  header: Conversation['session'];
}

export class SessionPrompts {
  readonly #replay: SessionReplay;
  readonly #pool: Buffer;
  /** Each word starts with its space at this offset. */
  readonly #starts = new Uint32Array(POOL_WORDS + STRETCH_WORDS + 1);
  readonly #seeds: number[];

  constructor(replay: SessionReplay) {
    const { salt, words, sessions } = replay;
    const random = seededRandom(salt, 'pool');
    const drawn = Array.from(
      { length: POOL_WORDS + STRETCH_WORDS },
      () => ` ${pickRandom(words, random)}`,
    );
    for (const [at, word] of drawn.entries())
      this.#starts[at + 1] = (this.#starts[at] as number) + word.length;
    this.#replay = replay;
    this.#pool = Buffer.from(drawn.join(''), 'latin1');
    this.#seeds = sessions.map(({ id }) => Math.floor(2 ** 32 * seededRandom(salt, id)()));
  }

  write({ shape, play, index, maxTokens, header }: Asked): Buffer {
    const session = this.#replay.sessions[play.session] as Session;
    const request = session.requests[index] as SessionRequest;
    const messages: SessionMessage[] = [];
    for (let at = session.messages[request.lastMessage]; at; at = session.messages[at.previous])
      messages.push(at);
    messages.reverse();

    const marker = play.isMarked
      ? `[rid:${hash('sha1', `${this.#replay.salt} ${play.number}`).slice(0, 12)}]\n\n`
      : '';
    const firstOfUser = messages.findIndex(({ role }) => role === 'user');
    const written = messages.map(({ role }, at) => ({
      role,
      content: (at === firstOfUser ? marker : '') + PLACEHOLDER,
    }));
    const varying = API_DEFINITIONS[shape.api].body(
      { messages: written, maxTokens },
      shape.dialect,
    );
    const around = bodyOf(shape, varying, maxTokens).split(WRITTEN_PLACEHOLDER);

    const texts = this.#stretchesOf(play, index, messages);
    let length = around.reduce((sum, piece) => sum + Buffer.byteLength(piece), 0);
    for (const stretches of texts)
      for (let at = 0; at < stretches.length; at += 2)
        length += (stretches[at + 1] as number) - (stretches[at] as number);

    const head = headOf(shape, header, length);
    const bytes = Buffer.allocUnsafe(head.length + length);
    let end = bytes.write(head, 'latin1');
    for (const [message, piece] of around.entries()) {
      end += bytes.write(piece, end);
      const stretches = texts[message] ?? [];
      for (let at = 0; at < stretches.length; at += 2)
        end += this.#pool.copy(bytes, end, stretches[at], stretches[at + 1]);
    }
    return bytes;
  }

  /** Gives each message's text, as pairs of offsets into the pool. */
  #stretchesOf(play: Play, index: number, messages: SessionMessage[]): number[][] {
    const { sessions, tokensPerWord } = this.#replay;
    const { blockTokens, requests } = sessions[play.session] as Session;
    const { blocks, inputTokens } = requests[index] as SessionRequest;
    const seed = this.#seeds[play.session] as number;
    const texts = messages.map((): number[] => []);
    let [message, words] = [0, 0];
    const extendTo = (tokens: number, key: number, least = 0): void => {
      const wanted = Math.max(words + least, Math.round(tokens / tokensPerWord));
      for (let part = 0; words < wanted; part++) {
        const [first, count] = [
          mix(key, part) % POOL_WORDS,
          Math.min(STRETCH_WORDS, wanted - words),
        ];
        texts[message]?.push(this.#starts[first] as number, this.#starts[first + count] as number);
        words += count;
      }
    };

    let block = 0;
    for (const id of idsOf(blocks)) {
      while (block >= (messages[message] as SessionMessage).toBlock) message++;
      extendTo(++block * blockTokens, mix(seed, id));
    }
    message = messages.length - 1;
    extendTo(inputTokens, mix(~seed, index), texts[message]?.length ? 0 : 1);
    return texts;
  }
}
