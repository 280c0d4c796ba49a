import type { EngineDefinition } from './engine.ts';
import { byVariables } from './speculation.ts';

export const tilert = {
  title: 'TileRT',
  checked: { version: "InferenceX's scripts of 2026", by: 'reading' },
  command: /tilert/,
  speculation: {
    ...byVariables((length) => ({
      TILERT_SIMULATE_ACC_LEN: String(length),
      TILERT_SIMULATE_ACC_METHOD: 'match-expected',
    })),
  },
} satisfies EngineDefinition;
