/**
 * Sends groups of prompts until each is checked to the end of its reference, in a form that the
 * server accepts.
 */

import { ServerError } from '../../core/base/errors.ts';
import type { RecordedPrompt, Reference } from '../../core/schema/reference.ts';
import type { Generation } from '../../measure/apis/logprobs.ts';
import { type Client, type Prompt, RequestError } from './client.ts';
import type { Walk } from './walk.ts';

export function hasIds({ input_ids, steps }: RecordedPrompt): boolean {
  return input_ids !== undefined && steps.every(({ id }) => id !== undefined);
}

/** Gives the prompt followed by the reference's output before `position`, unless a token of that has no text. */
export function promptUpTo(
  { prompt, input_ids = [], steps }: RecordedPrompt,
  position: number,
  asIds: boolean,
): Prompt | undefined {
  const prefix = steps.slice(0, position);
  if (asIds) return [...input_ids, ...prefix.map(({ id }) => id as number)];
  const texts = prefix.map(({ text }) => text);
  return texts.includes(undefined) ? undefined : prompt + texts.join('');
}

export class ParityRequester {
  readonly notes = new Set<string>();
  readonly #client: Client;
  #sendsIds: boolean;
  #sendsLists: boolean;
  #hasAnswered = false;

  constructor(client: Client, reference: Reference) {
    const { takesIds, takesLists } = client.dialect.parity;
    this.#client = client;
    this.#sendsLists = takesLists;
    this.#sendsIds = takesIds && reference.prompts.every(hasIds);
  }

  /** A finished prompt is sent again with the others, so that the batch keeps its size. */
  async complete(group: Walk[]): Promise<void> {
    for (;;) {
      for (const walk of group)
        if (!walk.isDone && !this.#promptOf(walk, walk.position)) walk.abandon();
      const open = group.filter((walk) => !walk.isDone);
      if (open.length === 0) return;

      const starts = group.map((walk) => (walk.isDone ? 0 : walk.position));
      const maxTokens = Math.max(...open.map((walk) => walk.expected.length - walk.position));
      const generations = await this.#send(
        () => group.map((walk, at) => this.#promptOf(walk, starts[at] ?? 0) ?? ''),
        maxTokens,
      );

      for (const walk of open) {
        const at = group.indexOf(walk);
        const generation = generations[at] as Generation;
        requireComparableTokens(walk, generation);
        walk.advance(generation);
        const hasWrongToken = walk.verdict === 'FAIL' && !walk.hasWrongText;
        if (hasWrongToken && (await this.#isRetokenised(walk, starts[at] ?? 0))) walk.forgive();
      }
    }
  }

  #promptOf({ recorded }: Walk, position: number): Prompt | undefined {
    return promptUpTo(recorded, position, this.#sendsIds);
  }

  /**
   * If an unknown engine rejects the request, we retry with text instead of token ids, and then
   * with one prompt per request.
   */
  async #send(promptsOf: () => Prompt[], maxTokens: number): Promise<Generation[]> {
    const prompts = promptsOf();
    const requests = this.#sendsLists ? [prompts] : prompts.map((prompt) => [prompt]);
    if (requests.length > 1) {
      this.notes.add(
        'The server takes one prompt to a request, so each batch went as requests at the same time.',
      );
    }
    try {
      const completions = await Promise.all(
        requests.map((list) => this.#client.complete(list, maxTokens)),
      );
      this.#hasAnswered = true;
      return completions.flatMap(({ generations }) => generations);
    } catch (error) {
      const isRefusal = error instanceof RequestError && error.isRefusal;
      if (!isRefusal || !this.#client.dialect.parity.isGuessed) throw error;
      if (this.#sendsIds && !this.#hasAnswered) this.#sendsIds = false;
      else if (this.#sendsLists && prompts.length > 1) this.#sendsLists = false;
      else throw error;
      return this.#send(promptsOf, maxTokens);
    }
  }

  /**
   * A prompt joined with output text can tokenize differently, and then the model was given another
   * input than the reference was.
   */
  async #isRetokenised(walk: Walk, start: number): Promise<boolean> {
    if (this.#sendsIds || start === 0) return false;
    const lengthAt = async (position: number): Promise<number> =>
      (await this.#client.complete([this.#promptOf(walk, position) ?? ''], 1)).usage.input ??
      Number.NaN;
    const added = (await lengthAt(start)) - (await lengthAt(0));
    return added > 0 && added !== start;
  }
}

function requireComparableTokens(
  { expected: [ours] }: Walk,
  { steps: [theirs] }: Generation,
): void {
  if (!ours || !theirs || ours.end) return;
  const bothHave = (field: 'id' | 'text'): boolean =>
    ours[field] !== undefined && theirs[field] !== undefined;
  if (bothHave('id') || bothHave('text')) return;
  throw new ServerError(
    'The server gives too little to judge by: one side names tokens only by id, and the other only by text.',
  );
}
