/** Finds out what a server is, and waits until it has generated a token. */

import { now, sleep } from '../../core/base/clock.ts';
import { ServerError, UsageError } from '../../core/base/errors.ts';
import { API_TRAITS, APIS } from '../../core/schema/apis.ts';
import type { Controls } from '../../core/schema/events.ts';
import type { Failure } from '../../core/schema/record.ts';
import type { RequestShape } from '../../core/schema/request-shape.ts';
import type { DefaultField } from '../../core/schema/run.ts';
import type { DialectName, RequestSettings, Timeouts } from '../../core/schema/settings.ts';
import { type Catalogue, type ListedModel, readCatalogue } from '../transport/catalogue.ts';
import { asGiven, type Endpoint } from '../transport/endpoint.ts';
import type { Outcome } from '../transport/exchange.ts';
import { probe } from '../transport/probe.ts';
import { shapeRequests } from '../transport/request.ts';
import {
  explainConnection,
  explainRefusal,
  explainUnready,
  isOtherAnswer,
  type Listing,
} from './explain.ts';
import { chooseModel, explainNoModel, findModel, type ModelQuery } from './identify.ts';
import { probeWithLeastLimit } from './probe-limit.ts';
import { refusedField } from './refused-fields.ts';
import { servedAmong } from './served-apis.ts';

export interface ProbeSettings extends ModelQuery {
  request: RequestSettings;
  /** How long to wait for a server that is starting. If it is absent, the server must be up. */
  startupMs?: number;
  probeText(): string;
  /** It is called when the server is up, before it is asked for a token. */
  beforeProbe?(): void;
  /** By default, a refusal of the API is followed by a probe of each other one. */
  triesOtherApis?: boolean;
}

export interface Generating {
  /** The endpoint under which the routes were found. */
  endpoint: Endpoint;
  /** The least token limit that the server took. */
  probeTokens: number;
  refusedFields: DefaultField[];
  dialect: DialectName;
  model: string;
  models: ListedModel[];
  contextTokens?: number;
  isSimulated: boolean;
  shape: RequestShape;
  /** The server accepts requests, but its streams fail in this way. The trial then reports that. */
  fault?: Failure;
  probes: number;
}

/** How long a server that should be up may answer that it is busy, loading or broken. */
const UNREADY_PATIENCE_MS = 5000;

/** If the request for the model list timed out, the server gets only this long for a token. */
const SILENT_PATIENCE_MS = 5000;

/** A router lists no worker, or drops its streams, for a while after it has begun to listen. */
const SETTLING_PATIENCE_MS = 30_000;

const FAULTY_STREAM_TRIES = 3;
const MAX_PAUSE_MS = 2000;

type Trouble = 'unreachable' | 'unready' | 'refused' | 'faulty' | 'silent';

/** vLLM says the first of these, and llama.cpp the second, with HTTP 500, if its model cannot generate. */
const LACKS_API = /support.{0,40}\b(api|task)\b|does not logits computation/i;

function classify({ cause, http_status: status, message }: Failure): Trouble {
  if (cause === 'connect' || cause === 'client-file-limit') return 'unreachable';
  if (status !== undefined) {
    // A plain web server answers a POST with 501.
    const isPassing = (status >= 500 && status !== 501) || status === 429 || status === 408;
    return isPassing && !LACKS_API.test(message) ? 'unready' : 'refused';
  }
  if (isOtherAnswer(cause)) return 'refused';
  return cause.endsWith('timeout') || cause === 'too-large' ? 'silent' : 'faulty';
}

export async function waitUntilGenerating(
  settings: ProbeSettings,
  controls: Controls,
): Promise<Generating> {
  const { startupMs } = settings;
  const deadline = now() + (startupMs ?? UNREADY_PATIENCE_MS);
  let probes = 0;
  let faults = 0;
  let settledAt: number | undefined;

  for (let pauseMs = 50; ; pauseMs = Math.min(1.5 * pauseMs, MAX_PAUSE_MS)) {
    const found = await attemptEitherBase(settings, deadline, controls);
    const { endpoint, generating, failure, trouble, listing } = found;
    if (found.noModel) throw new UsageError(found.noModel);
    probes += found.probes ?? 0;
    if (generating && !failure) return { ...generating, probes };
    if (!failure) continue;

    const maySettle =
      trouble === 'faulty' || (trouble === 'refused' && failure.http_status === 404);
    if (maySettle && settings.isLaunched && startupMs) settledAt ??= now() + SETTLING_PATIENCE_MS;
    const isSettling = maySettle && now() < (settledAt ?? 0);

    if (trouble === 'faulty' && !isSettling) faults++;
    if (generating && (trouble === 'silent' || faults >= FAULTY_STREAM_TRIES)) {
      return { ...generating, fault: failure, probes };
    }
    if (trouble === 'refused' && !isSettling) {
      const lack =
        generating && (await explainLack(failure, generating, settings, listing, controls));
      throw new UsageError(lack || explainRefusal(failure, endpoint, listing));
    }
    if (trouble === 'unreachable' && startupMs === undefined) {
      throw new UsageError(explainConnection(failure, endpoint, controls.env));
    }
    if (now() >= deadline) {
      throw new ServerError(explainUnready(failure, endpoint, startupMs ?? UNREADY_PATIENCE_MS));
    }

    controls.emit({ kind: 'activity', activity: 'awaiting-server', detail: failure.message });
    await sleep(Math.min(pauseMs, deadline - now()), controls.signal);
  }
}

/** If the refusal may be of the API itself, this tries the others, and names those that the server has. */
async function explainLack(
  { http_status: status = 0, message }: Failure,
  { endpoint, dialect, model }: Pick<Generating, 'endpoint' | 'dialect' | 'model'>,
  { request, triesOtherApis = true }: ProbeSettings,
  listing: Listing | undefined,
  { signal }: Controls,
): Promise<string | undefined> {
  const isLacking = [404, 405, 501].includes(status) || LACKS_API.test(message);
  const isOfModel = listing?.unlisted !== undefined && listing.catalogue.models.length > 0;
  if (!isLacking || isOfModel || !triesOtherApis) return undefined;
  const others = APIS.filter((api) => api !== request.api);
  const served = await servedAmong(others, { endpoint, dialect, model, request }, signal);
  if (served.length === 0) return undefined;
  return `${endpoint.url} does not serve the ${request.api} API (${message.replace(/\.$/, '')}). It serves ${served.join(', ')}; choose one with --api.`;
}

/** A workload that names all its models is probed with one of them, unless the server lists only others. */
function modelFor(
  settings: ProbeSettings,
  catalogue: Catalogue,
  dialect: DialectName,
): string | undefined {
  const { probed_model: own } = settings.request;
  const isListed = catalogue.models.some(({ id, aliases }) => [id, ...aliases].includes(own ?? ''));
  if (isListed && settings.model === undefined) return own;
  return (
    chooseModel(settings, catalogue, dialect) ??
    (settings.startupMs && catalogue.models.length === 0 ? undefined : own)
  );
}

interface Attempt {
  endpoint: Endpoint;
  /** This is present if a probe was sent. */
  generating?: Omit<Generating, 'fault' | 'probes'>;
  probes?: number;
  /** Why no model could be chosen, if the server is up. */
  noModel?: string;
  /** This is false if the answers leave open whether the API is under another base URL. */
  hasApi: boolean;
  failure?: Failure;
  trouble?: Trouble;
  listing?: Listing;
}

/**
 * A URL's path does not tell whether `/v1` belongs below it: it does below a proxy's prefix, and not
 * below Gemini's `/v1beta/openai`. The usual place is tried first.
 */
async function attemptEitherBase(
  settings: ProbeSettings,
  deadline: number,
  controls: Controls,
): Promise<Attempt> {
  const usual = await attempt(settings, deadline, controls);
  const endpoint = asGiven(settings.endpoint);
  if (usual.hasApi || usual.trouble === 'unreachable' || !endpoint) return usual;
  const given = await attempt({ ...settings, endpoint }, deadline, controls);
  // Where only one of the two is not found, the other one's refusal says what is wrong.
  const isBetterRefusal =
    usual.failure?.http_status === 404 && [400, 401].includes(given.failure?.http_status ?? 0);
  return given.hasApi || isBetterRefusal ? given : usual;
}

/** Gateways answer a route that they lack with any of these, or with a web page. */
function mayLackRoute({ cause, http_status: status = 0 }: Failure): boolean {
  return isOtherAnswer(cause) || (status >= 300 && status <= 405);
}

async function attempt(
  settings: ProbeSettings,
  deadline: number,
  controls: Controls,
): Promise<Attempt> {
  const { endpoint, request, startupMs } = settings;
  const catalogue = await readCatalogue(endpoint, controls.signal);
  const listTrouble = catalogue.failure && classify(catalogue.failure);
  const isStarting = startupMs !== undefined && listTrouble !== 'refused';
  const isDown = listTrouble === 'unreachable' || catalogue.failure?.http_status === 503;

  const isListing = catalogue.models.length > 0;
  const dialect = settings.dialect ?? catalogue.dialect;
  const model = modelFor(settings, catalogue, dialect);
  if (isDown || (model === undefined && (isStarting || listTrouble === 'unready'))) {
    const failure = catalogue.failure ?? { cause: 'empty', message: 'it lists no model' };
    const trouble = listTrouble === 'unreachable' ? listTrouble : 'unready';
    return { endpoint, hasApi: isListing || listTrouble === 'unready', failure, trouble };
  }
  if (model === undefined)
    return { endpoint, hasApi: isListing, noModel: explainNoModel(catalogue, endpoint) };

  const listed = findModel(catalogue, settings.isLaunched ? 'generic' : dialect, model);
  const refusedFields: DefaultField[] = [];
  let shape = shapeRequests(endpoint, dialect, model, request);

  // A server that is starting may hold the probe until its model is loaded.
  const patienceMs =
    startupMs === undefined ? SILENT_PATIENCE_MS : Math.max(deadline - now(), 1000);
  const mayHang = startupMs !== undefined || listTrouble === 'silent';
  const timeouts: Timeouts = mayHang
    ? { ...request.timeouts, first_token_ms: patienceMs, request_ms: patienceMs }
    : request.timeouts;

  const send = async (maxTokens: number): Promise<Outcome> => {
    const asked = { text: settings.probeText(), maxTokens };
    const answered = await probe(endpoint, shape, asked, timeouts, controls.signal);
    const field = refusedField(answered.failure, shape, request);
    if (!field) return answered;
    refusedFields.push(field);
    shape = shapeRequests(endpoint, dialect, model, request, refusedFields);
    return send(maxTokens);
  };
  settings.beforeProbe?.();
  const { outcome, maxTokens, probes } = await probeWithLeastLimit(
    send,
    1,
    API_TRAITS[request.api].generates ? undefined : 1,
  );
  const { failure } = outcome;
  let trouble = failure && classify(failure);
  if (trouble === 'silent' && mayHang) trouble = 'unready';
  // Neither request got an HTTP response, so this is another kind of service, or it is not up yet.
  if (trouble === 'faulty' && !outcome.head && listTrouble === 'faulty') {
    trouble = startupMs === undefined ? 'refused' : 'unready';
  }
  return {
    endpoint,
    generating: {
      endpoint,
      probeTokens: maxTokens,
      refusedFields,
      dialect,
      model,
      models: catalogue.models,
      shape,
      contextTokens: listed?.contextTokens,
      isSimulated: catalogue.dialect === 'sim',
    },
    probes: probes + refusedFields.length,
    hasApi: isListing || !failure || !mayLackRoute(failure),
    failure,
    trouble,
    listing: { catalogue, unlisted: listed ? undefined : model },
  };
}
