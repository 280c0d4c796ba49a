/** `parity record` and `parity check`, outside a suite. */

import { resolve } from 'node:path';
import { ServerError, UsageError } from '../core/base/errors.ts';
import { checkOutput } from '../core/base/output-file.ts';
import { hashFile } from '../core/base/text-file.ts';
import type { ConnectionOptions } from '../core/options/connection.ts';
import { givenAmong, withDefaults } from '../core/options/option.ts';
import {
  FURTHER_CHECKS,
  JUDGING,
  type Library,
  RECORDING,
  resolveJudging,
  resolveToolCalls,
  TOOL_CALLS_NAME,
} from '../core/options/parity.ts';
import { resolveRequest } from '../core/options/resolve-request.ts';
import type { OptionsOf } from '../core/options/shared.ts';
import type { ParityResult } from '../core/schema/checks.ts';
import { type Controls, type RunEvent, watchOf } from '../core/schema/events.ts';
import { hashOf, routeOf } from '../core/schema/fingerprint.ts';
import type { Reference } from '../core/schema/reference.ts';
import type { RunPlan } from '../core/schema/run-plan.ts';
import { asStored } from '../core/store/read.ts';
import { requireFittingOptions } from '../judge/parity/check.ts';
import { Client, RequestError, type Subject } from '../judge/parity/client.ts';
import { requireLogprobs } from '../judge/parity/logprobs.ts';
import { inputOf } from '../judge/parity/prompts.ts';
import { recordLibrary, recordServer, requireRecordable } from '../judge/parity/record.ts';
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
  const { library, model, url, reference: file } = options;
  context.secrets.collect(options);
  if (!file) throw new UsageError('--reference: give the file to record in.');
  if ((library === undefined) === (url === undefined))
    throw new UsageError(
      'record from either a server (--url) or a library (--library), and give one of the two.',
    );
  const stray = url && (['python', 'revision', 'dtype'] as const).find((name) => options[name]);
  if (stray) throw new UsageError(`--${stray} goes with --library.`);
  if (library && !model)
    throw new UsageError('--library needs --model: a Hugging Face id or a folder.');
  const recording = { ...withDefaults(RECORDING, options), toolCalls: resolveToolCalls(options) };
  requireRecordable(recording);
  checkOutput(file, { inputs: [options.prompts, options.cases, options.ca], force: options.force });
  const isChat = options.api === 'chat' || recording.toolCalls !== undefined;

  const watch = watchOf({ activity: 'recording', source: library ?? 'the server' }, context);
  const processes = context.processesIn(resolve('.'));
  const reference =
    library && model
      ? await recordLibrary({ ...recording, library, model }, processes, watch).catch(
          (error: unknown) => explainMissing(library, error),
        )
      : await recordServer(await subjectOf(options, isChat, context), recording, watch);
  reference.provenance = context.secrets.hide(reference.provenance);
  writeReference(file, reference);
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
  const { reference: file, cases } = options;
  if (!file && !resolveToolCalls(options))
    throw new UsageError(
      '--reference: give a file that `parity record` wrote, or check --tool-calls.',
    );
  const reference = file ? readReference(file) : undefined;
  const settings = { ...resolveJudging(options), cases: cases && resolve(cases) };
  requireFittingOptions(settings, reference);
  if (cases) await (await import('../judge/tool-calls/cases.ts')).readCases(cases);

  const isChat = !reference?.prompts.some(({ messages }) => !messages);
  const { endpoint, dialect, model } = await subjectOf(options, isChat, controls);
  const request = resolveRequest({
    api: isChat ? 'chat' : 'completions',
    body: options.body,
    timeout: options.timeout,
  });
  const server = serverAt(endpoint, { ...options, dialect, model }, request);
  const judging = Object.keys(JUDGING).map((name) => Reflect.get(options, name));
  const further = {
    ...givenAmong(FURTHER_CHECKS, options),
    ...(cases && { cases: await hashFile(cases) }),
  };
  const work = [routeOf({ ...options, url: endpoint.url }), model, reference, judging];
  server.checks.push({
    kind: 'parity',
    server: server.name,
    name: file ?? cases ?? TOOL_CALLS_NAME,
    fingerprint: hashOf(Object.keys(further).length > 0 ? [...work, further] : work),
    settings,
    reference: file && resolve(file),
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
  isChat: boolean,
  controls: Controls,
): Promise<Subject> {
  if (options.dialect && !isChat) requireLogprobs(options.dialect);
  const query = { ...options, endpoint: resolveEndpoint(options, controls.env, controls.secrets) };
  const { endpoint, dialect, model } = await identify(query, controls);
  const subject = { endpoint, dialect, model, body: options.body, timeoutMs: options.timeout };
  const client = new Client(subject, 1, controls.signal);
  const greeting = isChat
    ? client.answer({ ...inputOf('Hello', true), maxTokens: 1 })
    : client.complete(['Hello'], 1);
  await greeting.catch((error: unknown) => {
    const status = (error instanceof RequestError && error.failure.http_status) || 0;
    if (error instanceof RequestError && status >= 300 && status < 500)
      throw new UsageError(explainRefusal(error.failure, endpoint));
    if (!(error instanceof ServerError)) throw error;
  });
  return subject;
}
