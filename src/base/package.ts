/** This package's own files. Its root is two folders up, from here and from the chunk that this becomes. */
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export function packagePath(name: string): string {
  return fileURLToPath(new URL(`../../${name}`, import.meta.url));
}

export const VERSION: string = JSON.parse(
  readFileSync(packagePath('package.json'), 'utf8'),
).version;
