import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { UsageError } from '../../core/base/errors.ts';
import { plural } from '../../core/format/numbers.ts';
import { option } from '../../core/options/option.ts';
import { OUTPUT } from '../../core/options/running.ts';
import { flag } from '../../core/options/values.ts';
import { identityOf, ofOwnCommit } from '../../core/schema/run.ts';
import {
  isPublishable,
  officialIn,
  readPublished,
  recordPublication,
} from '../../core/store/published.ts';
import { readRun, requireStore } from '../../core/store/read.ts';
import { cellSections } from '../../report/tables/cells.ts';
import { checkPublishable } from '../../run/publish.ts';
import { command, json } from '../command.ts';
import { EXIT } from '../exit.ts';
import { printJson, printSections, warn } from '../terminal.ts';

export const publishCommand = command({
  argument: ['[runs...]', 'Runs of the store.'],
  options: {
    force: option(flag, 'Accept a run although a gate or a check did not pass.'),
    out: OUTPUT.out,
    json,
  },
  async run({ out, force, json }, names) {
    requireStore(out);
    const named = names
      .map((name) => basename(name))
      .map((id) => {
        if (!existsSync(join(out, id)))
          throw new UsageError(`${out} holds no run ${id}. Copy its folder there first.`);
        const { run } = readRun(join(out, id));
        checkPublishable(run, force);
        return { id, cells: ofOwnCommit(run).cells };
      });
    for (const { id, cells } of named) {
      recordPublication(out, id);
      const kept = cells.filter(isPublishable).length;
      warn(
        `published ${plural(kept, 'cell')} of ${id}${kept < cells.length ? `, and left out ${cells.length - kept} that cannot be trusted` : ''}.`,
      );
    }

    const runs = officialIn(readPublished(out, warn));
    if (json)
      printJson({
        cells: runs.flatMap(({ id, cells }) =>
          cells.map((cell) => ({ ...identityOf(cell), run: id })),
        ),
      });
    else await printSections(cellSections(runs.flatMap(({ cells }) => cells)));
    return EXIT.ok;
  },
});
