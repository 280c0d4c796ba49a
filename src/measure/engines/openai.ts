import type { EngineDefinition } from './engine.ts';

export const openai = {
  title: 'OpenAI',
  checked: { version: 'its API reference of December 2026', by: 'reading' },
  dialect: {
    // LiteLLM lists every model as owned by "openai", so that owner is no sign.
    signs: { owners: ['openai-internal'], hostname: /(^|\.)openai\.(azure\.)?com$/ },
    ignoreEos: false,
    chatLimitField: 'max_completion_tokens',
    defaultModel: 'sole',
  },
} satisfies EngineDefinition;
