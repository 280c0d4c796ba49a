/** Reads from /proc which files a running process uses. Other systems give nothing. */

import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { compact, uniq } from 'es-toolkit';
import type { Environment } from '../../../core/base/variables.ts';
import { find } from './named-paths.ts';

export interface ProcessFiles {
  folder: string;
  words: string[];
  env: Environment;
  executable?: string;
  /** The program and its libraries. A model is mapped too, but not as executable. */
  code: string[];
  /** The words of its command line that are paths. */
  named: string[];
}

/** Gives nothing for a process that has ended, or that belongs to another user. */
export function filesOfProcess(pid: number): ProcessFiles | undefined {
  const read = (name: string): string => readFileSync(`/proc/${pid}/${name}`, 'utf8');
  const folder = find(`/proc/${pid}/cwd`)?.path;
  if (!folder) return undefined;
  try {
    const words = compact(read('cmdline').split('\0'));
    const variables = [...read('environ').matchAll(/([^=\0]+)=([^\0]*)/g)];
    const mapped = [...read('maps').matchAll(/^\S+ ..x. \S+ \S+ \S+ +(\/.*)$/gm)];
    return {
      folder,
      words,
      env: Object.fromEntries(variables.map(([, name, value]) => [name, value])),
      executable: find(`/proc/${pid}/exe`)?.path,
      code: uniq(mapped.map(([, path = '']) => path)),
      named: words.flatMap((word) => find(resolve(folder, word.replace(/^-.*?=/, '')))?.path ?? []),
    };
  } catch {
    return undefined;
  }
}
