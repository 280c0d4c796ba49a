import { UsageError } from '../base/errors.ts';
import { parseObject } from '../base/json.ts';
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

export interface RequestFlags {
  header?: string[];
  body?: string;
}

/** The flags, with those two in the form that options have. */
export function requestOptionsOf({ header, body, ...plain }: RequestFlags): object {
  const fields = body === undefined ? undefined : parseObject(body);
  if (body !== undefined && !fields)
    throw new UsageError(`--body: expected a JSON object, like '{"top_p":0.9}'.`);
  return {
    ...plain,
    headers: pairsOf('--header', header, "'X-Team: search'", /[:=]/),
    body: fields,
  };
}
