/** How an engine's speculative decoding is read from its command line, and changed there. */

import { omit } from 'es-toolkit';
import { expand, lookupIn, unexpanded } from '../../core/base/variables.ts';
import type { Arguments, ProcessSpec } from '../../core/schema/server.ts';

/** The keys of `args` are whole flags, and variables in the speculative ones are expanded. */
export type Launch = Pick<ProcessSpec, 'command' | 'args' | 'env'>;
type Changed = Pick<Launch, 'args' | 'env'>;

/** The flags that turn on a tool or reasoning parser, with hyphens, and whether each takes a value. */
export type ParserFlags = Record<string, 'value' | 'switch'>;

/** Most engines and routers spell them as vLLM does. */
export const USUAL_PARSER_FLAGS: ParserFlags = {
  '--tool-call-parser': 'value',
  '--reasoning-parser': 'value',
  // NVIDIA Dynamo adds these two to the worker of any engine.
  '--dyn-tool-call-parser': 'value',
  '--dyn-reasoning-parser': 'value',
};

export interface Speculation {
  /** Holds only those that the engine has beside the usual ones. */
  parserFlags?: ParserFlags;
  /** Reads the number of draft tokens. An engine whose flags do not show it has no such function. */
  draftTokens?(args: Arguments): unknown;
  /** Makes the engine accept `length` tokens a step, whatever was drafted. */
  synthetic(launch: Launch, length: number): Changed;
  /** Removes any synthetic acceptance that the suite left in. */
  real(launch: Launch): Changed;
}

/** Reads a flag's value from `args`, or else from the text of the command. */
export function flagIn({ command, args, env }: Launch, flag: string): unknown {
  const written = new RegExp(`${flag}[= ]+["']?([^\\s"']+)`).exec(command)?.[1];
  return args[flag] ?? (written && expand(written, lookupIn(env, unexpanded)));
}

/** For an engine that takes synthetic acceptance from environment variables. */
export function byVariables(
  variablesFor: (length: number, launch: Launch) => Record<string, string>,
): Pick<Speculation, 'synthetic' | 'real'> {
  return {
    synthetic: (launch, length) => ({
      args: launch.args,
      env: { ...launch.env, ...variablesFor(length, launch) },
    }),
    real: (launch) => ({
      args: launch.args,
      env: omit(launch.env, Object.keys(variablesFor(1, launch))),
    }),
  };
}

/** For an engine that takes the synthetic acceptance length from one flag. */
export function byFlag(flag: string): Pick<Speculation, 'synthetic' | 'real'> {
  return {
    synthetic: ({ args, env }, length) => ({ args: { ...args, [flag]: String(length) }, env }),
    real: ({ args, env }) => ({ args: omit(args, [flag]), env }),
  };
}
