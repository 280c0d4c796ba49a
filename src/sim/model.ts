/** Stands in for a language model. The next word is a hash of all the words before it. */

export interface Token {
  id: number;
  text: string;
  logprob: number;
}

const WORDS = (
  'the engine turns and needle climbs while every token is weighed on a steady road with no wind ' +
  'so that each run reads true as oil warms belts hum gears mesh or brakes bite hard'
).split(' ');

/** The size is prime, so that any stride reaches every word. */
const VOCABULARY = 31;
const IDS = new Map(WORDS.slice(0, VOCABULARY).map((word, id) => [word, id]));

function mix(state: number, value: number): number {
  const mixed = Math.imul(state ^ (value + 0x9e3779b9), 0x85ebca6b);
  return Math.imul(mixed ^ (mixed >>> 15), 0xc2b2ae35) >>> 0;
}

export function idOf(word: string): number {
  let hash = 0;
  for (let at = 0; at < word.length; at++) hash = mix(hash, word.charCodeAt(at));
  return IDS.get(word) ?? VOCABULARY + (hash % 1_000_000);
}

/** How a faulty engine departs from the model. */
export interface Departures {
  /** Each logprob moves by up to this much. */
  noise?: number;
  /** The reply has these words, over and over. */
  script?: string[];
}

export class Continuation {
  #state: number;
  #taken = 0;
  readonly #departures: Departures;

  constructor(weights: number, prompt: number[], departures: Departures = {}) {
    this.#state = prompt.reduce(mix, mix(0, weights));
    this.#departures = departures;
  }

  /** Gives the likeliest next tokens, best first. Each is less likely than the one before by the same factor. */
  rank(count: number): Token[] {
    const state = this.#state;
    const { noise = 0 } = this.#departures;
    const gap = 0.05 + ((state >>> 8) % 1000) / 300;
    const stride = 1 + ((state >>> 20) % (VOCABULARY - 1));
    const tokens = Array.from(
      { length: noise ? VOCABULARY : Math.min(count, VOCABULARY) },
      (_, rank) => {
        const id = (state + rank * stride) % VOCABULARY;
        return { id, text: ` ${WORDS[id]}`, logprob: Math.log(1 - Math.exp(-gap)) - rank * gap };
      },
    );
    return noise ? withNoise(tokens, noise, state).slice(0, count) : tokens;
  }

  take(rank: number): Token {
    const { script = [] } = this.#departures;
    const word = script[this.#taken++ % script.length];
    const token = word
      ? { id: idOf(word), text: ` ${word}`, logprob: 0 }
      : (this.rank(rank + 1)[rank] as Token);
    this.follow(token.id);
    return token;
  }

  follow(id: number): void {
    this.#state = mix(this.#state, id);
  }
}

/** The tokens keep the probability that they have together. */
function withNoise(tokens: Token[], noise: number, state: number): Token[] {
  const moved = tokens.map((token) => ({
    ...token,
    logprob: token.logprob + noise * (mix(state, token.id + VOCABULARY) / 2 ** 31 - 1),
  }));
  const massOf = (all: Token[]): number =>
    all.reduce((sum, { logprob }) => sum + Math.exp(logprob), 0);
  const shift = Math.log(massOf(tokens) / massOf(moved));
  return moved
    .map((token) => ({ ...token, logprob: token.logprob + shift }))
    .sort((a, b) => b.logprob - a.logprob);
}
