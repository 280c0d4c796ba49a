/** Reads runs and other tools' result files. A file's format is recognised by its content. */

import { existsSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { globSync } from 'tinyglobby';
import { groupBy } from '../../core/base/collections.ts';
import { messageOf, UsageError } from '../../core/base/errors.ts';
import {
  isObject,
  isTooDeep,
  type JsonObject,
  parseObject,
  TOO_DEEP,
  withoutPythonNumbers,
} from '../../core/base/json.ts';
import { readTextFile } from '../../core/base/text-file.ts';
import type { Run } from '../../core/schema/run.ts';
import { INVENTORY } from '../../core/store/inventory.ts';
import { type Found, readRun } from '../../core/store/read.ts';
import { RUN_FILE } from '../../core/store/run-folder.ts';
import { isAiperfRequest, readAiperf, readAiperfRequests } from './aiperf.ts';
import { accompaniesAiperf } from './aiperf-files.ts';
import { type Naming, type Reader, runOf, type Source } from './foreign.ts';
import { GENAI_METADATA, readGenaiBench } from './genai-bench.ts';
import { readGenaiPerf } from './genai-perf.ts';
import { readGuidellm } from './guidellm.ts';
import { readInferencePerf } from './inference-perf.ts';
import { readInferenceX } from './inferencex.ts';
import { readVllm } from './vllm.ts';

const READERS: Reader[] = [
  readVllm,
  readInferenceX,
  readGenaiBench,
  readGenaiPerf,
  readAiperf,
  readAiperfRequests,
  readGuidellm,
  readInferencePerf,
];
const KNOWN =
  'tokendyno, vllm bench serve, SGLang bench_serving, InferenceX, genai-bench, genai-perf, AIPerf, GuideLLM or inference-perf';
const MAX_FILE_MIB = 500;

export function readResults(path: string): Run[] {
  return readFound(path, {}).map(({ run }) => run);
}

/**
 * A folder is searched at any depth. A file that cannot be read is reported to `onBad`, and the
 * rest still load.
 */
export function gatherResults(
  paths: string[],
  onBad: (message: string) => void,
  naming: Naming = {},
): Found[] {
  const found = paths.flatMap((path) => {
    const files = statSync(path, { throwIfNoEntry: false })?.isDirectory() ? filesIn(path) : [path];
    if (files.length === 0) onBad(`${path} holds no result file.`);
    return files.flatMap((file) => {
      try {
        return readFound(file, naming);
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        onBad(error.message);
        return [];
      }
    });
  });
  return [...new Map(found.map((one) => [one.run.id, one])).values()];
}

/** Lists a folder's result files, without those that only accompany another. */
function filesIn(folder: string): string[] {
  const names = globSync('**/*.{json,jsonl}', { cwd: folder, followSymbolicLinks: false }).sort();
  // A folder that has an inventory is a run, even if it has lost its `run.json`.
  const runs = new Set(
    names.filter((name) => [RUN_FILE, INVENTORY].includes(basename(name))).map(dirname),
  );
  const isInRun = (name: string): boolean =>
    name !== '.' && (runs.has(dirname(name)) || isInRun(dirname(name)));
  const hasSummary = (stem: string): boolean =>
    ['aiperf', 'genai_perf'].some((tool) => existsSync(join(folder, `${stem}_${tool}.json`)));
  const byFolder = groupBy(names, (name) => dirname(name));
  const isCompanion = (name: string): boolean =>
    basename(name) === GENAI_METADATA ||
    accompaniesAiperf(folder, name, byFolder.get(dirname(name)) ?? [], objectIn) ||
    /(^|\/)published\/\d+_/.test(name) ||
    hasSummary(name.replace(/\.jsonl?$/, ''));
  return [...runs]
    .map((run) => join(run, RUN_FILE))
    .concat(names.filter((name) => !(isInRun(name) || isCompanion(name))))
    .sort()
    .map((name) => join(folder, name));
}

/** A file with several results, as `--append-result` writes it, gives a run for each. */
function readFound(path: string, naming: Naming): Found[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory() || basename(path) === RUN_FILE) return [readRun(path)];

  const parsed = parseDocuments(readTextFile(path, MAX_FILE_MIB), path);
  // A file that `--json` printed does not lie in its run's folder, so no folder is returned.
  if (parsed.length === 1 && isObject(parsed[0]) && 'format' in parsed[0])
    return [{ run: readRun(path).run }];

  const source: Source = {
    name: basename(path),
    modified: stats?.mtime ?? new Date(),
    folder: basename(dirname(resolve(path))),
    beside: (name) => objectIn(join(dirname(path), name)),
  };
  const documents = isAiperfRequest(parsed[0]) ? [{ requests: parsed }] : parsed;
  const found = documents.flatMap((data) => {
    const results = isObject(data) && READERS.map((read) => read(data, source)).find(Boolean);
    return results ? { run: runOf([results].flat(), source, data, naming) } : [];
  });
  if (found.length === 0 || found.length < documents.length)
    throw new UsageError(`${path} is not a result of ${KNOWN}.`);
  return found;
}

/** A file that cannot be read gives nothing here. It is reported if it is read as a result. */
function objectIn(path: string): JsonObject | undefined {
  try {
    return parseObject(withoutPythonNumbers(readTextFile(path, MAX_FILE_MIB)));
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return undefined;
  }
}

function parseDocuments(written: string, path: string): unknown[] {
  if (isTooDeep(written)) throw new UsageError(`cannot read ${path}: ${TOO_DEEP}.`);
  const text = withoutPythonNumbers(written);
  const lines = text.split('\n').filter((line) => line.trim());
  try {
    return lines.length > 1 && parseObject(lines[0] ?? '')
      ? lines.map((line) => JSON.parse(line))
      : [JSON.parse(text)].flat();
  } catch (error) {
    throw new UsageError(`${path} is damaged, or not JSON: ${messageOf(error)}`);
  }
}
