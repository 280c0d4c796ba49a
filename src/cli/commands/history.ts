import { pick } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { git } from '../../core/base/git.ts';
import { globMatcher } from '../../core/base/glob.ts';
import { metricAddress } from '../../core/options/gates.ts';
import { option } from '../../core/options/option.ts';
import { OUTPUT, SELECTION } from '../../core/options/running.ts';
import { percent, repeated } from '../../core/options/values.ts';
import { requireStore } from '../../core/store/read.ts';
import { storedRuns } from '../../judge/gates/baseline.ts';
import { readCheckout } from '../../judge/history/checkout.ts';
import { historyOf } from '../../judge/history/history.ts';
import { DEFAULT_MIN_STEP } from '../../judge/history/nights.ts';
import { historySections } from '../../report/tables/history.ts';
import { command, json } from '../command.ts';
import { EXIT } from '../exit.ts';
import { printJson, printSections, warn } from '../terminal.ts';

export const historyCommand = command({
  options: {
    metric: option(repeated(metricAddress, '<metric>'), 'The metric to show.', {
      default: ['output_tokens_per_s'],
    }),
    ...pick(SELECTION, ['servers', 'workloads']),
    minStep: option(percent, 'The smallest step to show.', {
      default: `${100 * DEFAULT_MIN_STEP}%`,
    }),
    out: OUTPUT.out,
    json,
  },
  async run({ metric, servers = ['*'], workloads = ['*'], minStep, out, json }) {
    requireStore(out);
    const [isServer, isWorkload] = [globMatcher(servers), globMatcher(workloads)];
    const runs = storedRuns({ store: out, warn });
    const toRoot = (await git('.', ['rev-parse', '--show-cdup']).catch(() => undefined))?.trim();
    const checkout = { ...(await readCheckout(runs, out)), toRoot };
    const series = historyOf(runs, metric, checkout, minStep).filter(
      (cell) =>
        (isServer(cell.server) || isServer(cell.server.replace(/\[.*/, ''))) &&
        isWorkload(cell.workload),
    );
    if (series.length === 0) throw new UsageError(`${out} holds no such measurement.`);

    if (json) printJson({ series });
    else await printSections(historySections(series));
    return EXIT.ok;
  },
});
