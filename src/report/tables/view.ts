/** Turns a run into the sections of its report. */

import { compact } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { excerpt } from '../../core/format/text.ts';
import type { Run } from '../../core/schema/run.ts';
import { answerOf, answerSections } from './answer.ts';
import { cellSections, noteOf } from './cells.ts';
import { checkSections } from './checks.ts';
import { judgementSections } from './comparison.ts';
import { type Section, section } from './section.ts';
import { verificationSections } from './verification.ts';

export function viewOf(run: Run): Section[] {
  return [
    ...cellSections(run.cells, run.gates),
    ...verificationSections(run.cells),
    ...judgementSections(run),
    ...checkSections(run.checks ?? []),
    ...runSections(run),
  ];
}

/**
 * Each run opens with its summary. Imported results have one cell per file, so they are combined
 * into one report.
 */
export function reportOf(runs: Run[]): Section[] {
  const cells = runs.flatMap((run) => (run.provenance.host ? [] : run.cells));
  return [
    ...runs
      .filter(({ provenance }) => provenance.host)
      .flatMap((run) => [...answerSections(answerOf(run)), ...viewOf(run)]),
    ...(cells.length > 0 ? [...answerSections(answerOf({ cells })), ...cellSections(cells)] : []),
  ];
}

/** Describes a suite's run as a whole: where it ran, and what went wrong between cells. */
function runSections({ id, status, provenance, cells, findings = [] }: Run): Section[] {
  const { suite, commit, dirty, host, servers = {} } = provenance;
  if (!suite || !host) return [];

  const accelerators = [...groupBy(host.accelerators ?? [], String)].map(
    ([name, all]) => `${all.length} × ${name}`,
  );
  const origins = new Set(
    cells.flatMap(({ trials }) => trials.flatMap((trial) => trial.reused_from ?? [])),
  );
  const about = [
    [suite.file, ...suite.profiles.map((name) => `profile ${name}`), ...suite.set].join(', '),
    commit && `Commit ${commit.slice(0, 10)}${dirty ? ', with changes' : ''}`,
    [host.name, `${host.cores} cores of ${host.cpu}`, ...accelerators].join(', '),
    ...Object.entries(servers).map(
      ([name, { version }]) => version && `${name}: ${excerpt(version, 160)}`,
    ),
    origins.size > 0 && `Some trials were taken over from ${[...origins].join(', ')}`,
  ];
  const state = { complete: '', interrupted: ', interrupted', running: ', unfinished' }[status];
  const notes = findings.map((finding) => noteOf(finding, finding.code));
  return [section(`Run ${id}${state}`, { about: compact(about), notes })];
}
