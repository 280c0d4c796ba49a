import { execFile } from 'node:child_process';
import { arch, cpus, hostname, release, totalmem, type } from 'node:os';
import { promisify } from 'node:util';
import { VERSION } from '../base/version.ts';
import type { Provenance } from '../schema/run.ts';

const COMMAND_TIMEOUT_MS = 10_000;

/** What a program prints, or nothing if it is missing or fails. */
async function outputOf(
  program: string,
  args: string[],
  cwd?: string,
): Promise<string | undefined> {
  return promisify(execFile)(program, args, { cwd, timeout: COMMAND_TIMEOUT_MS }).then(
    ({ stdout }) => stdout.trim(),
    () => undefined,
  );
}

/** `folder` is the one whose git checkout is described. */
export async function gatherProvenance(folder: string): Promise<Provenance> {
  const startedAt = new Date();
  const [commit, changes] = await Promise.all([
    outputOf('git', ['rev-parse', '--verify', 'HEAD'], folder),
    // Untracked files are left out, since the store is often among them.
    outputOf('git', ['--no-optional-locks', 'status', '--porcelain', '-uno'], folder),
  ]);

  const cores = cpus();
  return {
    started_at: startedAt.toISOString(),
    ...(commit && { commit, dirty: changes !== '' }),
    host: {
      name: hostname(),
      os: `${type()} ${release()} ${arch()}`,
      cpu: cores[0]?.model ?? 'unknown',
      cores: cores.length,
      memory_gib: Math.round(totalmem() / 2 ** 30),
    },
    versions: { tokendyno: VERSION, node: process.versions.node },
  };
}
