import type { Dialect, EngineDefinition } from './engine.ts';

/** An unknown OpenAI-compatible server. Every other engine's dialect starts from this one. */
export const generic: EngineDefinition & { dialect: Dialect } = {
  title: 'An OpenAI-compatible server',
  checked: { version: "OpenAI's API reference of December 2026", by: 'reading' },
  dialect: {
    signs: {},
    ignoreEos: true,
    continuousUsage: false,
    chatLimitField: 'max_tokens',
    reusesConnections: true,
    defaultModel: 'first',
    ignoresModelName: false,
    parity: { takesIds: true, takesLists: true, isGuessed: true, fields: {} },
  },
};
