/** Turns a request into sequences for the engine. */

import type { ServerResponse } from 'node:http';
import { sumBy } from 'es-toolkit';
import { Engine, type Sequence } from './engine.ts';
import { type Fault, type FaultShares, faultsOf, OF_THE_MODEL, UNDER_LOAD } from './faults.ts';
import { Continuation, type Token } from './model.ts';
import type { SimOptions } from './options.ts';
import type { PoolingRequest } from './pooling.ts';
import { PrefixCache } from './prefix-cache.ts';
import { type Choice, FAILURE, refuse, sendWhole, startReply } from './reply.ts';
import { type GenerationRequest, tokenise } from './request.ts';
import { STRUCTURED_TOKENS, startStructuredReply, structuredFor } from './tool-calls.ts';
import type { GeneratingApi } from './wording.ts';

const DEFAULT_OUTPUT_TOKENS = 16;
const SHORT_MEMORY_TOKENS = 1024;
const QUANTISATION_NOISE = 0.5;
const CROSSED_WORDS = 8;

/** A tool call parser has these effects on a stream whose draft tokens were never verified. */
const PARSER_FAULTS: FaultShares = { 'silent-tail': 1, 'empty-responses': 0.04 };

export class Generator {
  readonly #options: SimOptions;
  readonly #cache: PrefixCache;
  readonly #engine: Engine;
  readonly #totals = { promptTokens: 0, cachedTokens: 0 };
  #requests = 0;
  #longRequests = 0;
  /** The end of the previous request's prompt, which a crossed reply quotes. */
  #lastWords: string[] = [];

  constructor(options: SimOptions) {
    this.#options = options;
    this.#cache = new PrefixCache(options.cacheTokens);
    this.#engine = new Engine(options);
  }

  /** Renders the metrics in Prometheus's text format, under the names that vLLM uses. */
  metrics(): string {
    const values = {
      ...this.#engine.metrics(),
      prompt_tokens_total: this.#totals.promptTokens,
      prefix_cache_queries_total: this.#totals.promptTokens,
      prefix_cache_hits_total: this.#totals.cachedTokens,
    };
    return Object.entries(values)
      .map(([name, value]) => `sim:${name} ${value}\n`)
      .join('');
  }

  /** Each input is a sequence that ends with its prefill. */
  pool({ model, prompts, reply }: PoolingRequest, response: ServerResponse): void {
    const faults = this.#faultsFor(prompts.length);
    const refusal = this.#refusalOf({ model }, prompts, 0, faults);
    if (refusal) {
      refuse(response, ...refusal);
      return;
    }
    const tokens = sumBy(prompts, (prompt) => prompt.length);
    this.#totals.promptTokens += tokens;
    const values = prompts.map((prompt) =>
      Math.exp(new Continuation(this.#options.weights, prompt).take(0).logprob),
    );
    if (faults.has('missing-results')) values.pop();
    if (faults.has('broken-results')) values[0] = Number.NaN;

    let unfinished = prompts.length;
    const onTokens = (): void => {
      if (--unfinished > 0) return;
      sendWhole(response, faults, faults.has('stream-error') ? FAILURE : reply(values, tokens));
    };
    const sequences = prompts.map(({ length }) => ({
      prefillTokens: length,
      outputTokens: 1,
      onTokens,
    }));
    this.#submit(sequences, response);
  }

  generate(request: GenerationRequest, api: GeneratingApi, response: ServerResponse): void {
    const { model = this.#options.model } = request;
    const asked = request.max_completion_tokens ?? request.max_tokens ?? DEFAULT_OUTPUT_TOKENS;
    const faults = this.#faultsFor(asked);
    const prompts = tokenise(request, faults);

    const refusal = this.#refusalOf(request, prompts, asked, faults);
    if (refusal) {
      refuse(response, ...refusal);
      return;
    }

    if (faults.has('drift')) this.#engine.leak();
    const structured = asked >= STRUCTURED_TOKENS ? structuredFor(request, faults) : undefined;
    const usual = faults.has('short-output') ? Math.ceil(asked / 2) : asked;
    const outputTokens = structured ? STRUCTURED_TOKENS : usual;
    const choices = prompts.map((prompt) => this.#admit(prompt, request, faults));
    const id = `sim-${++this.#requests}`;
    const plan = {
      id,
      model,
      isChat: api.isChat,
      wording: api.wording(),
      request,
      faults,
      choices,
      outputTokens,
    };
    const onTokens = structured
      ? startStructuredReply(response, plan, structured)
      : startReply(response, plan);
    const text = request.messages?.at(-1)?.content ?? String(request.prompt);
    this.#lastWords = text.slice(-200).split(/\s+/).slice(-CROSSED_WORDS);
    const sequences = choices.map(({ inputTokens, cachedTokens }) => ({
      prefillTokens: inputTokens - cachedTokens,
      outputTokens,
      onTokens,
    }));
    this.#submit(sequences, response);
  }

  #submit(sequences: Sequence[], response: ServerResponse): void {
    response.on('close', () => {
      for (const sequence of sequences) this.#engine.cancel(sequence);
    });
    for (const sequence of sequences) this.#engine.submit(sequence);
  }

  /** Requests for one token or of one input are spared, so that a client's probes find a server that looks healthy. */
  #faultsFor(asked: number): Set<Fault> {
    const { fault = {}, toolCallParser } = this.#options;
    if (asked === 1) return new Set(OF_THE_MODEL.filter((name) => fault[name] === 1));
    const faults = faultsOf(++this.#longRequests, {
      ...(toolCallParser && PARSER_FAULTS),
      ...fault,
    });
    if (this.#engine.size + 1 < UNDER_LOAD.requests)
      for (const name of UNDER_LOAD.faults) faults.delete(name);
    return faults;
  }

  #refusalOf(
    request: GenerationRequest,
    prompts: number[][],
    asked: number,
    faults: Set<Fault>,
  ): [status: number, message: string] | undefined {
    const { model, adapters = [], context } = this.#options;
    const longest = Math.max(...prompts.map((prompt) => prompt.length));
    if (![model, ...adapters].includes(request.model ?? model))
      return [404, `The model "${request.model}" does not exist.`];
    if (request.stream && prompts.length > 1) return [400, 'A stream takes one prompt.'];
    if (longest + asked > context)
      return [
        400,
        `${longest} prompt tokens and ${asked} new ones exceed the context of ${context}.`,
      ];
    if (faults.has('failed-requests')) return [500, 'simulated failure'];
    return faults.has('throttled') ? [429, 'simulated rate limit'] : undefined;
  }

  #admit(prompt: number[], request: GenerationRequest, faults: Set<Fault>): Choice {
    const inputTokens = Math.round(prompt.length * (faults.has('input-drift') ? 1.1 : 1));
    const falseHits = faults.has('cache-hits') ? Math.floor(inputTokens / 2) : 0;
    const cachedTokens = Math.max(this.#cache.admit(prompt, request.cache_salt ?? ''), falseHits);
    this.#totals.promptTokens += inputTokens * (faults.has('token-mismatch') ? 2 : 1);
    this.#totals.cachedTokens += cachedTokens;

    const isOther =
      faults.has('wrong-under-load') || (faults.has('stale-cache') && cachedTokens > 0);
    const weights = this.#options.weights + Number(isOther);
    const noise = faults.has('quantised') ? QUANTISATION_NOISE : 0;
    const script = faults.has('crossed-replies')
      ? this.#lastWords
      : faults.has('collapse')
        ? ['!']
        : [];
    const seen = faults.has('short-memory') ? prompt.slice(-SHORT_MEMORY_TOKENS) : prompt;
    const scorer = new Continuation(weights, [], { noise });
    const scoreNext = (id: number): Token[] => {
      const top = scorer.rank(request.prompt_logprobs ?? 0);
      scorer.follow(id);
      return top;
    };
    return {
      prompt,
      inputTokens,
      cachedTokens,
      continuation: new Continuation(weights, seen, { noise, script }),
      promptScores:
        request.prompt_logprobs && !faults.has('no-logprobs') ? prompt.map(scoreNext) : undefined,
    };
  }
}
