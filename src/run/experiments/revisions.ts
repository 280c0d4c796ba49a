/** Plans a suite's servers as they are at another commit, for the work of the working tree. */

import { dirname } from 'node:path';
import { omit } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { rootOf } from '../../core/base/git.ts';
import { MistakesError } from '../../core/base/mistakes.ts';
import { remarkerOf } from '../../core/schema/events.ts';
import { fingerprintOf, hashOf } from '../../core/schema/fingerprint.ts';
import {
  type Deployment,
  deploymentForChecks,
  type PlannedCheck,
  type PlannedServer,
  type RunPlan,
  type SuiteOrigin,
} from '../../core/schema/run-plan.ts';
import type { RunContext } from '../context.ts';
import { selectedServers } from '../plan.ts';
import type { Overrides } from '../suite/layers.ts';
import { readServers } from '../suite/read-servers.ts';
import { checkOut, shareAlso } from './builds/checkout.ts';
import { unchangedDependenciesOf } from './builds/dependencies.ts';
import { suiteIn } from './builds/former-suite.ts';
import { outsideDataOf } from './builds/outside-data.ts';

export function nameAt(server: string, commit: string): string {
  return `${server}@${commit.slice(0, 7)}`;
}

/**
 * Gives each of the plan's servers that the commit has too, with the same cells and no checks. Its
 * `revision.server` names the server of the plan that it stands for.
 */
export async function serversAt(
  commit: string,
  plan: RunPlan,
  overrides: Overrides,
  context: RunContext,
): Promise<PlannedServer[]> {
  const suite = plan.suite as SuiteOrigin;
  const { path, shared = [] } = suite;
  const selected = selectedServers(plan);
  for (const server of selected) requireCommand(server, '');
  const sides = selected.map(({ spec }) => ({ spec, plan, folder: plan.folder, env: context.env }));
  const outside = outsideDataOf(sides, await rootOf(plan.folder));
  const place = await checkOut(plan.folder, commit, [...shared, ...outside], context);
  const families = selected.map(({ family }) => family);
  const own = await suiteIn(place, suite, families);
  if (!own)
    remarkerOf(context)(
      `${commit.slice(0, 7)} has no suite, so its servers start by the working tree's commands and flags. A change to those is not measured.`,
    );
  const folder = own ? dirname(own) : place.folder;
  const { servers, setup } = await readServers(own ?? path, folder, overrides, {
    file: path,
    families,
  }).catch((error: unknown) => {
    if (!(error instanceof MistakesError)) throw error;
    throw new UsageError(
      `the suite's servers at ${commit.slice(0, 7)} cannot be read. Name a commit where they can, or mend them with --set.\n${error.message}`,
    );
  });
  // A setup may install into the working tree's dependencies, or remove them through a link.
  const hasSetup = setup || plan.setup || [...servers, ...selected].some(({ spec }) => spec.setup);
  const dependencies = hasSetup ? [] : await unchangedDependenciesOf(place);
  const checkout = { ...shareAlso(dependencies, place), folder, setup };
  const pastByName = new Map(servers.map((server) => [server.name, server]));
  const selectedNames = new Set(selected.map(({ name }) => name));

  return plan.servers.flatMap((current): PlannedServer[] => {
    const past = pastByName.get(current.name);
    if (!past) return [];
    if (selectedNames.has(past.name)) requireCommand(past, ` at ${commit.slice(0, 7)}`);
    const name = nameAt(current.name, commit);
    const moved = ({ spec, recipe }: Deployment): Deployment => ({
      spec: { ...spec, name, checkout },
      recipe,
    });
    const cells = current.cells.map((cell) => ({
      ...omit(cell, ['peer']),
      server: name,
      fingerprint: fingerprintOf({ ...past.recipe, commit }, cell.settings),
    }));
    return [
      {
        ...past,
        ...moved(past),
        name,
        family: nameAt(past.family, commit),
        revision: { commit, server: current.name },
        forChecks: past.forChecks && moved(past.forChecks),
        // Both sides run on this machine, whatever the suite said of it then.
        labels: current.labels,
        dependsOnCheckout: false,
        files: [],
        cells,
      },
    ];
  });
}

function requireCommand({ family, spec }: PlannedServer, when: string): void {
  if (spec.processes.length > 0) return;
  throw new UsageError(
    `the server "${family}" has only a url${when}, so both revisions would be the same running server. Give it a command that starts it, or leave it out with --server.`,
  );
}

export function needsBaseline(check: PlannedCheck): boolean {
  return check.kind === 'parity' && check.recording?.isOfBaseline === true;
}

/**
 * Makes a parity check with `record: { baseline: true }` record its reference from `baseline`, which must
 * be among the plan's servers. This gives the check a new key. Any other check stays as it is.
 */
export function withReferenceFrom(baseline: PlannedServer, check: PlannedCheck): PlannedCheck {
  if (check.kind !== 'parity' || !check.recording?.isOfBaseline) return check;
  const source = [baseline.name, baseline.revision, deploymentForChecks(baseline).recipe];
  return {
    ...check,
    fingerprint: hashOf([check.fingerprint, source]),
    recording: {
      ...check.recording,
      server: baseline.name,
      fileName: `${hashOf([check.recording.fileName, source])}.json`,
    },
  };
}
