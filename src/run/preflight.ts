/** Finds what is certain to fail, before hours are spent on the cells that come earlier. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Memo } from '../core/base/collections.ts';
import { UsageError } from '../core/base/errors.ts';
import { type Environment, expand } from '../core/base/variables.ts';
import type { Reference } from '../core/schema/reference.ts';
import type { LauncherScript, RunPlan } from '../core/schema/run-plan.ts';
import { nodeCountOf, placeholderPorts, type ServerSpec, wordsOf } from '../core/schema/server.ts';
import { requireFittingOptions } from '../judge/parity/check.ts';
import { requireLogprobs } from '../judge/parity/logprobs.ts';
import { readReference } from '../judge/parity/reference-file.ts';
import { checkFileLimit, readFileLimit } from '../measure/load/file-limit.ts';
import { chooseThreadCount } from '../measure/load/threads.ts';
import { endpointOf } from '../measure/server/address.ts';
import { environmentFor } from '../measure/server/child.ts';
import { selectedLaunchers, selectedServers } from './plan.ts';
import { dialectOf } from './suite/checks.ts';

export function preflight(plan: RunPlan, env: Environment, { isPlaced = false } = {}): void {
  const fileLimit = readFileLimit();
  const references = new Memo<Reference>();
  const problems = new Set<string>();
  // Each server copies the variables, and copying `process.env` itself is slow.
  const variables = { ...env };
  for (const { family, spec, cells, checks } of selectedServers(plan)) {
    try {
      if (nodeCountOf(spec) > 0 && !isPlaced)
        throw new UsageError('it names the nodes of a job, so it needs --on slurm.');
      for (const check of checks) {
        const file = check.kind === 'parity' && check.reference;
        if (!file) continue;
        const reference = references.get(file, () => readReference(file));
        requireFittingOptions(check.settings, reference);
        if (reference.prompts.some(({ messages }) => !messages))
          requireLogprobs(dialectOf(spec), 'it');
      }
      for (const { settings } of spec.clientNodes ? [] : cells) {
        checkFileLimit(settings.load, chooseThreadCount(settings.load, plan.threads), fileLimit);
      }
      const folder = spec.checkout?.folder ?? plan.folder;
      if (!spec.isOptional) resolveEverything(spec, { env: variables, folder });
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      problems.add(`server ${family}: ${error.message}`);
    }
  }
  for (const { script } of selectedLaunchers(plan))
    if (script && !existsSync(join(plan.folder, script.path)))
      problems.add(describeMissingScript(script, plan.folder));
  if (problems.size > 0) throw new UsageError([...problems].join('\n'));
}

export function describeMissingScript(
  { path, runner, runnersFile }: LauncherScript,
  folder: string,
): string {
  return `the runner "${runner}" has no launcher. Write ${join(folder, path)}, or list a runner that has one under the config's label in ${runnersFile}.`;
}

function resolveEverything(
  spec: ServerSpec,
  processes: { env: Environment; folder: string },
): void {
  const ports = placeholderPorts(spec);
  const { env, lookup } = environmentFor({ ...ports, ...spec.env }, processes);
  // The certificate may be one that `setup` makes.
  endpointOf({ ...spec, connection: { ...spec.connection, ca: undefined } }, lookup, env);

  for (const { env: variables, args, container } of spec.processes) {
    const own = environmentFor({ ...ports, ...variables }, processes).lookup;
    wordsOf({ ...args, ...container?.args }, own);
    expand(container?.image ?? '', own);
  }
}
