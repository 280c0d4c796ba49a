/** Reads a run, or another tool's result file, which is known by its content. */
import { statSync } from 'node:fs';
import { basename } from 'node:path';
import { messageOf, UsageError } from '../../base/errors.ts';
import { isObject, parseObject, withoutPythonNumbers } from '../../base/json.ts';
import { readTextFile } from '../../base/text-file.ts';
import type { Run } from '../../schema/run.ts';
import { readRun } from '../../store/read.ts';
import { type Reader, runOf } from './foreign.ts';
import { readInferenceX } from './inferencex.ts';
import { readVllm } from './vllm.ts';

const READERS: Reader[] = [readVllm, readInferenceX];
const KNOWN = 'tokendyno, vllm bench serve or InferenceX';
const MAX_FILE_MIB = 500;

/** A file with several results, as `--append-result` writes it, gives a run for each. */
export function readResults(path: string): Run[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats?.isDirectory()) return [readRun(path).run];

  const documents = parseDocuments(readTextFile(path, MAX_FILE_MIB), path);
  if (documents.length === 1 && isObject(documents[0]) && 'format' in documents[0])
    return [readRun(path).run];

  const runs = documents.map((data) => {
    const results =
      isObject(data) && READERS.map((read) => read(data, basename(path))).find(Boolean);
    return results && results.length > 0
      ? runOf(results, path, data, stats?.mtime ?? new Date())
      : undefined;
  });
  if (runs.length === 0 || runs.includes(undefined))
    throw new UsageError(`${path} is not a result of ${KNOWN}.`);
  return runs as Run[];
}

function parseDocuments(written: string, path: string): unknown[] {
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
