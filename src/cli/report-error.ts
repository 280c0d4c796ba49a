/** Turns an error that ends a command into its message and exit code. */

import { CommanderError } from 'commander';
import {
  codeOf,
  DEBUG_VARIABLE,
  messageOf,
  ServerError,
  StoreError,
  showsStacks,
  UsageError,
} from '../core/base/errors.ts';
import { KnownSecrets } from '../core/base/known-secrets.ts';
import { MistakesError } from '../core/base/mistakes.ts';
import { ProgramError } from '../core/base/programs.ts';
import { printable } from '../core/format/text.ts';
import { EXIT, Interruption } from './exit.ts';
import { printJson } from './terminal.ts';

/** An uncaught error does not pass through its run's context, so the run's secrets are kept here. */
let secretsOfRun: KnownSecrets | undefined;

export function hideInErrors(secrets: KnownSecrets): KnownSecrets {
  secretsOfRun = secrets;
  return secrets;
}

function describeInternal(error: unknown): string {
  const advice = showsStacks(process.env)
    ? 'Its stack is above.'
    : `Set ${DEBUG_VARIABLE}=1 to print its stack.`;
  return `internal error: ${messageOf(error)}\nThis is probably a fault in tokendyno. ${advice}`;
}

/** An error's other fields are left out, since they may hold a request or a dataset's text. */
function stackOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const { stack = error.message, cause } = error;
  return cause instanceof Error ? `${stack}\nCaused by: ${cause.stack}` : stack;
}

function explain(error: unknown, args: string[]): { message?: string; exitCode: number } {
  if (error instanceof Interruption) return error;
  if (error instanceof UsageError) return { message: error.message, exitCode: EXIT.badInput };
  if (codeOf(error) === 'EMFILE') {
    const message = 'the limit on open files is too low. Raise it with "ulimit -n 4096".';
    return { message, exitCode: EXIT.badInput };
  }
  if (!(error instanceof CommanderError)) {
    const isExpected = [ServerError, StoreError, ProgramError].some(
      (kind) => error instanceof kind,
    );
    const message = isExpected ? messageOf(error) : describeInternal(error);
    return { message, exitCode: EXIT.untrusted };
  }

  if (error.exitCode === 0) return { exitCode: EXIT.ok };
  if (error.code === 'commander.help') return { exitCode: EXIT.badInput };
  // The value of a mistyped flag is left out, since it may be an API key.
  const message = error.message.replace(/^error: /, '').replace(/('--[^=']*)=.*'/, "$1'");
  if (/argument 'suite'/.test(message) && args.includes('--resume')) {
    return {
      message: 'put --resume after the suite, since it can take the id of a run.',
      exitCode: EXIT.badInput,
    };
  }
  const keyHint = /unknown option '[^']*key'/i.test(message)
    ? ' Put the API key in a variable, and name that with --api-key-env.'
    : '';
  return { message: `${message}\nSee --help.${keyHint}`, exitCode: EXIT.badInput };
}

function secretsBeside(args: string[]): KnownSecrets {
  return (secretsOfRun ?? new KnownSecrets(process.env)).collect(args);
}

/** Gives the message that `reportError` prints, if it prints one. */
export function describeError(error: unknown, args: string[]): string | undefined {
  return secretsBeside(args).hide(explain(error, args).message);
}

/** Returns the exit code. */
export function reportError(error: unknown, args: string[]): number {
  const secrets = secretsBeside(args);
  secretsOfRun = undefined;
  const { message: full, exitCode } = explain(error, args);
  if (full === undefined) return exitCode;
  const message = secrets.hide(full);
  // The stack comes first, because only the end of a job's log is quoted in its finding.
  if (showsStacks(process.env))
    process.stderr.write(`${printable(secrets.hide(stackOf(error)))}\n`);

  // A mistake gets no prefix, because editors jump to a line that starts with a file's name.
  const mistakes = error instanceof MistakesError ? secrets.hide(error.mistakes) : undefined;
  process.stderr.write(`${printable(message).replace(/^/gm, mistakes ? '' : 'tokendyno: ')}\n`);
  if (args.includes('--json')) printJson({ error: message, mistakes });
  return exitCode;
}
