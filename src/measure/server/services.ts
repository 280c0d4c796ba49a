/** Prepares each API and model that a workload's requests go to, before any of them is measured. */

import { basename } from 'node:path';
import { uniq, uniqBy } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { type JsonObject, parseObject } from '../../core/base/json.ts';
import { excerpt } from '../../core/format/text.ts';
import type { RequestFacts } from '../../core/options/resolve-request.ts';
import { formOf, type RequestForm } from '../../core/schema/request-kind.ts';
import type { DefaultField } from '../../core/schema/run.ts';
import type { DialectName, RequestSettings } from '../../core/schema/settings.ts';
import { objectsIn } from '../apis/values.ts';
import { ENGINES } from '../engines/engines.ts';
import { ask } from '../transport/http.ts';
import type { Calibration } from '../workload/calibrate.ts';
import type { Target } from './target.ts';

/** What requests to one API and model need to know. It is plain data, since other hosts may share the load. */
export interface Service {
  model: string;
  refused: DefaultField[];
  calibration: Calibration;
  /** These fields choose a LoRA adapter, where its name does not. */
  fields?: JsonObject;
  /** The server adds this many tokens to a prompt of token ids. */
  idTokens?: number;
}

export interface Services {
  dialect: DialectName;
  /** All logged requests go to the server's only model. */
  replacesModels?: boolean;
  byKey: Record<string, Service>;
}

export function keyOf({ api, model }: Pick<RequestForm, 'api' | 'model'>): string {
  return JSON.stringify([api, model]);
}

/** Gives the settings that decide each request's form on this server. */
export function settingsOn(
  { replacesModels }: Services,
  request: RequestSettings,
): RequestSettings {
  const as_logged = request.as_logged?.filter((part) => part !== 'model' || !replacesModels);
  return { ...request, as_logged };
}

const ADAPTERS_TIMEOUT_MS = 5000;

/** Resolves to the target of each service, by its key. */
export async function prepareServices(
  target: Target,
  { kinds }: RequestFacts,
  request: RequestSettings,
  signal: AbortSignal,
): Promise<Map<string, Target>> {
  const { services } = target;
  const loggedModels = uniq(
    kinds.flatMap((kind) => (kind.model === undefined ? (formOf(kind, request).model ?? []) : [])),
  );
  const adapters = kinds.some((kind) => formOf(kind, request).model)
    ? await adaptersOf(target, signal)
    : [];
  if (await lacksAll(target, loggedModels, adapters, request)) target.replaceModels();

  const forms = uniqBy(
    kinds.map((kind) => formOf(kind, settingsOn(services, request))),
    keyOf,
  );
  const targets = new Map<string, Target>();
  for (const form of forms) {
    const id = form.model === undefined ? -1 : adapterIdOf(form.model, adapters);
    if (id >= 0 && form.api === 'messages')
      throw new UsageError('this server cannot choose an adapter on the messages API.');
    const own = await target
      .targetFor(id >= 0 ? { ...form, model: undefined } : form)
      .catch((error: unknown) => {
        if (!(error instanceof UsageError) || !loggedModels.includes(form.model ?? '')) throw error;
        throw new UsageError(
          `the log has ${form.api} requests for "${excerpt(form.model ?? '', 100)}", and ${error.message} To send all rows to one model, give --model.`,
        );
      });
    // The server applies all its adapters to a request that names none.
    const lora = [{ id: Math.max(0, id), scale: id >= 0 ? 1 : 0 }];
    services.byKey[keyOf(form)] = {
      ...services.byKey[keyOf(form)],
      model: String(own.wire.shape.fields.model),
      refused: own.engine.refused_fields ?? [],
      calibration: own.calibration,
      fields: form.model !== undefined && adapters.length > 0 ? { lora } : undefined,
    };
    targets.set(keyOf(form), own);
  }
  return targets;
}

/**
 * A log from production is often replayed at a server that has one model, under another name. If the
 * server has some of the log's models, a missing one is a mistake.
 */
async function lacksAll(
  target: Target,
  models: string[],
  adapters: string[],
  { api, stream = true }: RequestSettings,
): Promise<boolean> {
  const [first] = models;
  const isKnown = (model: string): boolean =>
    target.models.some(({ id, aliases }) => [id, ...aliases].includes(model)) ||
    adapterIdOf(model, adapters) >= 0;
  if (first === undefined || target.models.length !== 1 || models.some(isKnown)) return false;
  return target.targetFor({ api, isStreamed: stream, model: first }).then(
    () => false,
    (error: unknown) => error instanceof UsageError,
  );
}

/** Resolves to the file of each adapter, by its id. */
async function adaptersOf({ engine, wire }: Target, signal: AbortSignal): Promise<string[]> {
  const route = ENGINES[engine.dialect].adaptersRoute;
  if (!route) return [];
  const question = { route, isAtRoot: true, timeoutMs: ADAPTERS_TIMEOUT_MS };
  const { body } = await ask(wire.endpoint, question, signal);
  return objectsIn(parseObject(`{"all":${body}}`)?.all).map(({ path }) => String(path));
}

function adapterIdOf(model: string, adapters: string[]): number {
  return adapters.findIndex((path) =>
    [path, basename(path), basename(path, '.gguf')].includes(model),
  );
}
