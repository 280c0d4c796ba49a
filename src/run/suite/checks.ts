/** Plans the parity checks, evals and acceptance gate of each server. */

import { basename, resolve } from 'node:path';
import { compact, mapValues } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { suggest } from '../../core/base/suggest.ts';
import { hashFile } from '../../core/base/text-file.ts';
import { ACCEPTANCE, EVAL, type WrittenParity } from '../../core/options/checks.ts';
import { withDefaults } from '../../core/options/option.ts';
import { RECORDING, resolveJudging } from '../../core/options/parity.ts';
import type { CheckIdentity } from '../../core/schema/checks.ts';
import { hashOf } from '../../core/schema/fingerprint.ts';
import type { PlannedEval, PlannedServer, Thresholds } from '../../core/schema/run-plan.ts';
import { deploymentForChecks } from '../../core/schema/run-plan.ts';
import type { ServerSpec } from '../../core/schema/server.ts';
import { DIALECT_NAMES, type DialectName } from '../../core/schema/settings.ts';
import { requireLogprobs } from '../../judge/parity/logprobs.ts';
import { ENGINES } from '../../measure/engines/engines.ts';
import { readThresholds } from './data-files.ts';
import { type Expansion, reportingAt } from './expansion.ts';

/** A fingerprint covers a check's settings as they are written, so their defaults are filled in after it is taken. */
export async function planChecks(servers: PlannedServer[], expansion: Expansion): Promise<void> {
  const { suite, folder } = expansion;
  const pathOf = (file?: string): string | undefined => file && resolve(folder, file);
  const hashIfNamed = async (file?: string): Promise<string | undefined> => {
    if (file === undefined) return undefined;
    // The watcher records the file for a cluster's jobs. If it finds none, hashing the file
    // directly throws an error that says why.
    return Object.values(await expansion.watch(file))[0] ?? hashFile(resolve(folder, file));
  };
  const identify = (
    server: PlannedServer,
    name: string,
    ...parts: unknown[]
  ): Omit<CheckIdentity, 'kind'> => ({
    server: server.name,
    name,
    fingerprint: hashOf([deploymentForChecks(server).recipe, ...parts]),
  });

  const names = new Set<string>();
  for (const [index, { servers: chosen, ...settings }] of (suite.parity ?? []).entries()) {
    await reportingAt(['parity', index], expansion, async () => {
      const source = sourceOf(settings, servers, suite.model);
      const name = names.has(source.name) ? `${source.name} (${index + 1})` : source.name;
      names.add(name);
      const files = [settings.reference, settings.record?.prompts];
      const hashes = await Promise.all(files.map(hashIfNamed));
      const referenceKey = hashOf([
        settings.record,
        source.server ? deploymentForChecks(source.server).recipe : suite.model,
        hashes,
      ]);
      const checked = choose(servers, chosen).filter((server) => server !== source.server);
      if (checked.length === 0)
        throw new UsageError('there is no server to check besides the reference.');
      for (const { name, spec } of compact([source.server, ...checked]))
        requireLogprobs(dialectOf(spec), `the server "${name}"`);
      for (const server of checked) {
        server.checks.push({
          kind: 'parity',
          ...identify(server, name, settings, referenceKey),
          settings: resolveJudging(settings),
          files: compact(files),
          reference: pathOf(settings.reference),
          recording: settings.record && {
            ...withDefaults(RECORDING, settings.record),
            fileName: `${referenceKey}.json`,
            prompts: pathOf(settings.record.prompts),
            model: settings.record.model ?? suite.model,
            env: suite.env,
            server: source.server?.name,
            isOfBaseline: settings.record.baseline,
          },
        });
      }
    });
  }

  for (const [name, { servers: chosen, ...settings }] of Object.entries(suite.evals ?? {})) {
    await reportingAt(['evals', name], expansion, () => {
      for (const server of choose(servers, chosen)) {
        const thresholds = thresholdsFor(name, withDefaults(EVAL, settings), server, folder);
        server.checks.push({
          kind: 'eval',
          ...identify(server, name, settings, thresholds),
          settings: withDefaults(EVAL, settings),
          thresholds,
        });
      }
    });
  }

  for (const server of servers) {
    const { gate = {}, golden: file = '' } = suite.servers?.[server.family]?.speculative ?? {};
    const { goldenLength: golden } = server;
    if (golden === undefined || gate === false) continue;
    const settings = gate === true ? {} : gate;
    await reportingAt(['servers', server.family, 'speculative', 'gate'], expansion, async () => {
      const prompts = await hashIfNamed(settings.prompts);
      const identity = identify(server, basename(file), settings, golden, prompts);
      const resolved = {
        ...withDefaults(ACCEPTANCE, settings),
        prompts: pathOf(settings.prompts),
        body: settings.body,
      };
      server.checks.push({
        kind: 'acceptance',
        ...identity,
        settings: resolved,
        golden,
        files: compact([settings.prompts]),
      });
    });
  }
}

/** A name stands for one server, or for all rows of a matrix. */
export function choose(servers: PlannedServer[], names: string[] | undefined): PlannedServer[] {
  const known = [...new Set(servers.flatMap(({ family, name }) => [family, name]))];
  const unknown = names?.find((name) => !known.includes(name));
  if (unknown) throw new UsageError(`there is no server "${unknown}". ${suggest(unknown, known)}`);
  return servers.filter(
    ({ name, family }) => !names || names.includes(name) || names.includes(family),
  );
}

/** Tells the dialect before a launch, from the suite or from the process that takes the requests. */
function dialectOf({ connection, processes }: ServerSpec): DialectName {
  const command = processes.at(-1)?.command ?? '';
  const launched = DIALECT_NAMES.find((name) => ENGINES[name].command?.test(command));
  return connection.dialect ?? launched ?? 'generic';
}

function sourceOf(
  { reference, record }: WrittenParity,
  servers: PlannedServer[],
  model: string | undefined,
): { name: string; server?: PlannedServer } {
  if ([reference, record?.library, record?.server, record?.baseline].filter(Boolean).length !== 1) {
    throw new UsageError(
      'parity needs one source: a reference file, or a library or a server under record, or baseline: true there.',
    );
  }
  if (reference && record) throw new UsageError('record does not go with a reference file.');
  if (record?.library && !(record.model ?? model))
    throw new UsageError('recording with a library needs a model.');
  if (record?.baseline) return { name: 'baseline' };
  if (!record?.server) return { name: reference ?? record?.library ?? '' };

  const [server, ...others] = choose(servers, [record.server]);
  if (!server || others.length > 0)
    throw new UsageError(`name one row of the matrix, like "${server?.name}".`);
  return { name: server.name, server };
}

/**
 * A model's own threshold overrides the default. The model is looked up by the `model-prefix`
 * label, or by its name.
 */
function thresholdsFor(
  name: string,
  { thresholds, tasks, command, metric }: PlannedEval['settings'],
  server: PlannedServer,
  folder: string,
): Thresholds {
  if (thresholds === undefined)
    throw new UsageError('an eval needs thresholds: a file, or the least score of each task.');
  const isInline = typeof thresholds !== 'string';
  const { default: usual = {}, models = {} } = isInline
    ? { default: thresholds }
    : readThresholds(resolve(folder, thresholds));

  const { model = '' } = server.spec;
  const candidates = [server.labels['model-prefix'], model, basename(model)].map((key) =>
    String(key).toLowerCase(),
  );
  const own = Object.keys(models).find((key) => candidates.includes(key.toLowerCase()));
  const minimums = {
    ...mapValues(usual, (minimum) => ({ minimum, minimum_for: 'default' })),
    ...(own && mapValues(models[own] ?? {}, (minimum) => ({ minimum, minimum_for: own }))),
  };

  const required = [...new Set([...(tasks ?? []), ...(isInline ? Object.keys(usual) : [])])];
  if (required.length === 0 && (!command || Object.hasOwn(minimums, name))) required.push(name);
  const unjudged = required.find((task) => !Object.hasOwn(minimums, task));
  if (unjudged)
    throw new UsageError(
      `the task "${unjudged}" has no threshold. ${suggest(unjudged, Object.keys(minimums))}`,
    );
  return { minimums, required, metric };
}
