import { UsageError } from '../base/errors.ts';
import { kebabCase } from '../schema/validate.ts';

export function flagOf(option: string): string {
  return `--${kebabCase(option)}`;
}

/** Reads repeated `name=value` flags. A value is never repeated in an error: it may be a secret. */
export function pairsOf(
  flag: string,
  items: string[] | undefined,
  example: string,
  separator: RegExp = /=/,
): Record<string, string> | undefined {
  const pairs = items?.map((item) => {
    const at = item.search(separator);
    if (at < 1) throw new UsageError(`${flag}: write a name and a value, like ${example}.`);
    return [item.slice(0, at).trim(), item.slice(at + 1).trim()];
  });
  return pairs && Object.fromEntries(pairs);
}
