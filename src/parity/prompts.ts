import { z } from 'zod';
import { UsageError } from '../base/errors.ts';
import { readTextFile } from '../base/text-file.ts';
import { BUILT_IN_PROMPTS } from './built-in-prompts.ts';

const MAX_PROMPTS = 10_000;
const row = z.union([
  z.string(),
  z.object({ prompt: z.string() }).transform(({ prompt }) => prompt),
]);

/** A JSON list, JSON Lines with `prompt`, or text with a prompt on each line. */
export async function readPrompts(file: string | undefined): Promise<string[]> {
  if (file === undefined) return BUILT_IN_PROMPTS;
  const text = readTextFile(file, 64);
  const lines = text.split(/\r\n?|\n/).filter((line) => line.trim());
  let prompts = lines;
  try {
    if (/\.json$/i.test(file)) prompts = z.array(row).parse(JSON.parse(text));
    if (/\.jsonl$/i.test(file)) prompts = lines.map((line) => row.parse(JSON.parse(line)));
  } catch {
    throw new UsageError(`${file}: expected texts, or objects with a "prompt".`);
  }
  if (prompts.length === 0 || prompts.length > MAX_PROMPTS) {
    throw new UsageError(`${file} holds ${prompts.length} prompts. Give from 1 to ${MAX_PROMPTS}.`);
  }
  return prompts;
}
