/**
 * How providers, gateways and engines write a streamed reply. A gateway passes on the habits of
 * whatever is behind it, so the decoder reads every row's spellings from every server. A property
 * that a row leaves out is as in OpenAI's row, or was not confirmed.
 */

/** A spelling is a dotted path inside the usage. Paths that are joined by `+` are added up. */
export interface Spellings {
  input?: string;
  output?: string;
  total?: string;
  cached?: string;
  reasoning?: string;
}

export interface Provider extends Spellings {
  /** The dotted path of the usage inside an event. */
  usageAt?: string;
  /** The field of `delta` that holds reasoning text. */
  reasoningField?: string;
  /** The type of the content part that holds reasoning text, where content is a list of parts. */
  reasoningPart?: string;
  /** The tag that surrounds reasoning inside the content. */
  reasoningTag?: string;
  /**
   * Reasoning is `inside` the output count, `beside` it in a count of its own, or shows only
   * `in-total`. Each reply's own total tells `reconcile` which of these holds.
   */
  countsReasoning?: 'inside' | 'beside' | 'in-total';
  /** The finish reason comes in an event of its own, with the last text, or again with the usage. */
  finish?: 'alone' | 'with-text' | 'repeated';
  /** Usage comes once at the end, as a running count on every event, or as zeros until the end. */
  sendsUsage?: 'last' | 'running' | 'zeros-first';
  /** Where these facts were read. */
  source: string;
}

export const PROVIDERS: Record<string, Provider> = {
  OpenAI: {
    usageAt: 'usage',
    input: 'prompt_tokens',
    output: 'completion_tokens',
    total: 'total_tokens',
    cached: 'prompt_tokens_details.cached_tokens',
    reasoning: 'completion_tokens_details.reasoning_tokens',
    countsReasoning: 'inside',
    finish: 'alone',
    sendsUsage: 'last',
    source: '@ai-sdk/openai 3.0.37, src/chat/convert-openai-chat-usage.ts',
  },
  'Azure OpenAI': {
    source: "Microsoft's guide to content streaming, by which its filter sends text in blocks",
  },
  xAI: {
    reasoningField: 'reasoning_content',
    countsReasoning: 'beside',
    source: 'github.com/vercel/ai/pull/12425',
  },
  Gemini: {
    countsReasoning: 'in-total',
    sendsUsage: 'running',
    source: 'github.com/Clarifai/clarifai-python/pull/978, github.com/ogx-ai/ogx/issues/5122',
  },
  Anthropic: {
    source: 'its guide to OpenAI SDK compatibility, by which the details of usage are always empty',
  },
  Mistral: {
    cached: 'num_cached_tokens',
    reasoningPart: 'thinking',
    source: "the schemas of Vercel's Mistral provider, github.com/BerriAI/litellm/issues/16272",
  },
  DeepSeek: {
    cached: 'prompt_cache_hit_tokens',
    reasoningField: 'reasoning_content',
    source: 'quotations of api-docs.deepseek.com/api/create-chat-completion',
  },
  Groq: {
    usageAt: 'x_groq.usage',
    reasoningField: 'reasoning',
    source: 'groq/groq-python, src/groq/types/chat/chat_completion_chunk.py',
  },
  Together: {
    reasoningField: 'reasoning',
    source: 'togethercomputer/together-py, src/together/types/chat/chat_completion_chunk.py',
  },
  Fireworks: {
    reasoningField: 'reasoning_content',
    source: 'docs.getbifrost.ai/providers/supported-providers/fireworks',
  },
  Moonshot: {
    usageAt: 'choices.0.usage',
    cached: 'cached_tokens',
    reasoningField: 'reasoning_content',
    source: 'github.com/earendil-works/pi/issues/2017, github.com/Bike4Mind/bike4mind/pull/1089',
  },
  OpenRouter: {
    reasoningField: 'reasoning',
    finish: 'repeated',
    source: "openrouter.ai/docs/use-cases/reasoning-tokens; the finish is from a user's notes",
  },
  LiteLLM: {
    reasoningField: 'reasoning_content',
    source: 'BerriAI/litellm, litellm/llms/openrouter/chat/transformation.py',
  },
  "OpenAI's Responses": {
    cached: 'input_tokens_details.cached_tokens',
    reasoning: 'output_tokens_details.reasoning_tokens',
    source: 'the Responses API as vLLM 0.36.0 and llama.cpp b9222 serve it',
  },
  "Anthropic's Messages, and a gateway that keeps its names": {
    input: 'input_tokens+cache_read_input_tokens+cache_creation_input_tokens',
    output: 'output_tokens',
    cached: 'cache_read_input_tokens',
    reasoning: 'output_tokens_details.thinking_tokens',
    source: 'the Messages API as vLLM 0.36.0 and SGLang 1.0.1 serve it',
  },
  vLLM: {
    reasoningField: 'reasoning',
    finish: 'with-text',
    sendsUsage: 'running',
    source: 'its source',
  },
  SGLang: {
    reasoning: 'reasoning_tokens',
    reasoningField: 'reasoning_content',
    sendsUsage: 'running',
    source: 'its source',
  },
  'An engine without a reasoning parser': {
    reasoningTag: 'think',
    source: 'github.com/kubernetes-sigs/inference-perf/issues/559',
  },
  // llama.cpp also sends OpenAI's usage when it is asked to, and that comes first in this table.
  'llama.cpp': {
    usageAt: 'timings',
    input: 'cache_n+prompt_n',
    output: 'predicted_n',
    cached: 'cache_n',
    reasoningField: 'reasoning_content',
    source: 'captures of build 9222',
  },
  Ollama: {
    reasoningField: 'reasoning',
    sendsUsage: 'zeros-first',
    source: 'its source',
  },
  'mlx-lm': {
    reasoningField: 'reasoning',
    source: 'its source, at 0.32.0',
  },
};

/** Returns each value that some provider has for `property`, in the table's order. */
export function everyValueOf(property: keyof Provider): string[] {
  return [...new Set(Object.values(PROVIDERS).flatMap((provider) => provider[property] ?? []))];
}
