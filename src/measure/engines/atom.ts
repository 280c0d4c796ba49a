import type { EngineDefinition } from './engine.ts';
import { byFlag } from './speculation.ts';

export const atom = {
  title: 'ATOM',
  checked: { version: "InferenceX's scripts of 2026", by: 'reading' },
  command: /\batom\b/,
  speculation: {
    draftTokens: (args) => args['--num-speculative-tokens'],
    ...byFlag('--spec-decode-acceptance-length'),
  },
} satisfies EngineDefinition;
