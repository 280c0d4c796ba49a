import { printable } from '../../core/format/text.ts';
import { BISECT } from '../../core/options/bisect.ts';
import { bisect } from '../../run/experiments/bisect/bisect.ts';
import { command, json, SUITE_ARGUMENT } from '../command.ts';
import { withProgress } from '../measuring.ts';
import { print, printJson, printSections } from '../terminal.ts';

export const bisectCommand = command({
  argument: SUITE_ARGUMENT,
  options: { ...BISECT, json },
  epilogue:
    'It exits 0 if it names a commit, and 3 if not. After a kill, the same command goes on where it stopped.',
  async run({ json, ...options }, [file = '']) {
    const { result, interruption } = await withProgress(
      (context) => bisect(file, options, context),
      { plansFirst: true },
    );
    if (json) {
      printJson(result);
    } else {
      const { bisectionSections } = await import('../../report/tables/bisection.ts');
      print('');
      await printSections(bisectionSections(result));
      print('');
    }
    process.stderr.write(`Saved in ${printable(result.store)}\n${printable(result.reason)}\n`);
    return interruption?.exitCode ?? result.exit_code;
  },
});
