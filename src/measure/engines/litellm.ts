import type { EngineDefinition } from './engine.ts';

/** A gateway passes on what its backend takes, so it has the generic dialect. */
export const litellm = {
  title: 'LiteLLM',
  checked: { version: '1.108.22', by: 'running' },
  version: { route: '/health/readiness/details', field: 'litellm_version' },
} satisfies EngineDefinition;
