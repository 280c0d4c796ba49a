/** Plans the parity checks, evals and acceptance gate of each server. */

import { basename, resolve } from 'node:path';
import { compact, omit } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { suggest } from '../../core/base/suggest.ts';
import { hashFile } from '../../core/base/text-file.ts';
import { ACCEPTANCE, EVAL } from '../../core/options/checks.ts';
import { withDefaults } from '../../core/options/option.ts';
import { RECORDING, resolveJudging, resolveToolCalls } from '../../core/options/parity.ts';
import type { CheckIdentity } from '../../core/schema/checks.ts';
import { hashOf } from '../../core/schema/fingerprint.ts';
import type { PlannedEval, PlannedServer, Thresholds } from '../../core/schema/run-plan.ts';
import { deploymentForChecks } from '../../core/schema/run-plan.ts';
import type { ServerSpec } from '../../core/schema/server.ts';
import { DIALECT_NAMES, type DialectName } from '../../core/schema/settings.ts';
import { requireFittingOptions } from '../../judge/parity/check.ts';
import { requireLogprobs } from '../../judge/parity/logprobs.ts';
import { requireRecordable } from '../../judge/parity/record.ts';
import { ENGINES } from '../../measure/engines/engines.ts';
import { choose } from './choose.ts';
import { minimumsFor, readThresholds } from './data-files.ts';
import { type Expansion, reportingAt } from './expansion.ts';
import { referencesOf } from './references.ts';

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

  const taken = new Set<string>();
  for (const [index, parity] of (suite.parity ?? []).entries()) {
    await reportingAt(['parity', index], expansion, async () => {
      const settings = omit(parity, ['servers']);
      const judging = { ...resolveJudging(settings), cases: pathOf(settings.cases) };
      const toolCalls = resolveToolCalls(judging);
      if (!parity.reference) requireFittingOptions(judging);
      requireRecordable({ ...parity.record, toolCalls });
      if (judging.cases)
        await (await import('../../judge/tool-calls/cases.ts')).readCases(judging.cases);
      const references = referencesOf(parity, servers, suite);
      for (const { checked, name, reference, record, model, source } of references) {
        const files = [reference, record?.prompts ?? settings.cases];
        const hashes = await Promise.all(files.map(hashIfNamed));
        const referenceKey = hashOf([
          record,
          source ? deploymentForChecks(source).recipe : model,
          hashes,
          ...(toolCalls ? [toolCalls.tries, toolCalls.replyTokens] : []),
        ]);
        // A file may hold conversations, so `preflight` looks at that.
        const isRaw = record && record.api !== 'chat' && !toolCalls;
        for (const { name, spec } of isRaw ? compact([source, checked]) : [])
          requireLogprobs(dialectOf(spec), `the server "${name}"`);
        const freeName = taken.has(name) ? `${name} (${index + 1})` : name;
        checked.checks.push({
          kind: 'parity',
          ...identify(checked, freeName, settings, referenceKey),
          settings: judging,
          files: compact(files),
          reference: pathOf(reference),
          recording: record && {
            ...withDefaults(RECORDING, record),
            fileName: `${referenceKey}.json`,
            prompts: pathOf(record.prompts),
            model: record.model ?? model,
            env: suite.env,
            server: source?.name,
            isOfBaseline: record.baseline,
            toolCalls,
          },
        });
      }
      for (const { name } of references) taken.add(name);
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

/** Tells the dialect before a launch, from the suite or from the process that takes the requests. */
export function dialectOf({ connection, processes }: ServerSpec): DialectName {
  const command = processes.at(-1)?.command ?? '';
  const launched = DIALECT_NAMES.find((name) => ENGINES[name].command?.test(command));
  return connection.dialect ?? launched ?? 'generic';
}

/** The model is looked up by the `model-prefix` label, or by its name. */
function thresholdsFor(
  name: string,
  { thresholds, tasks, command, metric }: PlannedEval['settings'],
  server: PlannedServer,
  folder: string,
): Thresholds {
  if (thresholds === undefined)
    throw new UsageError('an eval needs thresholds: a file, or the least score of each task.');
  const isInline = typeof thresholds !== 'string';
  const file = isInline ? { default: thresholds } : readThresholds(resolve(folder, thresholds));
  const { model = '' } = server.spec;
  const minimums = minimumsFor(file, [server.labels['model-prefix'], model, basename(model)]);

  const required = [...new Set([...(tasks ?? []), ...(isInline ? Object.keys(thresholds) : [])])];
  if (required.length === 0 && (!command || Object.hasOwn(minimums, name))) required.push(name);
  const unjudged = required.find((task) => !Object.hasOwn(minimums, task));
  if (unjudged)
    throw new UsageError(
      `the task "${unjudged}" has no threshold. ${suggest(unjudged, Object.keys(minimums))}`,
    );
  return { minimums, required, metric };
}
