/** `parity record` and `parity check`, outside a suite. */

import { resolve } from 'node:path';
import { ServerError, UsageError } from '../core/base/errors.ts';
import { checkOutput } from '../core/base/output-file.ts';
import type { ConnectionOptions } from '../core/options/connection.ts';
import { withDefaults } from '../core/options/option.ts';
import { JUDGING, type Library, RECORDING, resolveJudging } from '../core/options/parity.ts';
import { resolveRequest } from '../core/options/resolve.ts';
import type { OptionsOf } from '../core/options/shared.ts';
import type { ParityResult } from '../core/schema/checks.ts';
import { type Controls, type RunEvent, watchOf } from '../core/schema/events.ts';
import { hashOf, routeOf } from '../core/schema/fingerprint.ts';
import type { Reference } from '../core/schema/reference.ts';
import type { RunPlan } from '../core/schema/run-plan.ts';
import { asStored } from '../core/store/read.ts';
import { Client, RequestError, type Subject } from '../judge/parity/client.ts';
import { requireLogprobs } from '../judge/parity/logprobs.ts';
import { recordLibrary, recordServer } from '../judge/parity/record.ts';
import { readReference, writeReference } from '../judge/parity/reference-file.ts';
import { explainRefusal } from '../measure/server/explain.ts';
import { LaunchError } from '../measure/server/failure.ts';
import { identify } from '../measure/server/identify.ts';
import { resolveEndpoint } from '../measure/transport/endpoint.ts';
import { type RunContext, withRunContext } from './context.ts';
import { runPlan } from './execute/run-plan.ts';
import { newPlan, serverAt } from './plan.ts';

export async function parityRecord(
  options: OptionsOf<'parity record'>,
  context: RunContext,
): Promise<Reference> {
  const { library, model, url } = options;
  context.secrets.collect(options);
  if ((library === undefined) === (url === undefined))
    throw new UsageError(
      'record from either a server (--url) or a library (--library), and give one of the two.',
    );
  const stray = url && (['python', 'revision', 'dtype'] as const).find((name) => options[name]);
  if (stray) throw new UsageError(`--${stray} goes with --library.`);
  if (library && !model)
    throw new UsageError('--library needs --model: a Hugging Face id or a folder.');
  checkOutput(options.reference, { inputs: [options.prompts, options.ca], force: options.force });

  const recording = withDefaults(RECORDING, options);
  const watch = watchOf({ activity: 'recording', source: library ?? 'the server' }, context);
  const processes = context.processesIn(resolve('.'));
  const reference =
    library && model
      ? await recordLibrary({ ...recording, library, model }, processes, watch).catch(
          (error: unknown) => explainMissing(library, error),
        )
      : await recordServer(await subjectOf(options, context), recording, watch);
  reference.provenance = context.secrets.hide(reference.provenance);
  writeReference(options.reference, reference);
  return asStored(reference);
}

function explainMissing(library: Library, error: unknown): never {
  if (!(error instanceof LaunchError && error.isNotInstalled)) throw error;
  throw new UsageError(
    `${library} is not installed for this Python; name another with --python. ${error.message}`,
  );
}

/** The result holds the user's own prompts, which the stored run leaves out. */
export async function parityCheck(
  options: OptionsOf<'parity check'>,
  controls: Controls,
): Promise<ParityResult> {
  let result: ParityResult | undefined;
  const emit = (event: RunEvent): void => {
    if (event.kind === 'check-finished' && event.result.kind === 'parity') result = event.result;
    controls.emit(event);
  };
  await withRunContext({ ...controls, emit }, async (context) =>
    runPlan(await planParityCheck(options, context), context),
  );
  if (!result) throw controls.signal.reason;
  return asStored(result);
}

async function planParityCheck(
  options: OptionsOf<'parity check'>,
  controls: Controls,
): Promise<RunPlan> {
  const reference = readReference(options.reference);
  const { endpoint, dialect, model } = await subjectOf(options, controls);
  const request = resolveRequest({
    api: 'completions',
    body: options.body,
    timeout: options.timeout,
  });
  const server = serverAt(endpoint, { ...options, dialect, model }, request);
  const judging = Object.keys(JUDGING).map((name) => Reflect.get(options, name));
  server.checks.push({
    kind: 'parity',
    server: server.name,
    name: options.reference,
    fingerprint: hashOf([routeOf({ ...options, url: endpoint.url }), model, reference, judging]),
    settings: resolveJudging(options),
    reference: resolve(options.reference),
  });
  return newPlan(
    { name: `parity check ${endpoint.url}`, folder: resolve('.'), servers: [server] },
    options,
  );
}

/**
 * Identifies the server and sends it one request, so that a wrong URL, key or model is reported as
 * bad input and not as a failed check.
 */
async function subjectOf(
  options: ConnectionOptions & Pick<OptionsOf<'parity check'>, 'model' | 'body' | 'timeout'>,
  controls: Controls,
): Promise<Subject> {
  if (options.dialect) requireLogprobs(options.dialect);
  const query = { ...options, endpoint: resolveEndpoint(options, controls.env, controls.secrets) };
  const { endpoint, dialect, model } = await identify(query, controls);
  const subject = { endpoint, dialect, model, body: options.body, timeoutMs: options.timeout };
  await new Client(subject, 1, controls.signal).complete(['Hello'], 1).catch((error: unknown) => {
    const status = (error instanceof RequestError && error.failure.http_status) || 0;
    if (error instanceof RequestError && status >= 300 && status < 500)
      throw new UsageError(explainRefusal(error.failure, endpoint));
    if (!(error instanceof ServerError)) throw error;
  });
  return subject;
}
