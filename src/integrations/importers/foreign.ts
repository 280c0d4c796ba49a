/** Defines what each reader of another tool's results returns, and makes a run of it. */

import { hash } from 'node:crypto';
import type { JsonObject } from '../../core/base/json.ts';
import { KnownSecrets } from '../../core/base/known-secrets.ts';
import { formatCount, formatPercent } from '../../core/format/numbers.ts';
import { resolveAudit } from '../../core/options/resolve.ts';
import { hashOf } from '../../core/schema/fingerprint.ts';
import type { Metrics } from '../../core/schema/metrics.ts';
import {
  type Cell,
  type Finding,
  FORMAT,
  type Imported,
  type Labels,
  type Run,
} from '../../core/schema/run.ts';
import type { Load } from '../../core/schema/settings.ts';
import { asStored } from '../../core/store/read.ts';
import { withCosts } from '../../measure/metrics/observed.ts';

export interface Foreign extends Pick<Imported, 'tool' | 'definitions' | 'model' | 'forced'> {
  /** It is set only if the file says which deployment it measured. */
  server?: string;
  workload?: string;
  /** Whatever the file does not say for sure is absent. A load without fields is all at once. */
  load?: Load;
  date?: Date;
  requests?: { ok: number; failed?: number; cutOff?: number };
  tokens: { input?: number; output?: number };
  durationS?: number;
  metrics: Metrics;
  labels?: Labels;
  /** Only a file that one of our drop-ins wrote has this. */
  audit?: Pick<Cell, 'verdict' | 'findings' | 'simulated'>;
}

/** A file that has a known tool's figures, but nothing that only this tool writes, gets this name. */
export const UNKNOWN_TOOL = { tool: 'unknown tool', definitions: 'an unknown tool' };

export interface Source {
  name: string;
  /** The name of the folder that holds the file. */
  folder: string;
  modified: Date;
  /** Reads another file, by its path from the same folder. */
  beside(name: string): JsonObject | undefined;
}

/** The names and labels that the user gives to imported results. */
export interface Naming {
  server?: string;
  workload?: string;
  labels?: Labels;
}

/** A reader returns nothing if the data is not in its format. */
export type Reader = (data: JsonObject, source: Source) => Foreign | Foreign[] | undefined;

/** The run's id comes from the file's content, so that importing the file again adds nothing. */
export function runOf(
  found: Foreign[],
  { name, modified }: Source,
  content: unknown,
  naming: Naming,
): Run {
  const results = found.map((result) => ({
    ...result,
    server: naming.server ?? result.server,
    workload: naming.workload ?? result.workload,
    labels: { ...result.labels, ...naming.labels },
  }));
  const date = [results[0]?.date].find((own) => own?.getTime() && own.getUTCFullYear() <= 9999);
  const digest = hash('sha256', JSON.stringify(content)).slice(0, 12);
  const time =
    date
      ?.toISOString()
      .replace(/[-:]|\..*/g, '')
      .replace('T', '-') ?? '00000000-000000';
  return asStored({
    format: FORMAT,
    id: `${time}-${digest}`,
    status: 'complete',
    provenance: { started_at: (date ?? modified).toISOString() },
    cells: results.map((result) => withCosts(cellOf(result, name), result.labels)),
  });
}

function cellOf(result: Foreign, file: string): Cell {
  const { tool, definitions, model, forced, load, tokens } = result;
  const { ok = 0, failed = 0, cutOff = 0 } = result.requests ?? {};
  const lengths = [tokens.input, tokens.output].map((total) =>
    total && ok ? formatCount(total / ok) : '?',
  );
  const written = {
    server: result.server ?? model ?? tool,
    workload: result.workload ?? `${lengths[0]} in, ${lengths[1]} out`,
  };
  // Other tools store what they were given, such as a model's URL with its password.
  const secrets = new KnownSecrets().collect([written.server, model, { labels: result.labels }]);
  const [server, workload] = secrets.hideInSettings([written.server, written.workload] as const);

  const sent = ok + failed + cutOff;
  const isInvalid =
    result.requests && (ok === 0 || failed > resolveAudit().failed_requests_invalid * sent);
  const message = `${formatCount(failed)} of ${formatCount(sent)} requests failed (${formatPercent(failed / (sent || 1))}).`;
  const findings: Finding[] =
    failed > 0 || isInvalid
      ? [{ code: 'failed-requests', severity: isInvalid ? 'invalid' : 'note', message }]
      : [];
  return {
    server,
    workload,
    load: load ?? { unknown: true },
    fingerprint: hashOf([tool, model, written.server, written.workload, load ?? {}]),
    verdict: isInvalid ? 'invalid' : 'unaudited',
    findings,
    requests: { sent, ok, failed, cut_off: cutOff, unsent: 0, retried: 0, failed_by_cause: {} },
    // Tools write 0 for tokens that they could not count.
    tokens: { input: tokens.input || undefined, output: tokens.output || undefined },
    duration_s: result.durationS || undefined,
    metrics: result.metrics,
    simulated: false,
    ...result.audit,
    labels: secrets.hideInSettings({ labels: result.labels }).labels,
    imported: {
      tool,
      definitions,
      file,
      model: secrets.hideInSettings(model),
      forced,
      names_server: result.server !== undefined,
      names_workload: result.workload !== undefined,
      lacks_counts: !result.requests,
      lacks_failures: result.requests && result.requests.failed === undefined ? true : undefined,
    },
    trials: [],
  };
}
