/** Renders runs as CSV, with a row for each cell and a column for every figure that any cell has. */

import { stringify } from 'csv-stringify/sync';
import { printable } from '../../core/format/text.ts';
import type { Run } from '../../core/schema/run.ts';
import { entriesOf } from '../../judge/gates/series.ts';
import { pointOf } from '../site/points.ts';

function flattened(prefix: string, data: object): [string, unknown][] {
  return Object.entries(data).flatMap(([name, value]): [string, unknown][] =>
    value instanceof Object ? flattened(`${prefix}${name}.`, value) : [[prefix + name, value]],
  );
}

export function renderCsv(runs: Run[]): string {
  const rows = entriesOf(runs).map(({ run, cell }) => {
    const { server, workload, load, verdict, simulated, requests, tokens, labels, metrics } = cell;
    const { model, hardware } = pointOf(run, cell, 0);
    const fields = {
      run: run.id,
      started_at: run.provenance.started_at,
      commit: run.provenance.commit,
      server,
      workload,
      concurrency: load.concurrency,
      rate: load.rate,
      speed: load.speed,
      ...(load.shape && { stages: load.shape }),
      model,
      hardware,
      verdict,
      findings: cell.findings.map(({ code }) => code).join(' '),
      simulated: String(simulated),
      tool: cell.imported?.tool ?? 'tokendyno',
      trials: cell.trials.length || undefined,
      // If an imported file has no counts, they are left empty instead of 0.
      requests: cell.imported?.lacks_counts
        ? {}
        : {
            sent: requests.sent,
            ok: requests.ok,
            failed: cell.imported?.lacks_failures ? undefined : requests.failed,
          },
      tokens: { input: tokens.input || undefined, output: tokens.output || undefined },
      ...metrics,
      labels: { ...labels },
    };
    return new Map(flattened('', fields));
  });
  const columns = [...new Set(rows.flatMap((row) => [...row.keys()]))];
  const lines = [columns, ...rows.map((row) => columns.map((column) => row.get(column)))];
  // Formulas are escaped, because a spreadsheet would evaluate text that starts like one.
  return stringify(lines, {
    escape_formulas: true,
    cast: { string: (text) => printable(text).trim() },
  });
}
