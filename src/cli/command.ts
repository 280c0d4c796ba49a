/** What a command is made of, and the options that only the command line has. */

import { group, type Options, option, type Parsed } from '../core/options/option.ts';
import { flag } from '../core/options/values.ts';

export interface Command<Table extends Options = Options> {
  /** The syntax of the positional argument, such as `<suite>`, and its help. */
  argument?: [syntax: string, help: string];
  options: Table;
  /** This text ends the command's `--help`. */
  epilogue?: string;
  /** A drop-in reads flags as the tool that it replaces does, and names a flag that it lacks. */
  parser?: 'argparse' | 'click';
  /** The other tool's flags that a drop-in refuses, each with the reason. */
  refusedFlags?: Record<string, string>;
  /**
   * The subcommand of the tool that a drop-in replaces. Its words are accepted and ignored, so that
   * they may stay in a script.
   */
  foreignWords?: string[];
  /** In a workflow, an error that ends the command is saved in its store, so that the check can show it. */
  savesFailure?: boolean;
  /** Resolves to the exit code. `typed` holds all the words of the command line. */
  run(options: Parsed<Table>, args: string[], typed: string[]): Promise<number> | number;
}

export function command<Table extends Options>(definition: Command<Table>): Command<Table> {
  return definition;
}

export const SUITE_ARGUMENT: Command['argument'] = ['<suite>', 'A YAML file.'];

export const { json, strict } = group('Output', [], {
  json: option(flag, 'Print the result as JSON.'),
  strict: option(flag, 'The same as --fail-on inconclusive,suspect.', {
    implies: { failOn: 'inconclusive,suspect' },
  }),
});

/** A script may pass `--json` to any command. */
export const ALWAYS_JSON = { json: { ...json, help: 'This command always prints JSON.' } };
