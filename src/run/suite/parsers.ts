/** Takes tool and reasoning parsers out of a server, since they cut a stream of unverified tokens short. */

import { omitBy } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import type { ProcessSpec, ServerSpec } from '../../core/schema/server.ts';
import type { ParserFlags } from '../../measure/engines/speculation.ts';
import { commandHas, keyOf, patternOf } from './flags.ts';

/** A line's continuation goes with its flag, or the command could end in a backslash. */
const GAP = /(?:[ \t]|\\\n)+/.source;

/** The shell ends such a value where it seems to end, since it holds no command to substitute. */
const PLAIN_VALUE = /(?:=|[ \t]+)(?:"[^"`(\\]*"|'[^']*'|\$\{\w+\}|[\w$][\w./:-]*)/.source;

/** Every process loses them, since a router may parse in its workers' place. */
export function withoutParsers(spec: ServerSpec, flags: ParserFlags): ServerSpec {
  return { ...spec, processes: spec.processes.map((process) => dropFrom(process, flags)) };
}

function dropFrom(process: ProcessSpec, flags: ParserFlags): ProcessSpec {
  let { command } = process;
  for (const [flag, kind] of Object.entries(flags)) {
    const value = kind === 'value' ? PLAIN_VALUE : '';
    command = command.replace(new RegExp(`${GAP}${patternOf(flag)}${value}(?=[\\s;]|$)`, 'g'), '');
    if (commandHas({ ...process, command }, flag))
      throw new UsageError(
        `${flag} cuts streams short under synthetic acceptance, and cannot be taken out of this command. Write it under args, or add "throughput: { keep-parsers: true }".`,
      );
  }
  const args = omitBy(process.args, (_, name) => Object.hasOwn(flags, keyOf(String(name))));
  return { ...process, command, args: args as ProcessSpec['args'] };
}
