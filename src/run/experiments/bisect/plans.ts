/** Makes the plans of a bisection's runs. */

import { omit, uniqBy } from 'es-toolkit';
import { UsageError } from '../../../core/base/errors.ts';
import { BISECT_GATES, type ParsedBisect } from '../../../core/options/bisect.ts';
import { givenAmong } from '../../../core/options/option.ts';
import type { Symptom } from '../../../core/schema/bisection.ts';
import { remarkerOf } from '../../../core/schema/events.ts';
import { hashOf } from '../../../core/schema/fingerprint.ts';
import { cellId, checkId } from '../../../core/schema/ids.ts';
import type {
  PlannedCheck,
  PlannedServer,
  Repeats,
  RunPlan,
} from '../../../core/schema/run-plan.ts';
import { keysOfWork } from '../../../core/store/attempts.ts';
import { needsInterval, relativeGatesOf } from '../../../judge/gates/relative.ts';
import type { RunContext } from '../../context.ts';
import { selectedServers } from '../../plan.ts';
import { UNTIL_DECIDED } from '../../suite/gates.ts';
import type { Overrides } from '../../suite/layers.ts';
import { planSuite } from '../../suite/plan.ts';
import { nameAt, serversAt } from '../revisions.ts';

export interface Work {
  /** This is the suite's plan against the good end. It is never run as it is. */
  plan: RunPlan;
  /** These servers of the working tree hold only the cells and checks that are to be measured. */
  servers: PlannedServer[];
  overrides: Overrides;
}

export async function planWork(
  file: string,
  good: string,
  options: ParsedBisect,
  context: RunContext,
): Promise<Work> {
  const { repeats, ...rest } = options;
  const { plan, remarks } = await planSuite(file, { ...rest, against: good }, context);
  remarks.forEach(remarkerOf(context));

  const given = givenAmong(BISECT_GATES, options);
  const hasGiven = Object.values(given).some((gate) => gate !== undefined);
  const servers = selectedServers(plan)
    .filter(({ revision }) => !revision)
    .map((server) => ({
      ...server,
      cells: server.cells
        .map((cell) => ({
          ...cell,
          gates: hasGiven ? given : omit(cell.gates, ['minImprovement']),
        }))
        .filter(({ gates }) => Object.values(gates).some(Boolean)),
    }))
    .filter(({ cells, checks }) => cells.length + checks.length > 0);
  if (servers.length === 0)
    throw new UsageError(
      'no gate or check is selected, so no commit could fail. Give a gate, like --max-regression output_tokens_per_s=5%.',
    );
  return {
    plan: { ...plan, repeats: repeats ?? repeatsFor(servers, plan.repeats) },
    servers,
    overrides: options,
  };
}

/** A suite's fixed number of repeats is only the least here, since an undecided gate would end the bisection. */
function repeatsFor(servers: PlannedServer[], own: Repeats): Repeats {
  const gates = servers.flatMap(({ cells }) =>
    cells.flatMap((cell) => relativeGatesOf(cell.gates)),
  );
  if (gates.length === 0) return { min: own.min, max: own.min };
  if (own.max > own.min) return own;
  const min = Math.max(own.min, UNTIL_DECIDED.min);
  return { min, max: gates.some(needsInterval) ? Math.max(min, UNTIL_DECIDED.max) : min };
}

/** Leaves only the cell or check that shows the symptom. */
export function workFor(symptom: Symptom, work: Work): Work {
  const id = symptom.kind === 'gate' ? cellId(symptom) : checkId(symptom);
  const servers = work.servers
    .filter(({ name }) => name === symptom.server)
    .map((server) => ({
      ...server,
      cells: server.cells.filter((cell) => cellId(cell) === id),
      checks: server.checks.filter((check) => checkId(check) === id),
    }));
  return { ...work, servers };
}

/** Plans the work at a commit, with the servers at `baseline` as its baselines if that is given. */
export async function planAt(
  work: Work,
  commit: string,
  baseline: string | undefined,
  context: RunContext,
): Promise<RunPlan> {
  const before = baseline === undefined ? [] : await serversOf(work, baseline, context);
  const after = (await serversOf(work, commit, context)).map((server) => ({
    ...server,
    baseline: before.find(({ revision }) => revision?.server === server.revision?.server)?.name,
  }));
  // The commit goes first, so that one which does not build costs no trial of the baseline.
  const measured = [...after, ...before];
  const references = work.plan.servers
    .filter(({ revision }) => revision)
    .map((server) => ({ ...server, cells: [], checks: [] }));
  const servers = uniqBy([...measured, ...references], ({ name }) => name);
  return {
    ...work.plan,
    // Each checkout has its own setup, and that of the working tree would write there.
    setup: undefined,
    order: 'alternate',
    canary: undefined,
    failFast: undefined,
    servers,
    selection: servers.flatMap(keysOfWork),
  };
}

/** Gives the work's servers at a commit, and those that their parity references are recorded from. */
async function serversOf(
  { plan, servers, overrides }: Work,
  commit: string,
  context: RunContext,
): Promise<PlannedServer[]> {
  const sources = plan.servers
    .filter(({ name, revision }) => !revision && servers.some((one) => recordsFrom(one, name)))
    .map((server) => ({ ...server, cells: [], checks: [] }));
  const wanted = uniqBy([...servers, ...sources], ({ name }) => name);
  const found = await serversAt(commit, { ...plan, servers: wanted }, overrides, context);

  const moved = (check: PlannedCheck, server: string): PlannedCheck => {
    const own = { ...check, server, fingerprint: hashOf([check.fingerprint, commit]) };
    if (own.kind !== 'parity' || !own.recording) return own;
    const source = sources.find(({ name }) => name === own.recording?.server);
    if (!source) return own;
    const fileName = `${commit}-${own.recording.fileName}`;
    return {
      ...own,
      recording: { ...own.recording, server: nameAt(source.name, commit), fileName },
    };
  };
  const isThere = (name: string): boolean =>
    found.some(({ revision }) => revision?.server === name);
  const lostSources = sources.filter(({ name }) => !isThere(name));
  return found.map((server) => {
    const { checks = [] } = wanted.find(({ name }) => name === server.revision?.server) ?? {};
    const possible = checks.filter(
      (check) => !lostSources.some(({ name }) => recordsFrom({ checks: [check] }, name)),
    );
    return { ...server, checks: possible.map((check) => moved(check, server.name)) };
  });
}

function recordsFrom({ checks }: Pick<PlannedServer, 'checks'>, source: string): boolean {
  return checks.some((check) => check.kind === 'parity' && check.recording?.server === source);
}
