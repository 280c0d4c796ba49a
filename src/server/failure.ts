import { ServerError } from '../base/errors.ts';
import type { Ending } from './child.ts';
import type { Log } from './log.ts';

/** Why a server or one of its commands cannot be used. The message ends with the end of its log. */
export class LaunchError extends ServerError {
  /** The code of its finding. */
  readonly code: string;
  readonly isNotInstalled: boolean;

  constructor(code: string, message: string, log?: Log, ending?: Ending) {
    super(log ? `${message} ${log.describeEnd()}` : message);
    this.code = code;
    this.isNotInstalled = log !== undefined && ending !== undefined && isNotInstalled(ending, log);
  }
}

const COMMAND_NOT_FOUND = 127;

/** By the shell's exit code, or by what `python -m` and a failed import print last. */
function isNotInstalled({ code }: Ending, log: Log): boolean {
  return code === COMMAND_NOT_FOUND || /No module named/.test(log.tail().at(-1) ?? '');
}
