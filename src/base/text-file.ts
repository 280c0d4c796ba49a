import { readFileSync, statSync } from 'node:fs';
import { codeOf, messageOf, UsageError } from './errors.ts';

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8 text. Save it as UTF-8',
};

export function unreadable(path: string, error: unknown): UsageError {
  return new UsageError(
    `cannot read ${path}: ${REASONS[codeOf(error) ?? ''] ?? messageOf(error)}.`,
  );
}

export function readTextFile(path: string, maxMib: number): string {
  try {
    if (statSync(path).size > maxMib * 2 ** 20) throw new Error(`it is over ${maxMib} MiB`);
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    throw unreadable(path, error);
  }
}
