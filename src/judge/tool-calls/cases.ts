/** Reads the user's cases, and compiles the schemas that their replies must fit. */

import { isDeepStrictEqual } from 'node:util';
import { Ajv } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { omitBy, pick } from 'es-toolkit';
import { messageOf, UsageError } from '../../core/base/errors.ts';
import { isObject, type JsonObject } from '../../core/base/json.ts';
import { unreadable } from '../../core/base/text-file.ts';
import { validate } from '../../core/options/validate.ts';
import { textOf } from '../../core/schema/conversation.ts';
import { type ToolCase, toolCase } from '../../core/schema/reference.ts';
import { openTable } from '../../measure/workload/dataset/formats.ts';
import { readEntry } from '../../measure/workload/dataset/logs/entry.ts';
import { BUILT_IN_CASES } from './built-in-cases.ts';

const MAX_CASES = 10_000;

/** Gives the first way in which a value misses its schema. */
export type Fit = (value: unknown) => string | undefined;

export interface CompiledCase extends ToolCase {
  fitsOfTools: Map<string, Fit>;
  /** It is absent unless the case asks for JSON. */
  fitOfContent?: Fit;
}

export function isPrivateCase({ messages }: ToolCase): boolean {
  return !BUILT_IN_CASES.some((own) => isDeepStrictEqual(own.messages, messages));
}

export async function readCases(file: string | undefined): Promise<ToolCase[]> {
  if (file === undefined) return BUILT_IN_CASES;
  const cases: ToolCase[] = [];
  const table = await openTable(file, file);
  await table
    .read(({ place, data, problem, leftOut }) => {
      if (leftOut) return;
      try {
        if (problem) throw new UsageError(problem);
        if (cases.push(caseOf(data)) > MAX_CASES)
          throw new UsageError(`there are over ${MAX_CASES} cases.`);
      } catch (error) {
        throw error instanceof UsageError
          ? new UsageError(`${file}${place}: ${error.message}`)
          : error;
      }
    })
    .catch((error: unknown) => {
      throw error instanceof UsageError ? error : unreadable(file, error);
    });
  if (cases.length === 0) throw new UsageError(`${file} holds no case.`);
  return cases;
}

function caseOf(data: unknown): ToolCase {
  if (!isObject(data))
    throw new UsageError('a case is a chat request in JSON, with messages and tools.');
  const withoutNulls = (fields: unknown): unknown =>
    isObject(fields) ? omitBy(fields, (value) => value === null) : fields;
  const { row, request } = readEntry(data, false);
  const { messages, ...rest } = withoutNulls({ ...row, ...request?.body }) as JsonObject;
  const fields = {
    ...rest,
    messages: Array.isArray(messages) ? messages.map(withoutNulls) : messages,
  };
  const { value, problems } = validate(toolCase, fields);
  if (problems) throw new UsageError(`${problems[0]?.path.join('.')}: ${problems[0]?.message}`);
  const { fitsOfTools, fitOfContent } = compile(value);
  if (fitsOfTools.size === 0 && !fitOfContent)
    throw new UsageError('it has neither tools nor a response_format that asks for JSON.');
  const isForced = value.tool_choice === 'required' || isObject(value.tool_choice);
  return {
    ...value,
    tools: fitsOfTools.size > 0 ? value.tools : undefined,
    expects_call:
      value.expects_call ?? (isForced || (value.tool_choice === 'none' ? false : undefined)),
  };
}

export function requestOf(one: ToolCase): JsonObject {
  return pick(one, ['tools', 'tool_choice', 'response_format']);
}

export function textsOf(one: ToolCase): string[] {
  return [...one.messages.map(textOf), JSON.stringify(requestOf(one))];
}

export function compile(one: ToolCase): CompiledCase {
  const { tools = [], response_format: format } = one;
  return {
    ...one,
    fitsOfTools: new Map(
      tools.map(({ function: { name, parameters } }) => [name, fitOf(parameters)]),
    ),
    fitOfContent: format?.type.startsWith('json') ? fitOf(format.json_schema?.schema) : undefined,
  };
}

/** Tools' schemas often have keywords of their own, and a format such as `date` is only a hint. */
const LENIENT = { strict: false, validateFormats: false, addUsedSchema: false };
const [DRAFT_7, DRAFT_2020] = [new Ajv(LENIENT), new Ajv2020(LENIENT)];
const fits = new Map<string, Fit>();

function fitOf({ $schema, ...schema }: JsonObject = {}): Fit {
  const key = JSON.stringify([$schema, schema]);
  const known = fits.get(key);
  if (known) return known;
  try {
    const matches = (/draft-0\d/.test(String($schema)) ? DRAFT_7 : DRAFT_2020).compile(schema);
    // Only the schema's own words are quoted, since the value may be private.
    const fit: Fit = (value) =>
      matches(value) ? undefined : `the keyword "${matches.errors?.[0]?.keyword}"`;
    fits.set(key, fit);
    return fit;
  } catch (error) {
    throw new UsageError(`a schema is not valid: ${messageOf(error)}.`);
  }
}
