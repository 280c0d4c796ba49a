import { UsageError } from '../../core/base/errors.ts';
import { parseObject } from '../../core/base/json.ts';
import { readTextFile, writeTextFile } from '../../core/base/text-file.ts';
import { validate } from '../../core/options/validate.ts';
import { hashOf } from '../../core/schema/fingerprint.ts';
import { type Reference, reference } from '../../core/schema/reference.ts';

const MAX_FILE_MIB = 256;

export function readReference(file: string): Reference {
  const { value, problems } = validate(reference, parseObject(readTextFile(file, MAX_FILE_MIB)));
  if (!problems) return value;
  const [{ path, message } = { path: [], message: '' }] = problems;
  const what = path.length > 0 ? `${path.join('.')}: ${message}` : 'it is not a JSON object.';
  throw new UsageError(`${file} is not a parity reference: ${what}`);
}

/** Gives the hash of a reference that `verify` can take its sentinels from. */
export function hashSentinels(file: string): string {
  const { prompts, max_tokens, top_k } = readReference(file);
  if (prompts.length === 0)
    throw new UsageError(`${file} holds tool calls, and verify needs a reference of prompts.`);
  return hashOf({ prompts, max_tokens, top_k });
}

/** Writes one prompt or case per line, so that a reference in git has a readable diff. */
export function writeReference(file: string, { prompts, cases, ...rest }: Reference): void {
  const [head, name] = cases ? [{ ...rest, prompts }, 'cases'] : [rest, 'prompts'];
  const lines = (cases ?? prompts).map((item) => `    ${JSON.stringify(item)}`).join(',\n');
  const text = `${JSON.stringify(head, null, 2).slice(0, -2)},\n  "${name}": [\n${lines}\n  ]\n}\n`;
  writeTextFile(file, text);
}
