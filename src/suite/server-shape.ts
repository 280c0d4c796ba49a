/** The keys of a server in a suite. */
import { z } from 'zod';
import { messageOf, UsageError } from '../base/errors.ts';
import { isObject } from '../base/json.ts';
import {
  choice,
  count,
  decimal,
  duration,
  flag,
  parsed,
  positiveDuration,
  text,
} from '../schema/fields.ts';
import {
  connectionOptions,
  loadOptions,
  measureOptions,
  requestOptions,
} from '../schema/options.ts';
import { CONTAINER_ENGINES, matcherFor } from '../schema/server.ts';
import { either, keys, name, oneOrMore } from './keys.ts';

const single = z.union([z.string(), z.number(), z.boolean()], {
  error: 'expected a single value.',
});
const word = single.transform(String).refine((value) => !value.includes('\0'), 'holds a NUL.');

export const command = text.refine((script) => !script.includes('\0'), 'holds a NUL.');
export const load = keys(loadOptions.shape);

const VARIABLE_NAME = /^[a-z_]\w*$/i;
const BAD_VARIABLE_NAME = "a variable's name is letters, digits and _, since a shell must read it.";
export const env = z.record(z.string().regex(VARIABLE_NAME, BAD_VARIABLE_NAME), word);

export const labels = z
  .object({
    hardware: word,
    precision: word,
    gpus: count(1, 1_000_000),
    price: decimal(0, 1_000_000).describe('For one GPU and one hour.'),
  })
  .partial()
  .catchall(word);

export const args = z.record(
  z
    .string()
    .regex(/^-{0,2}\w[\w.-]*$/, 'write the name of a flag here, and its value after the colon.'),
  either(
    (written) => typeof written === 'boolean' || isObject(written),
    z.union([z.boolean(), z.record(z.string(), z.unknown())]),
    either(Array.isArray, z.array(word), word),
  ),
);

const pattern = parsed((written) => {
  if (!written.trim()) throw new UsageError('must not be empty.');
  if (!/^\/.+\/i?$/s.test(written) && /\\[dsw]|\.[*+]|\w\|\w/.test(written)) {
    throw new UsageError(`a pattern is plain text. Write a regular expression as /${written}/.`);
  }
  try {
    matcherFor(written);
  } catch (error) {
    throw new UsageError(`${messageOf(error)}.`);
  }
  return written;
});

const ready = keys({
  port: word
    .refine(
      (port) => /^(true|\d{1,5}|\$\{?PORT\w*\}?)$/.test(port),
      'write true, a number or a $PORT variable.',
    )
    .describe("A port that accepts connections. true is the process's own."),
  http: text
    .regex(/^(\/|http:\/\/)/, 'write a path like /health, or a URL that starts with http://.')
    .describe("A path on the process's own port, or a URL, that answers with success."),
  log: pattern.describe('Text in its log, or a /regular expression/.'),
});

const processKeys = {
  command: command.describe("Runs through sh in the suite's folder, and stays in the foreground."),
  args: args.describe('Flags and their values, added to the command as separate words.'),
  env,
  port: count(1, 65_535).describe('A fixed port, in place of a free one.'),
  ready,
  logs: keys({ require: oneOrMore(pattern), forbid: oneOrMore(pattern) }),
  image: text.describe('Runs the command in a container of this image.'),
  container: keys({ engine: choice(CONTAINER_ENGINES), args }),
};

const values = oneOrMore(word);

const matrixBlock = z
  .object({
    load,
    labels,
    exclude: oneOrMore(z.record(z.string(), values)),
    include: z.never('to add rows, make the matrix a list of maps.'),
  })
  .partial()
  .catchall(values)
  .transform(({ load, labels, exclude = [], ...variables }, context) => {
    for (const key of Object.keys(variables).filter((key) => !VARIABLE_NAME.test(key))) {
      context.addIssue({
        code: 'custom',
        path: [key],
        message: BAD_VARIABLE_NAME,
        params: { atKey: true },
      });
    }
    return { load, labels, exclude, variables: variables as Record<string, string[]> };
  });

const { model, tokenizer } = measureOptions.shape;

export const server = keys({
  ...processKeys,
  processes: z.record(name, keys(processKeys)).describe('Started in order, stopped in reverse.'),
  ...connectionOptions.shape,
  ...requestOptions.shape,
  model,
  tokenizer,
  setup: command.describe('Runs once, before the first launch.'),
  setupTimeout: positiveDuration,
  version: command.describe("Prints the engine's version."),
  stop: command.describe('Runs after each teardown.'),
  grace: duration.describe('From TERM to KILL.'),
  optional: flag.describe('Skip it if it is not installed.'),
  watch: oneOrMore(text).describe('Files, folders or globs that are part of the fingerprint.'),
  labels,
  load,
  matrix: oneOrMore(matrixBlock).describe('Variables and their values. Each row is a server.'),
});

export type WrittenServer = z.output<typeof server>;
export type WrittenProcess = NonNullable<WrittenServer['processes']>[string];
export type MatrixBlock = z.output<typeof matrixBlock>;
