/** Asks a server for greedy completions with their logprobs, as far as its engine allows. */

import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { mapValues, omitBy } from 'es-toolkit';
import { ServerError } from '../../core/base/errors.ts';
import { type JsonObject, parseObject } from '../../core/base/json.ts';
import type { Api } from '../../core/schema/apis.ts';
import type { Message } from '../../core/schema/conversation.ts';
import type { Failure } from '../../core/schema/record.ts';
import type { DialectName } from '../../core/schema/settings.ts';
import { type Answer, readAnswer } from '../../measure/apis/answer.ts';
import { API_DEFINITIONS } from '../../measure/apis/apis.ts';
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
  /** The server is known to want this field, and not its dialect's. */
  chatLimitField?: Dialect['chatLimitField'];
}

export type Prompt = string | number[];

/** A request for one answer. It goes through the chat API if it has messages. */
export interface Question {
  prompt?: Prompt;
  messages?: Message[];
  maxTokens: number;
  isStreamed?: boolean;
  wantsLogprobs?: boolean;
  /** Requests with the same key may share the server's cache. One without a key avoids it, where the engine can. */
  cacheKey?: string;
  /** These fields, such as `tools`, override the engine's own, and a null removes one. */
  more?: JsonObject;
}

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
  /** This is unknown until the server has answered a request that wants them. */
  #takesLogprobs: boolean | undefined;

  constructor(subject: Subject, topK: number, signal: AbortSignal) {
    this.subject = subject;
    this.dialect = DIALECTS[subject.dialect];
    this.#topK = topK;
    this.#signal = signal;
  }

  /** The fields in `more` override the engine's own, and a null removes a field. */
  async complete(prompts: Prompt[], maxTokens: number, more: JsonObject = {}): Promise<Completion> {
    requireLogprobs(this.subject.dialect);
    const body = this.#bodyOf({
      prompt: prompts.length === 1 ? prompts[0] : prompts,
      max_tokens: maxTokens,
      ...this.#logprobsFields('completions'),
      ...this.dialect.parity.idFields?.completions,
      ...this.dialect.parity.idOnlyFields,
      ...more,
    });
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

  /** These fields undo `idOnlyFields`, so that candidates come with their texts. */
  get textFields(): JsonObject {
    return mapValues(this.dialect.parity.idOnlyFields ?? {}, () => null);
  }

  /** If the server refuses to give logprobs, the answer has none. */
  async answer(question: Question): Promise<Answer> {
    const { prompt, messages, maxTokens, isStreamed = false, cacheKey, more } = question;
    const api = messages ? 'chat' : 'completions';
    const send = async (logprobs: JsonObject): Promise<Answer> => {
      const fields = {
        ...(messages
          ? { messages, [this.subject.chatLimitField ?? this.dialect.chatLimitField]: maxTokens }
          : { prompt, max_tokens: maxTokens }),
        ...(isStreamed && { stream: true, stream_options: { include_usage: true } }),
        ...((messages || !isStreamed) && this.dialect.parity.idFields?.[api]),
        ...logprobs,
        ...more,
      };
      const reply = await this.#post(API_DEFINITIONS[api].route, this.#bodyOf(fields, cacheKey));
      return readAnswer(reply, isStreamed, this.dialect);
    };
    if (!question.wantsLogprobs || this.#takesLogprobs === false) return send({});
    try {
      const answer = await send(this.#logprobsFields(api));
      this.#takesLogprobs = true;
      return answer;
    } catch (error) {
      if (!(error instanceof RequestError && error.isRefusal)) throw error;
      // A server that gives logprobs may still refuse them with tools, or in a stream.
      const answer = await send({});
      this.#takesLogprobs ??= false;
      return answer;
    }
  }

  /** Gets a prompt's token ids from an engine that accepts ids but does not echo them. */
  async tokenize(text: string): Promise<number[] | undefined> {
    const request = this.dialect.parity.tokenize;
    if (!request) return undefined;
    const body = { ...request.fields, model: this.subject.model, [request.textField]: text };
    const tokens = parseObject(await this.#post('/tokenize', body, true))?.tokens;
    return Array.isArray(tokens) && tokens.length > 0 ? tokens.map(Number) : undefined;
  }

  #logprobsFields(api: Api): JsonObject {
    return api === 'chat' || this.dialect.parity.logprobsIsSwitch
      ? { logprobs: true, top_logprobs: this.#topK }
      : { logprobs: this.#topK };
  }

  #bodyOf(own: JsonObject, cacheKey?: string): JsonObject {
    const { parity } = this.dialect;
    const fields = {
      model: this.subject.model,
      // These are explicit, because a checkpoint can bring sampling defaults of its own.
      temperature: 0,
      top_p: 1,
      presence_penalty: 0,
      frequency_penalty: 0,
      ...(parity.takesCacheSalt && { cache_salt: cacheKey ?? randomUUID() }),
      ...(cacheKey === undefined && parity.uncachedFields),
      ...parity.fields,
      ...own,
      ...this.subject.body,
    };
    return omitBy(fields, (value) => value === null);
  }

  async #post(route: string, body: object, isAtRoot = false): Promise<string> {
    const { endpoint, timeoutMs } = this.subject;
    const answer = await ask(endpoint, { route, isAtRoot, body, timeoutMs }, this.#signal);
    if (answer.failure) throw new RequestError(answer.failure);
    return answer.body;
  }
}
