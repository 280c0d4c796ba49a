import { UsageError } from '../base/errors.ts';
import { globMatcher } from '../base/glob.ts';
import { historyOf } from '../gate/history.ts';
import { historySections } from '../report/history.ts';
import { storedRuns } from '../run/baseline.ts';
import { historyOptions } from '../schema/gate-options.ts';
import { parseOptions } from '../schema/validate.ts';
import { requireStore } from '../store/read.ts';
import { EXIT } from './exit.ts';
import { flagOf } from './flags.ts';
import { splitNames } from './suite-flags.ts';
import { printJson, printSections, warn } from './terminal.ts';

export async function historyCommand({ json, ...flags }: { json?: boolean }): Promise<number> {
  const {
    out,
    metric = ['output_tokens_per_s'],
    server = ['*'],
    workload = ['*'],
    minStep,
  } = parseOptions(historyOptions, flags, flagOf);
  requireStore(out);
  const [isServer, isWorkload] = [
    globMatcher(splitNames(server)),
    globMatcher(splitNames(workload)),
  ];
  const series = historyOf(storedRuns({ store: out, warn }), metric, minStep).filter(
    (cell) =>
      (isServer(cell.server) || isServer(cell.server.replace(/\[.*/, ''))) &&
      isWorkload(cell.workload),
  );
  if (series.length === 0) throw new UsageError(`${out} holds no such measurement.`);

  if (json) printJson({ series });
  else await printSections(historySections(series));
  return EXIT.ok;
}
