/**
 * An option is declared once. Its flag, its suite key, its library option, the JSON schema and the reference
 * page all derive from that declaration.
 */

import { mapValues, pick, pickBy } from 'es-toolkit';
import * as z from 'zod';
import { UsageError } from '../base/errors.ts';
import { validate } from './validate.ts';

export const SUITE_PLACES = [
  'suite',
  'workload',
  'mix part',
  'load',
  'gates',
  'server',
  'process',
  'matrix',
  'parity',
  'parity.record',
  'speculative.gate',
] as const;

type SuitePlace = (typeof SUITE_PLACES)[number];

/** A place is a command, together with its function in the library, or a map in a suite. */
export type Place =
  | SuitePlace
  | 'bench'
  | 'doctor'
  | 'run'
  | 'plan'
  | 'compare'
  | 'parity record'
  | 'parity check'
  | 'ci matrix'
  | 'ci merge';

interface Details {
  /** The default, written as a user would write it. */
  default?: string | number | boolean | (string | number)[];
  /** Says what happens without the option, where no single value is its default. */
  otherwise?: string;
  isRequired?: true;
  /** These replace the places of the option's group. An option of only one command or map needs none. */
  places?: readonly Place[];
  heading?: string;
  /** The flag's name, where it is not the option's own in kebab case. */
  flag?: string;
  /** The flag's placeholder, such as `<file>`, where that of its type says too little. */
  value?: string;
  /** The flag is short for these values of other options. */
  implies?: Record<string, string>;
  /** Parses the option in a suite, where its inner keys are spelt in kebab case. */
  parseInSuite?: z.ZodType;
}

export interface Option<Parse extends z.ZodType = z.ZodType> extends Details {
  parse: Parse;
  help: string;
}

export type Options = Record<string, Option>;

export function option<Parse extends z.ZodType, const More extends Details = Record<never, never>>(
  parse: Parse,
  help: string,
  more?: More,
): { parse: Parse; help: string } & NoInfer<More> {
  return { parse, help, ...(more as More) };
}

type Placed<Group, Places> = {
  [Name in keyof Group]: Group[Name] &
    (Group[Name] extends { places: unknown } ? unknown : { places: Places });
};

/** Gives options their heading in `--help` and in the reference, and the places where they can be given. */
export function group<const Places extends readonly Place[], Group extends Options>(
  heading: string,
  places: Places,
  options: Group,
): Placed<Group, Places> {
  return mapValues(options, (own) => ({ heading, places, ...own })) as Placed<Group, Places>;
}

type PlacesOf<Declared> = Declared extends { places: readonly (infer Where)[] } ? Where : never;

type Intersection<Union> = (Union extends unknown ? (one: Union) => void : never) extends (
  all: infer All,
) => void
  ? All
  : never;

export type OptionsAt<Where extends Place, Group> = Intersection<
  Group extends Options
    ? { [Name in keyof Group as Where extends PlacesOf<Group[Name]> ? Name : never]: Group[Name] }
    : never
>;

export function optionsAt<Where extends Place, Group extends Options>(
  place: Where,
  groups: readonly Group[],
): OptionsAt<Where, Group> {
  const entries = groups.flatMap((options) => Object.entries(options));
  return Object.fromEntries(
    entries.filter(([, { places }]) => places?.includes(place)),
  ) as OptionsAt<Where, Group>;
}

type ValueOf<Declared> = Declared extends { parse: infer Parse } ? z.output<Parse> : never;
type InputOf<Declared> = Declared extends { parse: infer Parse } ? z.input<Parse> : never;

type NamesWith<Table, Trait> = {
  [Name in keyof Table]: Table[Name] extends Trait ? Name : never;
}[keyof Table];
type LayeredNames<Table> = {
  [Name in keyof Table]: PlacesOf<Table[Name]> & SuitePlace extends never ? never : Name;
}[keyof Table];
type RequiredNames<Table> = NamesWith<Table, { isRequired: true }>;
type DefaultedNames<Table> = NamesWith<Table, { default: unknown }>;

/** What a caller of the library writes. */
export type Written<Table> = { [Name in keyof Table]?: InputOf<Table[Name]> } & {
  [Name in RequiredNames<Table>]: InputOf<Table[Name]>;
};

/** The parsed values of the options that were given. */
export type Given<Table> = { [Name in keyof Table]?: ValueOf<Table[Name]> };

type Having<Table, Names extends keyof Table> = Given<Table> & {
  [Name in Names]: ValueOf<Table[Name]>;
};

/** The values with every default filled in. */
export type Resolved<Table> = Having<Table, DefaultedNames<Table>>;

/** What `parseOptions` returns. */
export type Parsed<Table> = Having<
  Table,
  RequiredNames<Table> | Exclude<DefaultedNames<Table>, LayeredNames<Table>>
>;

/** A suite can have 100,000 cells, so each default is parsed only once. */
const parsedDefaults = new WeakMap<Option, unknown>();

export function withDefaults<Table extends Options>(
  options: Table,
  given: Given<Table> = {},
): Resolved<Table> {
  return mapValues(options, (own, name) => {
    if (own.default !== undefined && !parsedDefaults.has(own))
      parsedDefaults.set(own, own.parse.parse(own.default));
    return given[name] ?? parsedDefaults.get(own);
  }) as Resolved<Table>;
}

/** Picks the values that belong to these options from those of a command or a map. */
export function givenAmong<Table extends Options>(
  options: Table,
  values: Given<Table>,
): Given<Table> {
  return pick(values, Object.keys(options)) as Given<Table>;
}

/** Builds the schema of a map that has these options under their own names, without defaults. */
export function mapOf<Table extends Options>(
  options: Table,
): z.ZodType<Given<Table>, Written<Table>> {
  const fields = mapValues(options, ({ parse, isRequired }) =>
    isRequired ? parse : parse.optional(),
  );
  return z.strictObject(fields) as z.ZodType as z.ZodType<Given<Table>, Written<Table>>;
}

/**
 * Parses a command's options, or throws an error that names each wrong one as `spell` does.
 *
 * An option that a suite can also set gets no default here. Its layers must be merged first, and a
 * fingerprint covers some options only if the user has set them. Whoever plans a run fills those in.
 */
export function parseOptions<Table extends Options>(
  options: Table,
  input: unknown,
  spell = (name: string): string => name,
): Parsed<Table> {
  const { value, problems } = validate(mapOf(options), input);
  if (problems) {
    const lines = problems.map(({ path: [name = 'options', ...rest], message, atKey }) => {
      const inner = (atKey ? rest.slice(0, -1) : rest).filter((step) => typeof step === 'string');
      return `${[spell(String(name)), ...inner].join(' ')}: ${message}`;
    });
    throw new UsageError(lines.join('\n'));
  }
  const isLayered = ({ places }: Option): boolean =>
    SUITE_PLACES.some((place) => places?.includes(place));
  const own = Object.entries(options).filter(([, declared]) => !isLayered(declared));
  const all = { ...value, ...withDefaults(Object.fromEntries(own), value) };
  return pickBy(all, (one) => one !== undefined) as Parsed<Table>;
}

/** Gives an option's help, followed by what happens without the option. */
export function helpOf({ help, isRequired, otherwise, default: usual }: Option): string {
  const fallback = otherwise ?? usual;
  const note = isRequired ? '(required)' : fallback !== undefined && `(default: ${fallback})`;
  return [help, note].filter(Boolean).join(' ');
}
