/** `doctor`: says what a server is, and what can be measured and checked on it. */

import { randomUUID } from 'node:crypto';
import { mapValues } from 'es-toolkit';
import { ServerError, UsageError } from '../../core/base/errors.ts';
import { seededRandom } from '../../core/base/random.ts';
import { excerpt } from '../../core/format/text.ts';
import { resolveRequest } from '../../core/options/resolve.ts';
import type { OptionsOf } from '../../core/options/shared.ts';
import type { Diagnosis } from '../../core/schema/diagnosis.ts';
import type { Api } from '../../core/schema/settings.ts';
import { askEngine } from '../../measure/server/ask-engine.ts';
import { type Generating, waitUntilGenerating } from '../../measure/server/generating.ts';
import { resolveEndpoint } from '../../measure/transport/endpoint.ts';
import { probeText } from '../../measure/workload/calibrate.ts';
import type { RunContext } from '../context.ts';
import { type Reached, resultOf, tryLongerReply } from './apis.ts';
import { withLoss } from './losses.ts';
import { tryFeatures, UNTRIED } from './probes.ts';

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
  const [first] = answering;
  if (!first) throw chat;

  const { signal } = context;
  let server = first;
  let found = UNTRIED;
  for (const api of answering.filter(({ fault }) => !fault)) {
    const prober = { server: api, request, signal };
    const longer = await tryLongerReply(prober);
    if (!longer) continue;
    server = api;
    found = await tryFeatures(prober, longer, metricsUrl);
    break;
  }
  const { engine, version } = await askEngine(server.endpoint, server.dialect, signal);
  const features: Diagnosis['features'] = {
    chat: resultOf(chat),
    completions: resultOf(completions),
    ...found,
  };
  return context.secrets.hide({
    url: server.endpoint.url,
    measurable: !server.fault,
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
