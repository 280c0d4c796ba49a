import type { EngineDefinition } from './engine.ts';

export const mlxLm = {
  title: 'mlx-lm',
  checked: { version: '0.31.3', by: 'running' },
  start: {
    command: 'mlx_lm.server --model "$MODEL" --host 127.0.0.1 --port "$PORT"',
    model: 'HuggingFaceTB/SmolLM2-135M-Instruct',
  },
  dialect: {
    signs: { serverHeader: /^BaseHTTP\/.* Python\// },
    ignoreEos: false,
    // The server lists every model in its download cache, and would load whichever is named.
    // This placeholder selects the model that it was started with.
    defaultModel: { name: 'default_model' },
    parity: {
      takesIds: false,
      takesLists: false,
      fields: {},
      logprobsIsSwitch: true,
      hidesChoice: true,
      givesPieces: true,
    },
  },
} satisfies EngineDefinition;
