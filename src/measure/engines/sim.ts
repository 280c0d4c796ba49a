import type { EngineDefinition } from './engine.ts';
import { byFlag } from './speculation.ts';

/** The simulator reports its metrics under vLLM's names. */
export const sim = {
  title: 'The simulator',
  checked: { version: 'this release', by: 'running' },
  start: { command: 'tokendyno sim --port "$PORT"', model: 'sim' },
  command: /tokendyno sim/,
  settings: { route: '/server_info' },
  dialect: {
    signs: { owners: ['tokendyno-sim'] },
    continuousUsage: true,
    forcedBy: { messages: 'min_tokens' },
    parity: {
      takesIds: true,
      takesLists: true,
      takesCacheSalt: true,
      fields: {},
      idFields: { completions: { return_token_ids: true }, chat: { return_token_ids: true } },
      usualTopK: 20,
      scoresPrompts: true,
    },
  },
  speculation: {
    draftTokens: (args) => args['--draft-tokens'],
    ...byFlag('--synthetic-acceptance-length'),
  },
} satisfies EngineDefinition;
