import { sep } from 'node:path';

/** Whether the path is the folder itself or lies below it. Both are absolute and normalised. */
export function isWithin(folder: string, path: string): boolean {
  return `${path}${sep}`.startsWith(folder.endsWith(sep) ? folder : `${folder}${sep}`);
}
