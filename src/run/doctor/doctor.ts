/** `doctor`: says what a server is, and what can be measured and checked on it. */

import { randomUUID } from 'node:crypto';
import { mapValues } from 'es-toolkit';
import { ServerError, UsageError } from '../../core/base/errors.ts';
import { seededRandom } from '../../core/base/random.ts';
import { excerpt } from '../../core/format/text.ts';
import { resolveRequest } from '../../core/options/resolve-request.ts';
import type { OptionsOf } from '../../core/options/shared.ts';
import { API_TRAITS, APIS, type Api, CHECKED_APIS } from '../../core/schema/apis.ts';
import type { Diagnosis } from '../../core/schema/diagnosis.ts';
import { askEngine } from '../../measure/server/ask-engine.ts';
import { type Generating, waitUntilGenerating } from '../../measure/server/generating.ts';
import { servedAmong } from '../../measure/server/served-apis.ts';
import { resolveEndpoint } from '../../measure/transport/endpoint.ts';
import { probeText } from '../../measure/workload/calibrate.ts';
import type { RunContext } from '../context.ts';
import { type Reached, resultOf, tryLongerReply } from './apis.ts';
import { withLoss } from './losses.ts';
import { tryFeatures, untried } from './probes.ts';

/** If no API gives a token, this throws what `bench` would say of the server. */
export async function doctor(
  options: OptionsOf<'doctor'>,
  context: RunContext,
): Promise<Diagnosis> {
  const endpoint = resolveEndpoint(options, context.env, context.secrets.collect(options));
  const { body, metricsUrl, timeout } = options;
  const request = resolveRequest({
    body,
    timeout,
    firstTokenTimeout: timeout,
    stallTimeout: timeout,
  });
  const random = seededRandom(randomUUID());
  const reach = (api: Api, startupMs?: number): Promise<Reached> => {
    const { dialect, model } = options;
    const settings = {
      endpoint,
      dialect,
      model,
      request: { ...request, api },
      startupMs,
      triesOtherApis: false,
      probeText: () => probeText([], random),
    };
    return waitUntilGenerating(settings, context).catch((error: unknown) => {
      if (error instanceof ServerError || error instanceof UsageError) return error;
      throw error;
    });
  };

  context.emit({ kind: 'activity', activity: 'reaching', server: endpoint.host });
  const chat = await reach('chat', options.startupTimeout);
  const completions = await reach('completions');
  const answering = [chat, completions].filter((api): api is Generating => !(api instanceof Error));
  const { signal } = context;
  const others = APIS.filter((api) => !CHECKED_APIS.some((checked) => checked === api));
  let [first] = answering;
  // A server for embeddings or scores has neither of the usual APIs.
  for (const api of chat instanceof UsageError && !first ? others : []) {
    const reached = await reach(api);
    if (!(reached instanceof Error) && !reached.fault) first = reached;
    if (first) break;
  }
  if (!first) throw chat;

  let server = first;
  let found = untried(
    answering.length > 0 ? 'no API works' : 'it has neither chat nor completions',
  );
  for (const api of answering.filter(({ fault }) => !fault)) {
    const prober = { server: api, request, signal };
    const longer = await tryLongerReply(prober);
    if (!longer) continue;
    server = api;
    found = await tryFeatures(prober, longer, metricsUrl);
    break;
  }
  const { engine, version } = await askEngine(server.endpoint, server.dialect, signal);
  // No flag makes a model for embeddings or scores generate text.
  const isPooling = !API_TRAITS[server.shape.api].generates;
  const advice = isPooling && { remedy: `Measure it with --api ${server.shape.api}.` };
  const features: Diagnosis['features'] = {
    chat: { ...resultOf(chat), ...advice },
    completions: { ...resultOf(completions), ...advice },
    ...found,
  };
  return context.secrets.hide({
    url: server.endpoint.url,
    measurable: !server.fault,
    apis: [
      ...answering.filter(({ fault }) => !fault).map(({ shape }) => shape.api),
      ...(server.fault ? [] : await servedAmong(others, { ...server, request }, signal)),
    ],
    engine: {
      name: engine?.title,
      version,
      checked_version: engine?.checked.by === 'running' ? engine.checked.version : undefined,
      dialect: server.dialect,
    },
    model: excerpt(server.model, 500),
    context_tokens: server.contextTokens,
    features: mapValues(features, (result, feature) => withLoss(result, feature, engine)),
  });
}
