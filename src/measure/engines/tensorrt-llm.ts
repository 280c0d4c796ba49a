import type { EngineDefinition } from './engine.ts';
import { byVariables } from './speculation.ts';

export const tensorrtLlm = {
  title: 'TensorRT-LLM',
  checked: { version: 'main of December 2026', by: 'reading' },
  command: /trtllm|tensorrt/,
  version: { route: '/version', field: 'version' },
  dialect: { signs: { owners: ['tensorrt_llm'] }, continuousUsage: true },
  // The number of draft tokens is set in a separate file, so the suite has to give it.
  speculation: {
    ...byVariables((length) => ({
      TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS: String(Number((length - 1).toFixed(6))),
    })),
  },
} satisfies EngineDefinition;
