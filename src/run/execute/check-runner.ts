/** Runs a plan's parity checks, evals and acceptance checks, each against the real server. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Memo } from '../../core/base/collections.ts';
import { ServerError, UsageError } from '../../core/base/errors.ts';
import { withoutQuotes } from '../../core/base/private-text.ts';
import { expand } from '../../core/base/variables.ts';
import { type CheckResult, checkIdentityOf } from '../../core/schema/checks.ts';
import { watchOf } from '../../core/schema/events.ts';
import type { ParityInput, Reference, ToolCase } from '../../core/schema/reference.ts';
import {
  deploymentForChecks,
  type PlannedCheck,
  type PlannedParity,
  type PlannedServer,
  type Recording,
  type RunPlan,
} from '../../core/schema/run-plan.ts';
import { evaluate } from '../../judge/evals/evaluate.ts';
import { checkAcceptance } from '../../judge/parity/acceptance.ts';
import { checkParity } from '../../judge/parity/check.ts';
import type { Subject } from '../../judge/parity/client.ts';
import { privateTextsIn } from '../../judge/parity/private-prompts.ts';
import { inputsOf } from '../../judge/parity/prompts.ts';
import { recordLibrary, recordServer } from '../../judge/parity/record.ts';
import { readReference, writeReference } from '../../judge/parity/reference-file.ts';
import { environmentFor, type ProcessContext } from '../../measure/server/child.ts';
import { findingOf } from '../../measure/server/failure.ts';
import { identify } from '../../measure/server/identify.ts';
import type { ManagedServer, ReadyServer } from '../../measure/server/managed-server.ts';
import { scrape, withMetricsRoute } from '../../measure/transport/prometheus.ts';
import type { RunContext } from '../context.ts';
import { unjudged } from './unjudged.ts';

export class CheckRunner {
  readonly #plan: RunPlan;
  readonly #context: RunContext;
  readonly #processes: ProcessContext;
  readonly #references = new Memo<Promise<Reference>>();

  constructor(plan: RunPlan, context: RunContext) {
    this.#plan = plan;
    this.#context = context;
    this.#processes = context.processesIn(plan.folder);
  }

  /** This comes before any server under test starts, so that a reference has the machine to itself. */
  async recordReferences(checks: PlannedCheck[]): Promise<void> {
    // A failure is remembered, and becomes the result of each check that needs that reference.
    for (const check of checks)
      if (check.kind === 'parity') await this.#referenceOf(check).catch(() => {});
  }

  /** Resolves to nothing if the run was interrupted. */
  async run(
    check: PlannedCheck,
    server: PlannedServer,
    managed: ManagedServer,
  ): Promise<CheckResult | undefined> {
    try {
      if (check.kind === 'parity') await this.#referenceOf(check);
      const { ready, subject } = await openSubject(server, managed);
      const result = await this.#judge(check, ready, subject);
      const breakage = result.outcome === 'passed' ? undefined : await managed.breakage();
      if (breakage) throw breakage;
      return { ...result, version: ready.facts.version };
    } catch (error) {
      if (this.#context.signal.aborted) return undefined;
      const breakage = await managed.breakage();
      if (breakage) await managed.stop({ isExplained: true });
      const finding = findingOf(breakage ?? error, server.spec);
      const message = withoutQuotes(finding.message, this.#context.privatePrompts);
      return unjudged(check, { ...finding, message });
    }
  }

  async #judge(
    check: PlannedCheck,
    { launch, controls }: ReadyServer,
    subject: Subject,
  ): Promise<CheckResult> {
    const identity = checkIdentityOf(check);
    const watch = watchOf({ activity: 'checking', check: identity }, controls);
    const metrics = launch.watching().metricsEndpoint;
    if (check.kind === 'parity') {
      const reference = await this.#referenceOf(check);
      this.#keepPrivate(reference?.prompts ?? []);
      await this.#keepCasesPrivate(reference?.cases ?? check.settings.cases);
      const counters = metrics && withMetricsRoute(metrics, subject.dialect);
      const read = counters && (() => scrape(counters, watch.signal));
      const result = await checkParity(
        { ...subject, scrape: read },
        reference,
        check.settings,
        watch,
      );
      if (result.distance) result.distance.from_server = check.recording?.server;
      return { ...identity, kind: 'parity', ...result };
    }
    if (check.kind === 'eval') {
      const result = await evaluate(check, subject, launch.variables, this.#processes, watch);
      return { ...identity, kind: 'eval', ...result };
    }
    this.#keepPrivate(await inputsOf(check.settings));
    const result = await checkAcceptance(check, subject, metrics ?? subject.endpoint, watch);
    return { ...identity, kind: 'acceptance', ...result };
  }

  #keepPrivate(inputs: ParityInput[]): void {
    for (const text of privateTextsIn(inputs)) this.#context.privatePrompts.add(text);
  }

  async #keepCasesPrivate(source: ToolCase[] | string | undefined): Promise<void> {
    if (source === undefined) return;
    const { isPrivateCase, readCases, textsOf } = await import('../../judge/tool-calls/cases.ts');
    const cases = Array.isArray(source) ? source : await readCases(source);
    for (const text of cases.filter(isPrivateCase).flatMap(textsOf))
      this.#context.privatePrompts.add(text);
  }

  async #referenceOf({
    reference,
    recording,
    name,
  }: PlannedParity): Promise<Reference | undefined> {
    if (!reference && !recording) return undefined;
    const file = reference ?? join(this.#processes.logs.path, `references/${recording?.fileName}`);
    return this.#references.get(file, async () => {
      try {
        if (recording && !existsSync(file)) {
          const made = await this.#record(recording);
          writeReference(file, {
            ...made,
            provenance: this.#context.secrets.hide(made.provenance),
          });
        }
        return readReference(file);
      } catch (error) {
        if (!(error instanceof ServerError || error instanceof UsageError)) throw error;
        // This is no LaunchError, so that a missing library is not taken for a missing optional server.
        throw new ServerError(`There is no reference from ${name}. ${error.message}`);
      }
    });
  }

  async #record(recording: Recording): Promise<Reference> {
    const { library, server: name = '' } = recording;
    const source = library ? `${library}, of ${recording.model}` : name;
    const watch = watchOf({ activity: 'recording', source }, this.#context);
    if (!recording.isOfBaseline) await this.#context.setUp(this.#plan);
    this.#keepPrivate(await inputsOf(recording));
    await this.#keepCasesPrivate(recording.toolCalls?.cases);
    if (library) {
      const { lookup } = environmentFor(recording.env ?? {}, this.#processes);
      const model = expand(recording.model ?? '', lookup);
      const revision = recording.revision && expand(recording.revision, lookup);
      return recordLibrary({ ...recording, library, model, revision }, this.#processes, watch);
    }

    const server = this.#plan.servers.find((other) => other.name === name) as PlannedServer;
    const managed = this.#context.manage(deploymentForChecks(server).spec, this.#plan);
    try {
      return await recordServer((await openSubject(server, managed)).subject, recording, watch);
    } finally {
      await managed.stop();
    }
  }
}

/** Checks need no streaming, so only a server that may still be starting is asked for a token first. */
async function openSubject(
  { spec, checkRequest: request }: PlannedServer,
  managed: ManagedServer,
): Promise<{ ready: ReadyServer; subject: Subject }> {
  const isUp = spec.connection.startupTimeout === undefined;
  const ready = await managed.open(isUp ? undefined : { request });
  const query = {
    endpoint: ready.launch.endpoint(request.body),
    dialect: spec.connection.dialect,
    model: ready.launch.model,
  };
  const { endpoint, dialect, model } = isUp
    ? await identify(query, ready.controls)
    : await ready
        .targetFor({ request })
        .then(({ engine, wire }) => ({ ...engine, endpoint: wire.endpoint }));
  return {
    ready,
    subject: {
      endpoint,
      dialect,
      model,
      body: request.body,
      timeoutMs: request.timeouts.request_ms,
    },
  };
}
