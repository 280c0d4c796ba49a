/** Measures with `bench` the load that `vllm bench serve` would send. */

import { isUndefined, omitBy } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { resolveRequest } from '../../core/options/resolve-request.ts';
import type { Controls } from '../../core/schema/events.ts';
import { prepareTarget } from '../../measure/server/target.ts';
import { resolveEndpoint } from '../../measure/transport/endpoint.ts';
import { type BenchOptions, keyVariableIn, type Measured, measure } from './measure.ts';
import { backendOf, type ServeFlags, type Variant } from './serve-flags.ts';
import { SPECULATION_COUNTERS } from './serve-speculation.ts';

/**
 * This is vLLM's own timeout. Without a limit on concurrency, a request can wait that long in the
 * server's queue.
 */
const TIMEOUT = '6h';

export async function measureServing(flags: ServeFlags, controls: Controls): Promise<Measured> {
  const { variant, datasetName = variant === 'vllm' ? 'random' : 'sharegpt' } = flags;
  const { requestRate, burstiness, maxConcurrency, numPrompts, readyCheckTimeoutSec } = flags;
  const isChat = backendOf(flags) === 'openai-chat';
  const isTemplated =
    flags.useChatTemplate || (datasetName === 'custom' && !flags.skipChatTemplate);
  if (isTemplated && !isChat)
    controls.emit({
      kind: 'remark',
      message: 'The server applies the chat template, so requests go to its chat API.',
    });

  const server = { url: urlOf(flags, isChat), headers: flags.header };
  const model = flags.servedModelName ?? flags.model;
  // vLLM's lengths leave out a template that the server adds, and ours count it.
  const templateTokens = async (): Promise<number> => {
    if (!isChat || flags.useChatTemplate) return 0;
    const startupMs = 1000 * (readyCheckTimeoutSec ?? 0) || undefined;
    const endpoint = resolveEndpoint(
      { ...server, apiKeyEnv: keyVariableIn(controls.env) },
      controls.env,
    );
    const request = resolveRequest({ api: 'chat', body: flags.extraBody });
    return (await prepareTarget({ endpoint, model, request, startupMs }, undefined, controls))
      .engine.template_tokens;
  };
  const isGenerated = datasetName === 'random' || datasetName === 'prefix_repetition';
  const pace: BenchOptions = Number.isFinite(requestRate)
    ? {
        rate: requestRate,
        concurrency: maxConcurrency,
        ...(Number.isFinite(burstiness)
          ? burstiness !== 1 && { burstiness }
          : { arrivals: 'constant' }),
      }
    : { concurrency: Math.min(maxConcurrency ?? numPrompts, numPrompts) };

  const options: BenchOptions = {
    ...server,
    ...pace,
    model,
    tokenizer: flags.tokenizer,
    seed: flags.seed,
    out: flags.out,
    ...(isGenerated ? generated(flags, await templateTokens()) : fromFile(flags, datasetName)),
    api: isChat || isTemplated ? 'chat' : 'completions',
    requests: numPrompts,
    warmup: flags.numWarmups,
    timeout: TIMEOUT,
    firstTokenTimeout: TIMEOUT,
    startupTimeout: readyCheckTimeoutSec ? `${readyCheckTimeoutSec}s` : undefined,
    ignoreEos: flags.ignoreEos ?? (variant === 'vllm' && datasetName === 'random'),
    temperature: flags.temperature,
    body: bodyOf(flags, isChat, isTemplated),
  };
  // These are the lengths that vLLM keeps of ShareGPT.
  const rowLimits = {
    minInput: 4,
    maxInput: 1024,
    minOutput: options.outputTokens ? 1 : 4,
    maxTotal: 2048,
  };
  return measure(options, controls, {
    rowLimits: datasetName === 'sharegpt' ? rowLimits : undefined,
    counters: variant === 'vllm' ? SPECULATION_COUNTERS : undefined,
  });
}

function urlOf({ baseUrl, host, port, endpoint }: ServeFlags, isChat: boolean): string {
  const route = isChat ? '/chat/completions' : '/completions';
  const path = endpoint ?? `/v1${route}`;
  if (!path.endsWith(route) || path.endsWith('/chat/completions') !== isChat)
    throw new UsageError(`--endpoint: with this --backend it must be like /v1${route}.`);
  return `${baseUrl?.replace(/\/$/, '') ?? `http://${host.includes(':') ? `[${host}]` : host}:${port}`}${path}`;
}

/** `isChat` is the backend that the script chose. A templated prompt goes to chat whatever it chose. */
function bodyOf(flags: ServeFlags, isChat: boolean, isTemplated: boolean): Record<string, unknown> {
  // Both tools ask for logprobs only in completions. Chat has other fields for the same work.
  const logprobs = isChat ? undefined : flags.logprobs;
  // vLLM's completions turn off a penalty that the model's own generation config may set.
  const defaultPenalty = flags.variant === 'vllm' && !isChat ? 1 : undefined;
  const fields = {
    top_p: flags.topP,
    top_k: flags.topK,
    min_p: flags.minP,
    ...(isTemplated && logprobs !== undefined
      ? { logprobs: true, top_logprobs: logprobs }
      : { logprobs }),
    frequency_penalty: flags.frequencyPenalty,
    presence_penalty: flags.presencePenalty,
    repetition_penalty: flags.repetitionPenalty ?? defaultPenalty,
    // vLLM leaves the temperature to the server, and InferenceX sends 0.
    temperature: flags.temperature === undefined && flags.variant === 'vllm' ? null : undefined,
  };
  return { ...omitBy(fields, isUndefined), ...flags.extraBody };
}

/**
 * Returns the least and the greatest length. A ratio of 0.8 means 20% to 180% in vLLM, and 80% to
 * 100% in InferenceX.
 */
function rangeOf(length: number, ratio: number | undefined, variant: Variant): [number, number] {
  if (ratio === undefined) return [length, length];
  if (variant === 'inferencex') return [Math.max(1, Math.floor(length * ratio)), length];
  if (ratio === 1)
    throw new UsageError(
      '--random-range-ratio must be below 1. For fixed lengths it is 0, unlike in InferenceX and older vLLM.',
    );
  return [Math.max(1, Math.floor(length * (1 - ratio))), Math.ceil(length * (1 + ratio))];
}

function generated(flags: ServeFlags, templateTokens: number): BenchOptions {
  const { variant, randomRangeRatio: ratio, inputLen, outputLen } = flags;
  if (flags.datasetPath)
    throw new UsageError('--dataset-path needs --dataset-name sharegpt or custom.');
  if (flags.datasetName === 'prefix_repetition') {
    const prefix = templateTokens + flags.prefixRepetitionPrefixLen;
    return {
      scenario: `D(${prefix + flags.prefixRepetitionSuffixLen},${outputLen ?? flags.prefixRepetitionOutputLen})`,
      prefix,
      prefixes: flags.prefixRepetitionNumPrefixes,
    };
  }

  const added = templateTokens + flags.randomPrefixLen;
  const [inMin, inMax] = rangeOf(inputLen ?? flags.randomInputLen, ratio?.input, variant);
  const [outMin, outMax] = rangeOf(outputLen ?? flags.randomOutputLen, ratio?.output, variant);
  return {
    scenario:
      inMin === inMax && outMin === outMax
        ? `D(${added + inMin},${outMin})`
        : `U(${added + inMin},${added + inMax + 1})/(${outMin},${outMax + 1})`,
    prefix: flags.randomPrefixLen > 0 ? added : undefined,
  };
}

function fromFile(flags: ServeFlags, name: string): BenchOptions {
  if (!flags.datasetPath) throw new UsageError(`--dataset-name ${name} needs --dataset-path.`);
  const isShareGpt = name === 'sharegpt';
  return {
    dataset: flags.datasetPath,
    turns: 1,
    shuffle: !flags.disableShuffle,
    outputTokens:
      flags.outputLen ??
      (isShareGpt ? flags.sharegptOutputLen : flags.customOutputLen || undefined),
    // ShareGPT needs a tokenizer, since token counts choose its rows and size its replies.
    tokenizer: flags.tokenizer ?? (isShareGpt ? flags.model : undefined),
  };
}
