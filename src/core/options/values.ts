/** Values as users write them, on the command line, in a suite or in code. */

import { uniq } from 'es-toolkit';
import * as z from 'zod';
import { UsageError } from '../base/errors.ts';
import { type JsonObject, parseObject } from '../base/json.ts';
import { parseCount, parseDuration, parseNumber, parsePercent } from '../base/units.ts';

type Scalar = string | number;

/** How the flag of a type is written. A type that has no entry takes one `<value>`. */
export interface FlagSyntax {
  /** The placeholder, such as `<time>`. A switch has none. */
  value?: string;
  choices?: readonly string[];
  isRepeatable?: boolean;
  /** Turns the flag's words into what a library's caller would write. It throws a `UsageError`. */
  read?(words: string[]): unknown;
}

export const FLAG_SYNTAX = new WeakMap<z.ZodType, FlagSyntax>();

export function withSyntax<Type extends z.ZodType>(type: Type, syntax: FlagSyntax): Type {
  FLAG_SYNTAX.set(type, syntax);
  return type;
}

/** Turns a parser's `UsageError` into an issue, so that all mistakes are reported at once. */
function reporting<Input, Value>(parse: (input: Input) => Value) {
  return (input: Input, context: z.RefinementCtx): Value => {
    try {
      return parse(input);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      context.addIssue({ code: 'custom', message: error.message });
      return z.NEVER;
    }
  };
}

const written = z.union([z.string(), z.number()], { error: 'expected a single value.' });

export function parsed<Value>(parse: (text: string) => Value): z.ZodType<Value, Scalar> {
  return written.transform(reporting((input: Scalar) => parse(String(input))));
}

/** Accepts one item, a list, or items separated by commas. An item may stand for several values. */
export function listOf<Value>(
  parseItem: (text: string) => Value[],
): z.ZodType<Value[], Scalar | Scalar[]> {
  const parseList = (input: Scalar | Scalar[]): Value[] => {
    const items = String(input)
      .split(',')
      .map((item) => parseItem(item.trim()));
    const values = items.flatMap(uniq);
    const repeated = values.find((value, index) => values.indexOf(value) !== index);
    if (repeated !== undefined) throw new UsageError(`${repeated} is listed twice.`);
    return items.flat();
  };
  const list = z.union([written, z.array(written).max(1000)], {
    error: 'expected a value or a list.',
  });
  return withSyntax(list.transform(reporting(parseList)), LIST);
}

export const LIST: FlagSyntax = { value: '<list>', isRepeatable: true };

export function count(min: number, max: number): z.ZodType<number, Scalar> {
  const type = parsed((text) => parseCount(text, min, max));
  return withSyntax(type, { value: '<n>' });
}

export function decimal(min: number, max: number): z.ZodType<number, Scalar> {
  const type = parsed((text) => parseNumber(text, min, max));
  return withSyntax(type, { value: '<number>' });
}

/** Accepts one of these words, in any letter case. */
export function choice<const Word extends string>(words: readonly Word[]): z.ZodType<Word, Word> {
  const error = ({ input }: { input?: unknown }): string =>
    `${JSON.stringify(input)} is not one of ${words.join(', ')}.`;
  const type = z.preprocess(
    (input: Word) => (typeof input === 'string' ? input.toLowerCase() : input),
    z.enum(words, { error }),
  );
  return withSyntax(type, { value: '<name>', choices: words });
}

/** Reads `8`, or a range such as `1..64`, as its two bounds. */
export function parseRange(
  range: string,
  max: number,
  parseBound = (bound: string): number => parseCount(bound, 1, max),
): { min: number; max: number } {
  const bounds = /^(.*?)\.\.(.*)$/.exec(range)?.slice(1) ?? [range, range];
  const [low = 1, high = 1] = bounds.map(parseBound);
  if (low > high) throw new UsageError(`the range "${range}" runs backwards.`);
  return { min: low, max: high };
}

function textOf(value: string): z.ZodString {
  return withSyntax(z.string().min(1, 'must not be empty.'), { value });
}

export const text = textOf('<text>');
export const filePath = textOf('<file>');
export const folderPath = textOf('<dir>');
export const percent = withSyntax(parsed(parsePercent), { value: '<percent>' });
export const duration = withSyntax(parsed(parseDuration), { value: '<time>' });
export const positiveDuration = withSyntax(
  duration.refine((ms) => ms > 0, 'must be longer than 0s.'),
  { value: '<time>' },
);
export const latency = parsed((spelling) => parseDuration(spelling, ['ms', 's']));

const TRUTHS: Record<string, boolean> = {
  true: true,
  yes: true,
  on: true,
  false: false,
  no: false,
  off: false,
};

export const flag: z.ZodType<boolean, boolean> = withSyntax(
  z.preprocess((input: boolean) => TRUTHS[String(input).toLowerCase()] ?? input, z.boolean()),
  {},
);

/** A list whose flag takes all the words that follow it. */
export function several<Item extends z.ZodType>(
  item: Item,
  value = '<values...>',
): z.ZodArray<Item> {
  return withSyntax(z.array(item).min(1, 'give at least one.'), { value });
}

/** A list whose flag is given once for each item. */
export function repeated<Item extends z.ZodType>(item: Item, value = '<value>'): z.ZodArray<Item> {
  return withSyntax(z.array(item), { value, isRepeatable: true });
}

/** A comma between brackets belongs to the name of a matrix row. */
export function splitNames(items: string[]): string[] {
  return items.flatMap((item) => item.split(/,(?![^[]*\])/)).map((item) => item.trim());
}

export const nameList = withSyntax(z.array(text), {
  value: '<names>',
  isRepeatable: true,
  read: splitNames,
});

/** An error never repeats a value, since that may be a secret. */
export function readPairs(
  items: string[],
  example: string,
  separator = /=/,
): Record<string, string> {
  const pairs = items.map((item) => {
    const at = item.search(separator);
    if (at < 1) throw new UsageError(`write a name and a value, like ${example}.`);
    return [item.slice(0, at).trim(), item.slice(at + 1).trim()];
  });
  return Object.fromEntries(pairs);
}

/** A map whose flag takes `name=value`, once for each entry or with commas between. */
export function pairs<Type extends z.ZodType>(
  type: Type,
  example: string,
  separator?: RegExp,
): Type {
  const read = (items: string[]): object => {
    const entries = items.flatMap((item) => item.split(/,(?=[^,]*[=:])/));
    return readPairs(entries, example, separator);
  };
  return withSyntax(type, { value: '<name=value>', isRepeatable: true, read });
}

export function parseJsonObject(json: string): JsonObject {
  const fields = parseObject(json);
  if (!fields) throw new UsageError(`expected a JSON object, like '{"top_p":0.9}'.`);
  return fields;
}
