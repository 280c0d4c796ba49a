/** Counts the nodes that a multi-node entry asks its scheduler for, as InferenceX's newer tooling does. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { mapValues, memoize, sum, sumBy, uniq } from 'es-toolkit';
import { isObject, type JsonObject } from '../../core/base/json.ts';
import { readYaml } from '../../run/suite/yaml-file.ts';
import { at, numberAt, objectsAt } from '../importers/fields.ts';
import type { Runners, Worker } from './config.ts';
import { type Entry, replicaGpus } from './expand.ts';

/** The entry's `srt-recipe` is a path from the project's folder. The count is absent if no file gives it. */
export type NodeCounter = (entry: Entry) => number | undefined;

export function nodeCounter(root: string, runners: Runners): NodeCounter {
  const read = memoize((path: string): unknown =>
    existsSync(join(root, path)) ? readYaml(join(root, path), { version: '1.1' }).data : undefined,
  );
  return (entry) => {
    const [path, variant] = entry['srt-recipe']?.split(':') ?? [];
    const recipe = path ? variantOf(read(path), variant) : undefined;
    if (isObject(recipe?.roles)) return nodesOfRecipe(recipe, recipe.roles);

    const nodes = (['prefill', 'decode'] as const).map((role) =>
      nodesOfRole(role, entry[role] as Worker, entry.runner, runners),
    );
    return nodes.every((count) => count !== undefined) ? sum(nodes) : undefined;
  };
}

/** A whole bundle, or one of a zipped group, leaves the count to the entry's GPUs. */
function variantOf(file: unknown, variant = ''): JsonObject | undefined {
  if (!isObject(file)) return undefined;
  if (!isObject(file.base)) return file;
  const own = file[variant];
  return /^(base$|override_)/.test(variant)
    ? overridden(file.base, isObject(own) ? own : {})
    : undefined;
}

/** A variant replaces lists whole, and deletes a key by setting it to null. */
function overridden(base: JsonObject, variant: JsonObject): JsonObject {
  const changed = mapValues(variant, (value, key) => {
    const old = base[key];
    return isObject(old) && isObject(value) ? overridden(old, value) : value;
  });
  return Object.fromEntries(
    Object.entries({ ...base, ...changed }).filter(([, value]) => value !== null),
  );
}

function nodesOfRecipe(recipe: JsonObject, roles: JsonObject): number {
  const services = objectsAt(recipe, 'services').filter(({ enabled }) => enabled !== false);
  const isDedicated = (part: unknown): boolean => at(part, 'placement', 'node') === 'dedicated';
  const discovery = services.find(({ type }) => type === 'etcd' || type === 'nats');
  const dedicated = [
    discovery ? isDedicated(discovery) : at(recipe, 'infra', 'etcd_nats_dedicated_node'),
    isDedicated(recipe.frontend) || at(recipe, 'frontend', 'dedicated_node'),
    isDedicated(recipe.benchmark) || at(recipe, 'benchmark', 'client_dedicated_node'),
  ].filter(Boolean).length;
  const shareOneNode = at(recipe, 'benchmark', 'colocate_with_frontend') !== false;
  // A role with `nodes: colocate` runs on the nodes of another.
  const own = sumBy([...Object.values(roles), ...services], (part) => numberAt(part, 'nodes') ?? 0);
  return own + (shareOneNode ? Math.min(dedicated, 1) : dedicated);
}

function nodesOfRole(
  role: string,
  worker: Worker,
  runner: string,
  runners: Runners,
): number | undefined {
  const prefix = `${role.toUpperCase()}_NODES=`;
  const setting = worker['additional-settings']?.find((one) => one.startsWith(prefix));
  if (setting) return Number(setting.slice(prefix.length)) || undefined;
  const perNode = gpusPerNode(worker.hardware ?? runner, runners);
  return perNode && Math.ceil((worker['num-worker'] * replicaGpus(worker)) / perNode);
}

/** A label without a cluster of its own takes the shape of its GPU family's clusters, if those agree. */
function gpusPerNode(label: string, { clusters = {} }: Runners): number | undefined {
  const familyOf = (name: string): string | undefined =>
    name.replace(/^cluster:/, '').split('-')[0];
  const all = Object.entries(clusters);
  const own = all.filter(([id]) => `cluster:${id}` === label);
  const alike = own.length > 0 ? own : all.filter(([id]) => familyOf(id) === familyOf(label));
  const shapes = uniq(alike.map(([, machine]) => machine['gpus-per-node']));
  return shapes.length === 1 ? shapes[0] : undefined;
}
