/** Runs and removes containers. Docker and Podman take the same arguments for all of this. */

import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { pickBy } from 'es-toolkit';
import { messageOf } from '../../core/base/errors.ts';
import { outputOf, ProgramError } from '../../core/base/programs.ts';
import { type Environment, expand, type Lookup } from '../../core/base/variables.ts';
import { excerpt } from '../../core/format/text.ts';
import {
  type Arguments,
  CONTAINER_ENGINES,
  type Container,
  flagFor,
  wordsOf,
} from '../../core/schema/server.ts';

const LABEL = 'tokendyno';
const ENGINE_TIMEOUT_MS = 60_000;

/** Podman takes these after `run` too, and they choose the service or the store that has the container. */
const LOCATING_FLAG = /^--(connection|url|identity|remote|root|runroot|tmpdir|storage-driver)$/;

/**
 * This script gives its arguments to the container's shell. NVIDIA's images, such as TensorRT-LLM's,
 * set their library paths in the file that `BASH_ENV` names, and only bash reads that.
 */
export const IMAGE_SHELL =
  'if [ -n "$BASH_ENV" ] && command -v bash >/dev/null; then exec bash "$@"; fi; exec sh "$@"';

/** Every call about a container must be made as `run` was, or it may reach another daemon. */
export interface ContainerClient {
  program: string;
  flags: string[];
  env: Environment;
  cwd: string;
}

export function clientFor(
  { engine, args }: Container,
  { env, lookup, folder }: { env: Environment; lookup: Lookup; folder: string },
): ContainerClient {
  const isInstalled = (name: string): boolean =>
    (env.PATH ?? '').split(delimiter).some((bin) => existsSync(resolve(folder, bin, name)));
  const locating = pickBy(args, (_, name) => LOCATING_FLAG.test(flagFor(name)));
  return {
    program: engine ?? CONTAINER_ENGINES.find(isInstalled) ?? 'docker',
    flags: wordsOf(locating as Arguments, lookup),
    env,
    cwd: folder,
  };
}

function ask({ program, flags, env, cwd }: ContainerClient, args: string[]): Promise<Buffer> {
  return outputOf(program, [...flags, ...args], { env, cwd, timeout: ENGINE_TIMEOUT_MS });
}

/** An image that is not on this machine yet has the id ''. */
export function imageIdOf(client: ContainerClient, image: string): Promise<string> {
  return ask(client, ['image', 'inspect', '--format', '{{.Id}}', '--', image]).then(
    (stdout) => String(stdout).trim(),
    () => '',
  );
}

/** Builds the command line up to the image. The arguments of `sh` follow it. */
export function containerWords(
  { image, args }: Container,
  run: { engine: string; mark: string; folder: string; variables: string[]; lookup: Lookup },
): string[] {
  const { engine, mark, folder, variables, lookup } = run;
  // These programs take a list by repeating its flag.
  const extra = Object.entries(args).flatMap(([name, value]) =>
    [value].flat().flatMap((item) => wordsOf({ [name]: item }, lookup)),
  );
  const setsNetwork = Object.keys(args).some((name) => /^--net(work)?$/.test(flagFor(name)));
  const words = [engine, 'run', '--rm', '--init', '--label', `${LABEL}=${mark}`];
  if (!setsNetwork) words.push('--network', 'host');
  words.push('--volume', `${folder}:${folder}`, '--workdir', folder);
  // Only the names are passed, so that no value shows in the process list.
  for (const name of variables) words.push('--env', name);
  return [...words, ...extra, '--entrypoint', 'sh', '--', expand(image, lookup)];
}

/** Resolves to the short ids of the containers with this mark. */
export async function containersOf(client: ContainerClient, mark: string): Promise<string[]> {
  const stdout = await ask(client, [
    'ps',
    '--all',
    '--quiet',
    '--filter',
    `label=${LABEL}=${mark}`,
  ]);
  return String(stdout).split('\n').filter(Boolean);
}

/** Removes the containers with this mark, and resolves to a description of each that remains. */
export async function removeContainers(client: ContainerClient, mark: string): Promise<string[]> {
  const list = (): Promise<string[]> => containersOf(client, mark);

  try {
    const ids = await list();
    if (ids.length === 0) return [];
    // This fails if --rm has already removed a container, so only the second listing is trusted.
    await ask(client, ['rm', '--force', ...ids]).catch(() => {});
    return (await list()).map((id) => `container ${id}`);
  } catch (error) {
    if (error instanceof ProgramError && error.isMissing) return [];
    return [`any container labelled ${LABEL}=${mark} (${excerpt(messageOf(error), 200)})`];
  }
}
