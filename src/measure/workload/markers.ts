/**
 * Gives each conversation a phrase that no other has, and finds such phrases in replies. A marker is made of
 * filler words, so that it changes no prompt's length, and it spells its conversation's index, so that none is stored.
 */

import { seededRandom } from '../../core/base/random.ts';
import type { Calibration } from './calibrate.ts';

/** Indices have this many bits, which is enough for the 10 million requests that a load may have. */
const INDEX_BITS = 24;

/** Words that a model strings together pass for the marker of a given index once in 2 to this power. */
const CHECK_BITS = 30;

/** The indices from here on are for requests that are no part of the load. */
export const FIRST_SPARE_INDEX = 2 ** INDEX_BITS - 64;

export class Markers {
  readonly tokens: number;
  readonly #salt: string;
  readonly #words: readonly string[];
  readonly #digits: Map<string, number>;
  readonly #indexLength: number;
  readonly #checkLength: number;
  #highest = -1;

  constructor(
    salt: string,
    { words, tokensPerWord }: Pick<Calibration, 'words' | 'tokensPerWord'>,
  ) {
    this.#salt = salt;
    this.#words = words;
    this.#digits = new Map(words.map((word, digit) => [word, digit]));
    this.#indexLength = Math.ceil(INDEX_BITS / Math.log2(words.length));
    this.#checkLength = Math.ceil(CHECK_BITS / Math.log2(words.length));
    this.tokens = (this.#indexLength + this.#checkLength) * tokensPerWord;
  }

  issue(index: number): string {
    if (index < FIRST_SPARE_INDEX) this.#highest = Math.max(this.#highest, index);
    return this.markerOf(index);
  }

  /** Each digit of the index is shifted by a random one, so that the markers of neighbours have nothing in common. */
  markerOf(index: number): string {
    const base = this.#words.length;
    const random = seededRandom(this.#salt, 'marker', index);
    const check = Array.from({ length: this.#checkLength }, () => Math.floor(random() * base));
    const shifted = check
      .slice(0, this.#indexLength)
      .map((shift, place) => (Math.floor(index / base ** place) + shift) % base);
    return [...check, ...shifted].map((digit) => this.#words[digit]).join(' ');
  }

  /** Gives the index of the first marker in the text that is not `own`. Letter case and punctuation do not count. */
  findOther(text: string, own: number | undefined): number | undefined {
    const base = this.#words.length;
    const length = this.#checkLength + this.#indexLength;
    const words = text.toLowerCase().split(/[^a-z]+/);
    const digits = words.map((word) => this.#digits.get(word) ?? -1);
    for (let end = 0, run = 0; end < digits.length; end++) {
      run = digits[end] === -1 ? 0 : run + 1;
      if (run < length) continue;
      const start = end + 1 - length;
      let index = 0;
      for (let place = this.#indexLength - 1; place >= 0; place--) {
        const shifted = digits[start + this.#checkLength + place] as number;
        index = index * base + ((shifted - (digits[start + place] as number) + base) % base);
      }
      const isIssued =
        index <= this.#highest || (index >= FIRST_SPARE_INDEX && index < 2 ** INDEX_BITS);
      if (
        isIssued &&
        index !== own &&
        this.markerOf(index) === words.slice(start, end + 1).join(' ')
      )
        return index;
    }
    return undefined;
  }
}
