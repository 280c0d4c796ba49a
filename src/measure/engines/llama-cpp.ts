import type { EngineDefinition } from './engine.ts';

export const llamaCpp = {
  title: 'llama.cpp',
  checked: { version: 'b9222', by: 'running' },
  start: {
    command:
      'llama-server --model "$MODEL" --host 127.0.0.1 --port "$PORT" --parallel 4 --ctx-size 4096 --metrics',
  },
  version: { route: '/props', field: 'build_info' },
  settings: { route: '/props', volatile: ['media_marker', 'is_sleeping'] },
  flags: {
    chatTemplate: 'a --chat-template',
    metrics: '--metrics',
    toolChoice: '--jinja',
    images: 'an --mmproj',
    longerContext: 'a larger --ctx-size',
  },
  dialect: {
    signs: { owners: ['llamacpp'], serverHeader: /^llama\.cpp/ },
    // The server offers keep-alive, but closes the socket after each stream.
    reusesConnections: false,
    ignoresModelName: true,
    parity: {
      takesIds: true,
      takesLists: true,
      fields: { repeat_penalty: 1 },
      uncachedFields: { cache_prompt: false },
      usualTopK: 100,
      mergesPartialTokens: true,
      tokenize: { textField: 'content', fields: { add_special: true } },
    },
  },
  adaptersRoute: '/lora-adapters',
  cachesPrompts: true,
  metricPrefix: 'llamacpp',
  metrics: {
    running: ['requests_processing'],
    queued: ['requests_deferred'],
    kvUse: ['kv_cache_usage_ratio'],
    inputTokens: ['prompt_tokens'],
    outputTokens: ['tokens_predicted'],
    // It has no histograms, and does not time its queue.
    prefillSeconds: ['prompt_seconds'],
    decodeSeconds: ['tokens_predicted_seconds'],
    steps: ['n_decode'],
  },
} satisfies EngineDefinition;
