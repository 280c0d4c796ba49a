/**
 * A digest is the small part of a run, about a twentieth, that the overview needs. It is cached
 * beside the run.
 */

import { statSync } from 'node:fs';
import { join } from 'node:path';
import { mapValues, memoize } from 'es-toolkit';
import { VERSION } from '../../core/base/package.ts';
import { valueAt } from '../../core/schema/metrics.ts';
import { type Cell, identityOf, isUntrusted, type Run, type Trial } from '../../core/schema/run.ts';
import type { CellSettings } from '../../core/schema/settings.ts';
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
const DIGEST_FORMAT = 8;

export function digestOf(run: Run): Digest {
  const { format, id, status, provenance, cells } = run;
  const servers = mapValues(provenance.servers ?? {}, ({ url, model, processes }) => ({
    url,
    model,
    // History offers a bisection only for a server that the suite starts.
    processes: processes.map(({ name }) => ({ name, command: '', args: {}, env: {} })),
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
  // The stated error of the process's clock tells a step from a change of clock.
  const client_delay_ms = clock === 'process' ? cell.metrics.client_delay_ms : undefined;
  const metrics: Record<string, unknown> = { client_delay_ms };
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
    trials: trial ? [originOf(trial)] : [],
  };
}

/** Gives the few fields of a trial that history reads. */
function originOf({ reused_from, engine, launch }: Trial): Trial {
  const machine = launch?.machine;
  return {
    reused_from,
    engine: { model: engine.model },
    launch: machine && { machine },
    metrics: {},
  } as Trial;
}

interface Stored {
  stamp: string;
  /** This identifies the `run.json` that the digest was made from. */
  source: { status: string; checksum: string };
  digest: Digest;
  /** Each cell's settings are kept as text, in the order of the cells. */
  settings: (string | null)[];
}

/** Nights repeat their cells' settings, so each is parsed once, and equal ones are then one object. */
const parseSettings = memoize((text: string): CellSettings => JSON.parse(text));

function stampOf(folder: RunFolder): string {
  return `${VERSION} ${DIGEST_FORMAT} ${folder.id}`;
}

/** Any write to `run.json` changes this, and so does a copy. */
function statusOf(folder: RunFolder): string {
  const { ino, size, ctimeMs } =
    statSync(join(folder.path, RUN_FILE), { throwIfNoEntry: false }) ?? {};
  return `${ino} ${size} ${ctimeMs}`;
}

/** A digest must never hide a change to `run.json`. Like git's index, it spares only an untouched file the hashing. */
function isCurrent({ stamp, source }: Stored, folder: RunFolder): boolean {
  return (
    stamp === stampOf(folder) &&
    (source.status === statusOf(folder) || source.checksum === checksumOfFile(folder, RUN_FILE))
  );
}

export function saveDigest(folder: RunFolder, digest: Digest): void {
  const { outline } = digest;
  const cells = outline.cells.map((cell) => ({ ...cell, settings: undefined }));
  const stored: Stored = {
    stamp: stampOf(folder),
    source: { status: statusOf(folder), checksum: checksumOfFile(folder, RUN_FILE) },
    digest: { ...digest, outline: { ...outline, cells } },
    settings: outline.cells.map(({ settings }) => (settings ? JSON.stringify(settings) : null)),
  };
  savePrivateFile(folder, DIGEST_FILE, JSON.stringify(stored));
}

/** Gives nothing if the digest is missing, damaged or out of date, since `run.json` can stand in for it. */
export function readDigest(folder: RunFolder): Digest | undefined {
  try {
    const saved = readPrivateFile<Stored>(folder, DIGEST_FILE);
    if (saved?.digest.outline.id !== folder.id || !isCurrent(saved, folder)) return undefined;
    for (const [at, cell] of saved.digest.outline.cells.entries()) {
      const text = saved.settings[at];
      if (text) cell.settings = parseSettings(text);
    }
    return saved.digest;
  } catch (error) {
    if (error instanceof DamagedFile) return undefined;
    throw error;
  }
}
