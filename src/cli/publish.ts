import { basename } from 'node:path';
import { plural } from '../base/format.ts';
import { cellSections } from '../report/cells.ts';
import { identityOf } from '../schema/run.ts';
import { isPublishable, publish, readPublished } from '../store/published.ts';
import { EXIT } from './exit.ts';
import { printJson, printSections, warn } from './terminal.ts';

export async function publishCommand(
  names: string[],
  { out = 'results', json }: { out?: string; json?: boolean },
): Promise<number> {
  for (const name of names) {
    const { id, cells } = publish(out, basename(name));
    const kept = cells.filter(isPublishable).length;
    warn(
      `published ${plural(kept, 'cell')} of ${id}${kept < cells.length ? `, and left out ${cells.length - kept} that cannot be trusted` : ''}.`,
    );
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
