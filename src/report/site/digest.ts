/**
 * A digest is the small part of a run, about a twentieth, that the overview needs. It is cached
 * beside the run.
 */

import { mapValues } from 'es-toolkit';
import { VERSION } from '../../core/base/package.ts';
import { valueAt } from '../../core/schema/metrics.ts';
import { type Cell, identityOf, isUntrusted, type Run } from '../../core/schema/run.ts';
import { checksumOfFile, DamagedFile } from '../../core/store/checksum.ts';
import { readPrivateFile, savePrivateFile } from '../../core/store/private-file.ts';
import { RUN_FILE, type RunFolder } from '../../core/store/run-folder.ts';
import { verdictsOf } from '../../judge/outcome.ts';
import { tallyOf } from '../tables/answer/tally.ts';
import { sloResultsOf } from '../tables/capacity.ts';
import { HISTORY_METRICS } from '../tables/history.ts';
import type { Tone } from '../tables/section.ts';
import { type FailedLog, failedLogsOf } from './logs.ts';
import { type Point, pointOf } from './points.ts';

/** Each of these has a view, which lists the runs that have it. */
const SUBJECTS = {
  checks: ({ checks = [] }) => checks.length > 0,
  explanations: ({ gates = [], checks = [] }) =>
    gates.some(({ explanation }) => explanation) ||
    checks.some(({ explanation }) => explanation?.baseline),
  verification: ({ cells }) =>
    cells.some(({ trials }) => trials.some(({ verification }) => verification)),
  distances: ({ checks = [] }) => checks.some((check) => check.kind === 'parity' && check.distance),
} satisfies Record<string, (run: Run) => boolean>;

export type Subject = keyof typeof SUBJECTS;

export interface Digest {
  /** The run, reduced to the fields that history and publishing use. */
  outline: Run;
  points: Point[];
  tone: Tone;
  headline: string;
  has: Subject[];
  logs: FailedLog[];
  hasBaseline: boolean;
}

export const DIGEST_FILE = 'digest.json';
/** Raise this when the shape of a digest changes, so that older ones are rebuilt. */
const DIGEST_FORMAT = 7;

export function digestOf(run: Run): Digest {
  const { format, id, status, provenance, cells } = run;
  const servers = mapValues(provenance.servers ?? {}, ({ url, model }) => ({
    url,
    model,
    processes: [],
    setup: [],
    watched: {},
  }));
  const slos = sloResultsOf(cells, run.gates);
  return {
    outline: {
      format,
      id,
      status,
      provenance: { ...provenance, servers, sources: undefined },
      cells: cells.map(outlineOf),
    },
    points: cells.map((cell, index) => ({ ...pointOf(run, cell, index), slo: slos.get(cell) })),
    ...tallyOf(run, verdictsOf(run)),
    has: (Object.keys(SUBJECTS) as Subject[]).filter((subject) => SUBJECTS[subject](run)),
    logs: failedLogsOf(run),
    hasBaseline: Boolean(run.comparisons?.length),
  };
}

function outlineOf(cell: Cell): Cell {
  const { verdict, requests, tokens, simulated, clock, labels, overrides, imported } = cell;
  // The stated error tells a step from a change of clock.
  const metrics: Record<string, unknown> = { client_delay_ms: cell.metrics.client_delay_ms };
  for (const address of HISTORY_METRICS) {
    const [name = '', statistic] = address.split('.');
    const value = valueAt(cell, address);
    metrics[name] = statistic ? { ...Object(metrics[name]), [statistic]: value } : value;
  }
  // One trial is enough to show whether the cell was reused, and on which machine and model it ran.
  const trial = cell.trials.find(({ reused_from }) => !reused_from) ?? cell.trials[0];
  return {
    ...identityOf(cell),
    verdict,
    requests,
    tokens,
    simulated,
    clock,
    labels,
    overrides,
    overrides_assumed: cell.overrides_assumed,
    revision: cell.revision,
    names_server: cell.names_server,
    imported,
    settings: cell.settings,
    metrics,
    findings: isUntrusted(cell) ? cell.findings : [],
    trials: trial
      ? [
          {
            ...trial,
            metrics: {},
            findings: [],
            search: undefined,
            parts: undefined,
            turns: undefined,
          },
        ]
      : [],
  };
}

/** The stamp has the checksum of `run.json`, so a digest never hides a change to it. */
function stampOf(folder: RunFolder): string {
  return `${VERSION} ${DIGEST_FORMAT} ${folder.id} ${checksumOfFile(folder, RUN_FILE)}`;
}

export function saveDigest(folder: RunFolder, digest: Digest): void {
  savePrivateFile(folder, DIGEST_FILE, JSON.stringify({ stamp: stampOf(folder), digest }));
}

/** Gives nothing if the digest is missing, damaged or out of date, since `run.json` can stand in for it. */
export function readDigest(folder: RunFolder): Digest | undefined {
  try {
    const saved = readPrivateFile<{ stamp: string; digest: Digest }>(folder, DIGEST_FILE);
    return saved?.digest.outline.id === folder.id && saved.stamp === stampOf(folder)
      ? saved.digest
      : undefined;
  } catch (error) {
    if (error instanceof DamagedFile) return undefined;
    throw error;
  }
}
