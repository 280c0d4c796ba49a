/**
 * Fingerprints leave out whatever has a secret's name, and cannot change. That includes a watched `signature.py`
 * and a setting such as `routing-key`, so those are compared beside the fingerprint.
 */

import { pickBy } from 'es-toolkit';
import { mapTexts } from '../../core/base/secret-fields.ts';
import { onlyLooksSecret } from '../../core/base/secret-names.ts';
import { pairsIn } from '../../core/base/secret-places.ts';
import { isSecretName } from '../../core/base/secrets.ts';
import { hashOf } from '../../core/schema/fingerprint.ts';
import type { Sources } from '../../core/schema/provenance.ts';
import { differencesBetween, type Reason } from '../../core/schema/reasons.ts';
import { deploymentForChecks, type PlannedServer } from '../../core/schema/run-plan.ts';

type Unhashed = Pick<Sources, 'watched' | 'settings'>;

/** Picks the watched files that a fingerprint leaves out for their names. */
export function unhashedFiles(watched: Record<string, string> = {}): Sources['watched'] {
  const files = pickBy(watched, (_, path) => isSecretName(path)) as Record<string, string>;
  return Object.keys(files).length > 0 ? files : undefined;
}

/** Real secrets play no part, so a new key still selects nothing. */
export function unhashedOf(server: PlannedServer, suiteSetup: string | undefined): Unhashed {
  const written = [
    suiteSetup,
    [server, deploymentForChecks(server)].map(({ spec }) => [
      { env: spec.env },
      spec.setup,
      spec.processes,
    ]),
    server.cells.map(({ settings }) => ({ body: settings.request.body })),
    server.checks.map(({ settings }) => settings),
  ];
  const settings = new Set<string>();
  mapTexts(written, (text, field) => {
    for (const { name, value } of [{ ...field, value: text }, ...pairsIn(text, isSecretName)])
      if (onlyLooksSecret(name, value)) settings.add(`${name.replace(/^-+/, '')}=${value}`);
    return text;
  });
  return {
    watched: unhashedFiles(server.recipe.watched),
    settings: settings.size > 0 ? hashOf([...settings].sort()) : undefined,
  };
}

export function unhashedChanges(before: Unhashed, now: Unhashed): Reason[] {
  const files = differencesBetween({ watched: before.watched }, { watched: now.watched });
  return before.settings === now.settings ? files : [...files, { kind: 'blanked-setting' }];
}
