import { hash } from 'node:crypto';

const BLOCK_TOKENS = 16;

/** Caches whole blocks of a prompt as vLLM does, each keyed by a hash of the prompt up to its end. */
export class PrefixCache {
  /** The blocks are in order of last use. */
  readonly #blocks = new Set<string>();
  readonly #maxBlocks: number;

  constructor(capacityTokens: number) {
    this.#maxBlocks = Math.floor(capacityTokens / BLOCK_TOKENS);
  }

  /** Stores the prompt, and returns how many of its tokens were there already under the same salt. */
  admit(tokens: readonly number[], salt: string): number {
    const names: string[] = [];
    // The last token is always computed, since the first output comes from it.
    for (let end = BLOCK_TOKENS; end < tokens.length; end += BLOCK_TOKENS) {
      names.push(
        hash('sha1', `${names.at(-1) ?? salt} ${tokens.slice(end - BLOCK_TOKENS, end).join(' ')}`),
      );
    }
    const firstMiss = names.findIndex((name) => !this.#blocks.has(name));

    // The blocks are stored in reverse, so that a prompt's end is evicted before its start.
    for (const name of names.toReversed()) {
      this.#blocks.delete(name);
      this.#blocks.add(name);
    }
    for (const oldest of this.#blocks) {
      if (this.#blocks.size <= this.#maxBlocks) break;
      this.#blocks.delete(oldest);
    }
    return (firstMiss < 0 ? names.length : firstMiss) * BLOCK_TOKENS;
  }
}
