/** Reads the current power draw of the accelerators. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { compact, sum, uniq } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { redact } from '../../core/base/redact.ts';
import type { Environment } from '../../core/base/variables.ts';
import { excerpt } from '../../core/format/text.ts';

export interface PowerSource {
  /** This is `nvidia-smi`, `amd-smi`, or a command that prints watts, one line per device. */
  command: string;
  env: Environment;
  /** The server's processes have these environments, in which each may choose its own devices. */
  processEnvs?: Environment[];
  folder?: string;
}

const SAMPLE_TIMEOUT_MS = 10_000;

/** These shell words limit a vendor's tool to the devices in `$TOKENDYNO_DEVICES`, if that lists any. */
export const DEVICE_FLAGS = {
  'nvidia-smi': `\${TOKENDYNO_DEVICES:+--id="$TOKENDYNO_DEVICES"}`,
  'amd-smi': `\${TOKENDYNO_DEVICES:+--gpu $(echo "$TOKENDYNO_DEVICES" | tr , ' ')}`,
};

/** Each vendor's runtime chooses its devices by the first of these variables that is set. */
const VENDORS = new Map(
  Object.entries({
    'nvidia-smi': {
      script: `nvidia-smi --query-gpu=power.draw --format=csv,noheader,nounits ${DEVICE_FLAGS['nvidia-smi']}`,
      variables: ['CUDA_VISIBLE_DEVICES'],
    },
    'amd-smi': {
      script: `amd-smi metric --power ${DEVICE_FLAGS['amd-smi']}`,
      variables: ['ROCR_VISIBLE_DEVICES', 'HIP_VISIBLE_DEVICES', 'CUDA_VISIBLE_DEVICES'],
    },
  }),
);

export function isVendorCommand({ command }: PowerSource): boolean {
  return VENDORS.has(command);
}

/** Lists the devices that the server's variables choose. With none, a vendor's command reads all. */
export function devicesOf({ command, env, processEnvs = [] }: PowerSource): string[] {
  const variables = VENDORS.get(command)?.variables ?? [];
  const lists = (processEnvs.length > 0 ? processEnvs : [env]).map(
    (own) => variables.map((name) => own[name]).find(Boolean) ?? '',
  );
  return uniq(compact(lists.flatMap((list) => list.split(/[\s,]+/))));
}

/** If any device reports no number, the power is unknown, since a partial sum would be too low. */
export function wattsIn(output: string, command: string): number[] | undefined {
  const readings =
    command === 'amd-smi'
      ? [...output.matchAll(/SOCKET_POWER: *(.*)/g)].map(([, reading = '']) => reading)
      : output.trim().split('\n');
  const watts = readings.map((reading) =>
    Number(/^\s*(\d+(?:\.\d+)?)\s*W?\s*$/i.exec(reading)?.[1]),
  );
  return sum(watts) > 0 ? watts : undefined;
}

/** Resolves to the watts of each device. */
export async function readPower(
  source: PowerSource,
  secrets: readonly string[],
): Promise<number[]> {
  const { command, env, folder } = source;
  const script = VENDORS.get(command)?.script ?? command;
  const child = spawn('/bin/sh', ['-c', script], {
    cwd: folder,
    env: { ...env, TOKENDYNO_DEVICES: devicesOf(source).join() },
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const timer = setTimeout(
    () => child.pid && process.kill(-child.pid, 'SIGKILL'),
    SAMPLE_TIMEOUT_MS,
  );
  const [output, errors, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]).finally(() => clearTimeout(timer));

  const watts = code === 0 ? wattsIn(output, command) : undefined;
  if (watts !== undefined) return watts;
  throw new UsageError(
    `the power command must print watts, one device to a line, and end. It printed "${excerpt(redact(output + errors, secrets), 200)}".`,
  );
}
