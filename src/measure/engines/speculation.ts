/** How an engine's speculative decoding is read from its command line, and changed there. */

import { omit } from 'es-toolkit';
import type { Arguments, ProcessSpec } from '../../core/schema/server.ts';

/** The keys of `args` are whole flags, and variables in the speculative ones are expanded. */
type Launch = Pick<ProcessSpec, 'args' | 'env'>;

export interface Speculation {
  /** Reads the number of draft tokens. An engine whose flags do not show it has no such function. */
  draftTokens?(args: Arguments): unknown;
  /** Makes the engine accept `length` tokens a step, whatever was drafted. */
  synthetic(launch: Launch, length: number): Launch;
  /** Removes any synthetic acceptance that the suite left in. */
  real(launch: Launch): Launch;
}

/** For an engine that takes synthetic acceptance from environment variables. */
export function byVariables(
  variablesFor: (length: number) => Record<string, string>,
): Pick<Speculation, 'synthetic' | 'real'> {
  return {
    synthetic: ({ args, env }, length) => ({ args, env: { ...env, ...variablesFor(length) } }),
    real: ({ args, env }) => ({ args, env: omit(env, Object.keys(variablesFor(1))) }),
  };
}

/** For an engine that takes the synthetic acceptance length from one flag. */
export function byFlag(flag: string): Pick<Speculation, 'synthetic' | 'real'> {
  return {
    synthetic: ({ args, env }, length) => ({ args: { ...args, [flag]: String(length) }, env }),
    real: ({ args, env }) => ({ args: omit(args, [flag]), env }),
  };
}
