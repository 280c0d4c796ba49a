/** The command that an InferenceX launcher runs for an agentic entry. */

import { writeTextFile } from '../../core/base/text-file.ts';
import { AGENTIC, replayAgentic, resultFileOf } from '../../integrations/inferencex/agentic.ts';
import { conclude } from '../../judge/outcome.ts';
import { cellSections } from '../../report/tables/cells.ts';
import { command, json } from '../command.ts';
import { EXIT } from '../exit.ts';
import { withProgress } from '../measuring.ts';
import { printJson, printSections, warn } from '../terminal.ts';
import { warnOfFindings } from './drop-ins.ts';

export const agenticCommand = command({
  options: { ...AGENTIC, json },
  async run({ json, ...flags }) {
    const file = resultFileOf(flags, process.env);
    const { result: replayed, interruption } = await withProgress((controls) =>
      replayAgentic(flags, controls),
    );
    const { cell, result } = replayed;
    const cells = [cell];
    warnOfFindings(cells);
    if (cell.trials.length === 0) return interruption?.exitCode ?? EXIT.untrusted;

    if (json) printJson(result);
    else await printSections(cellSections(cells).map((section) => ({ ...section, notes: [] })));
    // An interrupted replay is not saved, since the file cannot say that it is incomplete.
    if (file && !interruption) {
      writeTextFile(file, JSON.stringify(result, null, 2));
      warn(`saved in ${file}`);
    }
    return interruption?.exitCode ?? conclude({ cells }).exit_code;
  },
});
