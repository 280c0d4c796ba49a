import { omit } from 'es-toolkit';
import type { EngineDefinition } from './engine.ts';

const LENGTH_FLAG = '--synthetic-acceptance-length';

export const tokenspeed = {
  title: 'TokenSpeed',
  checked: { version: "InferenceX's scripts of 2026", by: 'reading' },
  command: /tokenspeed/,
  speculation: {
    synthetic: ({ args, env }, length) => ({
      env,
      args: { ...args, [LENGTH_FLAG]: String(length), '--sampling-backend': 'greedy' },
    }),
    real: ({ args, env }) =>
      LENGTH_FLAG in args
        ? { env, args: { ...omit(args, [LENGTH_FLAG]), '--sampling-backend': 'flashinfer' } }
        : { args, env },
  },
} satisfies EngineDefinition;
