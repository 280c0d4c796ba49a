/** Reads the values of a log, which may be JSON inside a string or a table's cell. */

import { isObject, isTooDeep, type JsonObject, parseObject } from '../../../../core/base/json.ts';

export function objectAt(data: unknown, key: string): JsonObject | undefined {
  const value = isObject(data) ? data[key] : undefined;
  const isJson = typeof value === 'string' && /^\s*\{/.test(value) && !isTooDeep(value);
  return isJson ? parseObject(value) : isObject(value) ? value : undefined;
}

/** A table's cell holds every value as text. */
export function parsedCell(cell: unknown): unknown {
  if (typeof cell !== 'string' || isTooDeep(cell)) return cell;
  const text = cell.trim();
  try {
    return JSON.parse(
      /^(true|false)$/i.test(text) ? text.toLowerCase() : text.replace(/^(-?\d+),(\d+)$/, '$1.$2'),
    );
  } catch {
    return cell;
  }
}

/** Databases and spreadsheets each have their own words for true and false. */
export function flagIn(cell: unknown): boolean | undefined {
  const text = String(cell).trim();
  return /^(true|t|yes|1)$/i.test(text) || (/^(false|f|no|0)$/i.test(text) ? false : undefined);
}
