import type { EngineDefinition } from './engine.ts';

export const ollama = {
  title: 'Ollama',
  checked: { version: '0.24.0', by: 'running' },
  start: { command: 'OLLAMA_HOST="127.0.0.1:$PORT" ollama serve' },
  command: /\bollama["']? serve\b/,
  version: { route: '/api/version', field: 'version' },
  flags: { longerContext: 'a larger OLLAMA_CONTEXT_LENGTH' },
  dialect: {
    signs: { owners: ['library'] },
    ignoreEos: false,
    defaultModel: 'sole',
    // Its completions take `logprobs` and return none. Only its chat has them.
    parity: { lacksLogprobs: true, takesIds: false, takesLists: false, fields: {} },
  },
  cachesPrompts: true,
} satisfies EngineDefinition;
