/** The commands that take another load generator's flags, and write its files. */

import { cellInWords } from '../../core/format/words.ts';
import { withDefaults } from '../../core/options/option.ts';
import type { Cell } from '../../core/schema/run.ts';
import { GENAI_FLAGS, runExperiment } from '../../integrations/drop-ins/genai-bench.ts';
import {
  generates,
  INFERENCEX_FLAGS,
  type ServeFlags,
  VLLM_FLAGS,
} from '../../integrations/drop-ins/serve-flags.ts';
import { measureServing } from '../../integrations/drop-ins/serve-load.ts';
import { REFUSED_FLAGS } from '../../integrations/drop-ins/serve-refusals.ts';
import {
  auditOf,
  checkResultFile,
  resultOf,
  saveResult,
  tableOf,
} from '../../integrations/drop-ins/serve-result.ts';
import { conclude } from '../../judge/outcome.ts';
import { cellSections } from '../../report/tables/cells.ts';
import { command, json } from '../command.ts';
import { EXIT } from '../exit.ts';
import { withProgress } from '../measuring.ts';
import { print, printJson, printSections, warn } from '../terminal.ts';

export function warnOfFindings(cells: Cell[]): void {
  for (const cell of cells) {
    for (const { severity, code, message } of cell.findings)
      warn(`${cellInWords(cell)}: ${severity} ${code}: ${message}`);
  }
}

export const vllmCommand = command({
  options: { ...VLLM_FLAGS, json },
  parser: 'argparse',
  refusedFlags: REFUSED_FLAGS,
  foreignWords: ['bench', 'serve'],
  run: (options) => serve({ ...options, variant: 'vllm' }, options.json),
});

export const inferencexCommand = command({
  options: { ...INFERENCEX_FLAGS, json },
  parser: 'argparse',
  run: (options) =>
    serve({ ...withDefaults(VLLM_FLAGS), ...options, variant: 'inferencex' }, options.json),
});

async function serve(flags: ServeFlags, json: boolean | undefined): Promise<number> {
  checkResultFile(flags);
  if (flags.saveDetailed && generates(flags))
    warn('replies are not kept, so generated_texts will be empty.');
  const { result: measured, interruption } = await withProgress(
    (controls) => measureServing(flags, controls),
    { showsBar: !flags.disableTqdm },
  );
  const cells = [measured.cell];
  warnOfFindings(cells);
  if (measured.cell.trials.length === 0) return interruption?.exitCode ?? EXIT.untrusted;

  const result = { ...resultOf(flags, measured), ...auditOf(flags, measured, process.env) };
  if (json) printJson(result);
  else print(tableOf(flags, result, measured));
  // An interrupted load is not saved, since the file cannot say that it is incomplete.
  if ((flags.saveResult || flags.appendResult) && !interruption) saveResult(flags, result);
  return interruption?.exitCode ?? conclude({ cells }).exit_code;
}

export const genaiBenchCommand = command({
  options: { ...GENAI_FLAGS, json },
  parser: 'click',
  foreignWords: ['benchmark'],
  async run({ json, ...flags }) {
    const { result, interruption } = await withProgress((controls) =>
      runExperiment(flags, controls),
    );
    warnOfFindings(result.cells);
    if (json) printJson(result);
    else
      await printSections(cellSections(result.cells).map((section) => ({ ...section, notes: [] })));
    warn(`saved in ${result.folder}`);
    return interruption?.exitCode ?? conclude(result).exit_code;
  },
});
