/** Reads a suite's file, and applies its profiles and `--set` values. */

import { isDeepStrictEqual } from 'node:util';
import { mapValues } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { isObject, type JsonObject } from '../../core/base/json.ts';
import { type Mistake, MistakesError } from '../../core/base/mistakes.ts';
import { suggest } from '../../core/base/suggest.ts';
import type { Path, Problem } from '../../core/options/validate.ts';
import { joinKey, partsOf, splitAddress } from './address.ts';
import { parseYaml, readYaml, type YamlFile } from './yaml-file.ts';

export interface Overrides {
  profiles?: string[];
  /** Each is `path=value`, with the value in YAML. */
  set?: string[];
}

export interface Layered extends YamlFile {
  data: JsonObject;
  profiles: string[];
  /** The settings of each profile. */
  definitions: JsonObject;
  /** Each value that a profile or `--set` changed. */
  changes: LayerChange[];
}

export interface LayerChange {
  path: Path;
  value: unknown;
  profile?: string;
}

interface Layer {
  profile?: string;
  data: unknown;
  locate(problem: Problem): Mistake;
}

/** Numbers stay text until a field parses them, except in JSON that goes to a server. */
function keepsSpelling(path: Path, value: unknown): boolean {
  if (typeof value === 'boolean') return path.at(-2) === 'env' || path.includes('matrix');
  const args = path.indexOf('args');
  return !(path.includes('body') || (args >= 0 && typeof path[args + 2] === 'string'));
}

/** `lent` defines the profiles that the file lacks. */
export function readLayers(
  file: string,
  { profiles = [], set = [] }: Overrides,
  lent: JsonObject = {},
): Layered {
  const yaml = readYaml(file, { keepsSpelling });
  const refuse = (path: Path, message: string): never => {
    throw new MistakesError([yaml.locate({ path, message })]);
  };
  if (!isObject(yaml.data)) return refuse([], 'a suite is a map with servers and workloads.');

  const { profiles: written, ...rest } = yaml.data;
  const own = written ?? {};
  if (!isObject(own)) return refuse(['profiles'], 'expected a map of names and settings.');
  const known = { ...lent, ...own };
  // Keys that start with x- only hold YAML anchors, and are dropped.
  const base = Object.fromEntries(Object.entries(rest).filter(([key]) => !key.startsWith('x-')));

  const layers: Layer[] = [{ data: base, locate: yaml.locate }];
  for (const name of profiles) {
    if (!Object.hasOwn(known, name)) {
      throw new UsageError(
        `${file} has no profile "${name}". ${suggest(name, Object.keys(known))}`,
      );
    }
    const data = known[name] ?? {};
    if (!isObject(data)) refuse(['profiles', name], 'expected a map of keys and values.');
    layers.push({
      profile: name,
      data,
      locate: (problem) => yaml.locate({ ...problem, path: ['profiles', name, ...problem.path] }),
    });
  }

  let data = overlay({}, base);
  const changes: LayerChange[] = [];
  const apply = ({ data: above, profile }: Layer): void => {
    changes.push(...changesIn(data, above, []).map((change) => ({ ...change, profile })));
    data = overlay(withScenarioKeys(data, above), above);
  };
  layers.slice(1).forEach(apply);
  for (const assignment of set) {
    const { profile, ...target } = readAssignment(assignment, Object.keys(known));
    // A value in a profile counts only where that profile is used.
    if (profile !== undefined && !profiles.includes(profile)) continue;
    const layer = layerOf(target, data);
    layers.push(layer);
    apply(layer);
  }

  return {
    data: data as JsonObject,
    profiles: Object.keys(known),
    definitions: known,
    changes,
    mistakes: yaml.mistakes,
    locate(problem) {
      const reach = layers.map((layer) => stepsInto(layer.data, problem.path));
      return (layers[reach.lastIndexOf(Math.max(...reach, 1))] ?? yaml).locate(problem);
    },
  };
}

/**
 * Maps merge, and anything else replaces. A null removes a key, except in a request body, where
 * null is a value.
 */
function overlay(below: unknown, above: unknown, keepsNull = false): unknown {
  if (!isObject(above)) return above;
  const merged = new Map(Object.entries(isObject(below) ? below : {}));
  for (const [key, value] of Object.entries(above)) {
    if (value === null && !keepsNull) merged.delete(key);
    else merged.set(key, overlay(merged.get(key), value, keepsNull || key === 'body'));
  }
  return Object.fromEntries(merged);
}

/** A workload that is only a scenario keeps it when a layer adds other keys, such as gates. */
function withScenarioKeys(below: unknown, above: unknown): unknown {
  if (!isObject(below) || !isObject(above)) return below;
  const { workloads: changed } = above;
  if (!isObject(below.workloads) || !isObject(changed)) return below;
  const workloads = mapValues(below.workloads, (written, name) => {
    const keys = changed[name];
    const isExtended = typeof written === 'string' && isObject(keys) && !keys.dataset && !keys.mix;
    return isExtended ? { scenario: written } : written;
  });
  return { ...below, workloads };
}

function changesIn(below: unknown, above: unknown, path: Path): LayerChange[] {
  if (!isObject(above)) return isDeepStrictEqual(below, above) ? [] : [{ path, value: above }];
  return Object.entries(above).flatMap(([key, value]) =>
    changesIn(isObject(below) ? below[key] : undefined, value, [...path, key]),
  );
}

function stepsInto(data: unknown, [step, ...rest]: Path): number {
  const isThere = step !== undefined && data instanceof Object && Object.hasOwn(data, step);
  return isThere ? 1 + stepsInto(Reflect.get(data, step), rest) : 0;
}

interface Assignment {
  /** Messages name the assignment by this, such as `--set load.requests`. */
  flag: string;
  parts: string[];
  text: string;
  profile?: string;
}

function readAssignment(assignment: string, profiles: string[]): Assignment {
  const [, address, text] = /^([^=]+)=(.*)$/s.exec(assignment) ?? [];
  if (address === undefined || text === undefined) {
    throw new UsageError('--set: write a path and a value, like load.requests=20.');
  }

  const flag = `--set ${address}`;
  const parts = partsOf(address, flag);
  if (parts[0] !== 'profiles') return { flag, parts, text };

  const rest = parts.slice(1);
  const length = 1 + rest.findLastIndex((_, at) => profiles.includes(joinKey(rest, at + 1)));
  if (length === 0) {
    const name = joinKey(rest, 1);
    throw new UsageError(`${flag}: the suite has no profile "${name}". ${suggest(name, profiles)}`);
  }
  if (length === rest.length)
    throw new UsageError(`${flag}: name a key of the profile, like ${address}.load.requests=20.`);
  return { flag, parts: rest.slice(length), text, profile: joinKey(rest, length) };
}

function layerOf({ flag, parts, text }: Assignment, data: unknown): Layer {
  const path = splitAddress(parts, data, flag);
  const value = parseYaml(text, flag, {
    keepsSpelling: (inner, scalar) => keepsSpelling([...path, ...inner], scalar),
  }).data;
  return {
    data: path.reduceRight((inner, key) => ({ [key]: inner }), value),
    locate: ({ message }) => ({ file: flag, message }),
  };
}
