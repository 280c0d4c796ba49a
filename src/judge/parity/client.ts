/** Asks a server for greedy completions with their logprobs, as far as its engine allows. */

import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { omitBy } from 'es-toolkit';
import { ServerError } from '../../core/base/errors.ts';
import { type JsonObject, parseObject } from '../../core/base/json.ts';
import type { Failure } from '../../core/schema/record.ts';
import type { DialectName } from '../../core/schema/settings.ts';
import { type Completion, readCompletion } from '../../measure/apis/logprobs.ts';
import type { Dialect } from '../../measure/engines/engine.ts';
import { DIALECTS } from '../../measure/engines/engines.ts';
import type { Endpoint } from '../../measure/transport/endpoint.ts';
import { ask } from '../../measure/transport/http.ts';
import { requireLogprobs } from './logprobs.ts';

export interface Subject {
  endpoint: Endpoint;
  dialect: DialectName;
  model: string;
  body?: JsonObject;
  timeoutMs: number;
}

export type Prompt = string | number[];

export class RequestError extends ServerError {
  readonly failure: Failure;

  constructor(failure: Failure) {
    super(`A request failed: ${failure.message.replace(/\.$/, '')}.`);
    this.failure = failure;
  }

  /** Whether the server rejected the form of the request. */
  get isRefusal(): boolean {
    return [400, 422].includes(this.failure.http_status ?? 0);
  }
}

export class Client {
  readonly subject: Subject;
  readonly dialect: Dialect;
  readonly #topK: number;
  readonly #signal: AbortSignal;

  constructor(subject: Subject, topK: number, signal: AbortSignal) {
    requireLogprobs(subject.dialect);
    this.subject = subject;
    this.dialect = DIALECTS[subject.dialect];
    this.#topK = topK;
    this.#signal = signal;
  }

  /** The fields in `more` override the engine's own, and a null removes a field. */
  async complete(prompts: Prompt[], maxTokens: number, more: JsonObject = {}): Promise<Completion> {
    const { parity } = this.dialect;
    const fields = {
      model: this.subject.model,
      prompt: prompts.length === 1 ? prompts[0] : prompts,
      max_tokens: maxTokens,
      // These are explicit, because a checkpoint can bring sampling defaults of its own.
      temperature: 0,
      top_p: 1,
      presence_penalty: 0,
      frequency_penalty: 0,
      ...(parity.logprobsIsSwitch
        ? { logprobs: true, top_logprobs: this.#topK }
        : { logprobs: this.#topK }),
      ...(parity.takesCacheSalt && { cache_salt: randomUUID() }),
      ...parity.fields,
      ...more,
      ...this.subject.body,
    };
    const body = omitBy(fields, (value) => value === null);
    const reply = await this.#post('/completions', body);
    const completion = readCompletion(reply, prompts.length, this.dialect);

    completion.generations.forEach(({ inputIds, steps, text }, index) => {
      if (steps.length === 0 && text.trim() !== '') {
        throw new ServerError(
          'The server gives too little to judge by: its completions have no logprobs.',
        );
      }
      const sent = prompts[index];
      if (inputIds && Array.isArray(sent) && !isDeepStrictEqual(inputIds, sent)) {
        throw new ServerError(
          `Choice ${index} echoes other prompt tokens than those that were sent for it.`,
        );
      }
    });
    return completion;
  }

  /** Gets a prompt's token ids from an engine that accepts ids but does not echo them. */
  async tokenize(text: string): Promise<number[] | undefined> {
    const request = this.dialect.parity.tokenize;
    if (!request) return undefined;
    const body = { ...request.fields, model: this.subject.model, [request.textField]: text };
    const tokens = parseObject(await this.#post('/tokenize', body, true))?.tokens;
    return Array.isArray(tokens) && tokens.length > 0 ? tokens.map(Number) : undefined;
  }

  async #post(route: string, body: object, isAtRoot = false): Promise<string> {
    const { endpoint, timeoutMs } = this.subject;
    const answer = await ask(endpoint, { route, isAtRoot, body, timeoutMs }, this.#signal);
    if (answer.failure) throw new RequestError(answer.failure);
    return answer.body;
  }
}
