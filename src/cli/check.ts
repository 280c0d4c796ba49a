import { UsageError } from '../base/errors.ts';
import { printable } from '../base/format.ts';
import { describeMistake, type Mistake, MistakesError } from '../base/mistakes.ts';
import { checkSuite } from '../suite/read.ts';
import { EXIT } from './exit.ts';
import { print, printJson } from './terminal.ts';

export async function checkCommand(files: string[], { json }: { json?: boolean }): Promise<number> {
  const all: Mistake[] = [];
  for (const file of files) {
    const mistakes = await checkSuite(file).catch((error: unknown) => {
      if (error instanceof MistakesError) return error.mistakes;
      if (error instanceof UsageError) return [{ file, message: error.message }];
      throw error;
    });
    all.push(...mistakes);
    for (const mistake of mistakes)
      process.stderr.write(`${printable(describeMistake(mistake))}\n`);
    if (mistakes.length === 0 && !json) print(`${printable(file)}: ok`);
  }

  if (json) printJson({ passed: all.length === 0, mistakes: all });
  return all.length === 0 ? EXIT.ok : EXIT.badInput;
}
