/** Turns the options of requests into a cell's settings, and refuses those that its APIs cannot take. */

import { mapKeys, snakeCase } from 'es-toolkit';
import { UsageError } from '../base/errors.ts';
import { API_TRAITS, APIS, CHECKED_APIS, type Use } from '../schema/apis.ts';
import {
  formOf,
  type LoggedPart,
  type RequestForm,
  type RequestKind,
} from '../schema/request-kind.ts';
import type { RequestSettings, Slo } from '../schema/settings.ts';
import { withDefaults } from './option.ts';
import { REQUESTS, type RequestOptions } from './requests.ts';
import { kebabCase } from './validate.ts';

/** What the settings of requests need to know of a workload. */
export interface RequestFacts {
  /** The kinds of request that it holds, the first row's first. */
  kinds: RequestKind[];
  /** What its logged requests decide otherwise than the defaults would. */
  loggedParts?: LoggedPart[];
}

/** The mistake lies in what a workload sends, and not in its load. */
export class RequestError extends UsageError {}

const PLAIN: RequestFacts = { kinds: [{ uses: [] }] };

export function resolveRequest(
  given: RequestOptions & { model?: string },
  { kinds, loggedParts = [] }: RequestFacts = PLAIN,
): RequestSettings {
  const { timeout, firstTokenTimeout, stallTimeout, stream, ...rest } = withDefaults(
    REQUESTS,
    given,
  );
  const asLogged = loggedParts.filter((part) => part === 'fields' || given[part] === undefined);
  const settings = {
    ...mapKeys(rest, (_, name) => snakeCase(name)),
    body: rest.body ?? {},
    stream: stream === false ? stream : undefined,
    as_logged: asLogged.length > 0 ? asLogged : undefined,
    timeouts: { request_ms: timeout, first_token_ms: firstTokenTimeout, stall_ms: stallTimeout },
  } as RequestSettings;

  // The server is probed with these settings, so they must be those of some request that is sent.
  const forms = kinds.map((kind) => formOf(kind, settings));
  const own = forms.find(({ api }) => api === settings.api) ?? (forms[0] as RequestForm);
  const isModelNamed = forms.every(({ api, model }) => api !== own.api || model !== undefined);
  const isNeverStreamed = API_TRAITS[own.api].generates && !forms.some((one) => one.isStreamed);
  return {
    ...settings,
    api: own.api,
    stream: isNeverStreamed ? false : settings.stream,
    probed_model: isModelNamed ? own.model : undefined,
  };
}

const USES: Record<Use, string> = {
  turns: 'conversations of several turns need',
  sessions: "agents' sessions need",
  documents: 'the long-document test needs',
  tools: 'tools need',
  images: 'images need',
  format: 'response-format needs',
  ids: 'token-ids needs',
  batch: 'batch needs',
};

function either(names: readonly string[]): string {
  return new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(names);
}

/** Refuses what no server could do with these requests. */
export function checkKinds(
  { kinds }: RequestFacts,
  request: RequestSettings,
  { slo, isVerified }: { slo?: Slo; isVerified: boolean },
): void {
  const forms = kinds.map((kind) => ({ ...kind, ...formOf(kind, request) }));
  for (const { api, uses, inputsOnly } of forms) {
    if (inputsOnly && API_TRAITS[api].generates)
      throw new RequestError(
        `the scenario ${inputsOnly} has no length for replies, which the ${api} API needs. Write one like D(100,256).`,
      );
    const use = uses.find((one) => !API_TRAITS[api].takes.includes(one));
    if (!use) continue;
    const takers = APIS.filter((other) => API_TRAITS[other].takes.includes(use));
    throw new RequestError(`${USES[use]} the ${either(takers)} API, and this is ${api}.`);
  }

  if ((slo?.ttft_ms ?? slo?.tpot_ms) !== undefined && !forms.some(({ isStreamed }) => isStreamed))
    throw new RequestError('without a stream there is no TTFT or TPOT. Give the slo only an e2e.');

  const isPlain = ({ api, model, logged, uses }: (typeof forms)[number]): boolean =>
    api === request.api &&
    CHECKED_APIS.some((checked) => checked === api) &&
    model === undefined &&
    !(logged && request.as_logged) &&
    uses.every((use) => ['turns', 'documents', 'tools'].includes(use));
  if (isVerified && !forms.every(isPlain))
    throw new RequestError(
      `verify needs one model behind the ${either(CHECKED_APIS)} API, and prompts of text. It does not go with a replayed log, agents' sessions, images, token ids or a response format.`,
    );
}

const OF_GENERATING = ['stream', 'temperature', 'ignoreEos', 'outputTokens'];
const OF_STREAMS = ['firstTokenTimeout', 'stallTimeout'];

/** `given` are the options that were written for this workload alone. A suite's others may be meant for another. */
export function refuseIdleOptions(
  given: RequestOptions & { responseFormat?: string },
  { kinds }: RequestFacts,
  request: RequestSettings,
): void {
  const forms = kinds.map((kind) => formOf(kind, request));
  const firstGiven = (names: string[]): string | undefined =>
    names.find((name) => Reflect.get(given, name) !== undefined);

  const ofGenerating = firstGiven(OF_GENERATING);
  if (ofGenerating && !forms.some(({ api }) => API_TRAITS[api].generates))
    throw new RequestError(
      `${kebabCase(ofGenerating)} is for an API that generates text, and this is ${request.api}.`,
    );
  const ofStreams = firstGiven(OF_STREAMS);
  if (ofStreams && !forms.some(({ isStreamed }) => isStreamed))
    throw new RequestError(`${kebabCase(ofStreams)} is for streams. Without one, use timeout.`);
  if (given.ignoreEos && given.responseFormat)
    throw new RequestError(
      'ignore-eos does not go with response-format: the format ends the reply, and forcing it on crashes llama.cpp.',
    );
}
