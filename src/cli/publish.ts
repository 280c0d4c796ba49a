import { basename } from 'node:path';
import { plural } from '../base/format.ts';
import { cellSections } from '../report/cells.ts';
import { DEFAULT_STORE } from '../schema/fields.ts';
import { identityOf } from '../schema/run.ts';
import { isPublishable, publish, readPublished } from '../store/published.ts';
import { requireStore } from '../store/read.ts';
import { EXIT, exitCodeOf } from './exit.ts';
import { printJson, printSections, warn } from './terminal.ts';

export async function publishCommand(
  names: string[],
  { out = DEFAULT_STORE, json }: { out?: string; json?: boolean },
): Promise<number> {
  requireStore(out);
  for (const name of names) {
    const run = publish(out, basename(name));
    const { id, cells } = run;
    const kept = cells.filter(isPublishable).length;
    warn(
      `published ${plural(kept, 'cell')} of ${id}${kept < cells.length ? `, and left out ${cells.length - kept} that cannot be trusted` : ''}.`,
    );
    if (exitCodeOf(run, {}) === EXIT.gateFailed)
      warn(`${id} failed a gate or a check, and is official all the same.`);
  }

  const runs = readPublished(out);
  if (json)
    printJson({
      cells: runs.flatMap(({ id, cells }) =>
        cells.map((cell) => ({ ...identityOf(cell), run: id })),
      ),
    });
  else await printSections(cellSections(runs.flatMap(({ cells }) => cells)));
  return EXIT.ok;
}
