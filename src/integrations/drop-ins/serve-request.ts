/** Says where a backend of `vllm bench serve` sends its requests, and which fields they have. */

import { isUndefined, omitBy } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import type { JsonObject } from '../../core/base/json.ts';
import { API_DEFINITIONS } from '../../measure/apis/apis.ts';
import { apiOf, backendOf, datasetOf, type ServeFlags } from './serve-flags.ts';

export function urlOf(flags: ServeFlags): string {
  const { baseUrl, host, port, endpoint } = flags;
  const api = apiOf(flags);
  const { route } = API_DEFINITIONS[api];
  const path = endpoint ?? `/v1${route}`;
  if (!path.endsWith(route) || path.endsWith('/chat/completions') !== (api === 'chat'))
    throw new UsageError(`--endpoint: with this --backend it must be like /v1${route}.`);
  return `${baseUrl?.replace(/\/$/, '') ?? `http://${host.includes(':') ? `[${host}]` : host}:${port}`}${path}`;
}

/** The other tool would apply the chat template itself, and send the result as a completion. */
export function isTemplatedByClient(flags: ServeFlags): boolean {
  const hasTemplate =
    ['custom', 'spec_bench', 'speed_bench'].includes(datasetOf(flags)) &&
    !flags.skipChatTemplate &&
    !flags.skipTokenizerInit;
  return apiOf(flags) === 'completions' && (flags.useChatTemplate || hasTemplate);
}

export function takesTemplateKwargs(flags: ServeFlags): boolean {
  return isTemplatedByClient(flags) && datasetOf(flags) !== 'spec_bench';
}

export function bodyOf(flags: ServeFlags): JsonObject {
  const api = apiOf(flags);
  // vLLM's own server cuts an input down to the model's context when it is asked to.
  const truncating = backendOf(flags) !== 'infinity-embeddings' && { truncate_prompt_tokens: -1 };
  // vLLM leaves --extra-body out of a request to rerank.
  if (api === 'rerank') return { ...truncating };
  if (api === 'embeddings') return { ...truncating, ...flags.extraBody };

  // Both tools ask for logprobs only in completions. Chat has other fields for the same work.
  const logprobs = api === 'completions' ? flags.logprobs : undefined;
  // vLLM's completions turn off a penalty that the model's own generation config may set.
  const defaultPenalty = flags.variant === 'vllm' && api === 'completions' ? 1 : undefined;
  const fields = {
    top_p: flags.topP,
    top_k: flags.topK,
    min_p: flags.minP,
    ...(isTemplatedByClient(flags) && logprobs !== undefined
      ? { logprobs: true, top_logprobs: logprobs }
      : { logprobs }),
    frequency_penalty: flags.frequencyPenalty,
    presence_penalty: flags.presencePenalty,
    repetition_penalty: flags.repetitionPenalty ?? defaultPenalty,
    // vLLM leaves the temperature to the server, and InferenceX sends 0.
    temperature: flags.temperature === undefined && flags.variant === 'vllm' ? null : undefined,
    chat_template_kwargs: takesTemplateKwargs(flags) ? flags.chatTemplateKwargs : undefined,
  };
  return { ...omitBy(fields, isUndefined), ...flags.extraBody };
}
