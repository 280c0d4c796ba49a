/** Resolves an image's name to its digest, and a model's name to its revision. */

import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type Environment, expand } from '../../core/base/variables.ts';
import { hashOf } from '../../core/schema/fingerprint.ts';
import type { LaunchFacts } from '../../core/schema/run.ts';
import { placeholderPorts, type ServerSpec } from '../../core/schema/server.ts';
import { snapshotOf } from '../workload/tokenizer/hub.ts';
import { environmentFor, type ProcessContext } from './child.ts';
import { clientFor, imageIdOf } from './container.ts';
import type { Revision } from './managed-server.ts';
import { isSameVersion } from './version.ts';

/** An image that is not on this machine yet has no digest. */
export async function revisionsOf(
  spec: ServerSpec,
  context: ProcessContext,
): Promise<Pick<LaunchFacts, 'images' | 'model_revision'>> {
  const { processes, model } = spec;
  if (processes.length === 0) return {};
  const ports = placeholderPorts(spec);
  const { env } = environmentFor({ ...ports, ...spec.env }, context);

  const images: string[] = [];
  for (const { container, env: variables } of processes) {
    if (!container) continue;
    if (container.engine === 'cluster') {
      images.push('');
      continue;
    }
    const own = environmentFor({ ...ports, ...variables }, context);
    const client = clientFor(container, { ...own, folder: context.folder });
    images.push(await imageIdOf(client, expand(container.image, own.lookup)));
  }
  return {
    images: images.length > 0 ? images : undefined,
    model_revision: model && (await revisionOf(env.MODEL ?? model, context.folder, env)),
  };
}

/**
 * A model on disk is too large to hash, so the sizes and modification times of its files are hashed
 * instead.
 */
async function revisionOf(
  model: string,
  folder: string,
  env: Environment,
): Promise<string | undefined> {
  const path = resolve(folder, model);
  if (existsSync(path)) {
    const { globSync } = await import('tinyglobby');
    const names = statSync(path).isDirectory() ? globSync('**', { cwd: path }).sort() : [''];
    return hashOf(
      names.map((name) => statSync(join(path, name))).map(({ size, mtimeMs }) => [size, mtimeMs]),
    );
  }
  return snapshotOf(model, env)?.commit;
}

/** Whether the engine, its images and its model are those of an earlier launch. */
export function isSameRevision(a: Revision = {}, b: Revision = {}): boolean {
  return (
    isSameVersion(a.version, b.version) &&
    isDeepStrictEqual(a.images, b.images) &&
    a.model_revision === b.model_revision
  );
}
