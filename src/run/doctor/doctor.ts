/** `doctor`: says what a server is, and what can be measured and checked on it. */

import { randomUUID } from 'node:crypto';
import { mapValues } from 'es-toolkit';
import { ServerError, UsageError } from '../../core/base/errors.ts';
import { seededRandom } from '../../core/base/random.ts';
import { excerpt } from '../../core/format/text.ts';
import { resolveRequest } from '../../core/options/resolve.ts';
import type { OptionsOf } from '../../core/options/shared.ts';
import type { Diagnosis, FeatureResult } from '../../core/schema/diagnosis.ts';
import type { Api } from '../../core/schema/settings.ts';
import { askEngine } from '../../measure/server/ask-engine.ts';
import { type Generating, waitUntilGenerating } from '../../measure/server/generating.ts';
import { resolveEndpoint } from '../../measure/transport/endpoint.ts';
import { metricsEndpointOf } from '../../measure/transport/prometheus.ts';
import { probeText } from '../../measure/workload/calibrate.ts';
import type { RunContext } from '../context.ts';
import { withLoss } from './losses.ts';
import {
  missing,
  present,
  tryCounts,
  tryForcedLength,
  tryLogprobs,
  tryTools,
  unknown,
} from './probes.ts';

/** An API's first token, or the error that `bench` would end with. */
type Reached = Generating | ServerError | UsageError;

/** If no API gives a token, this throws what `bench` would say of the server. */
export async function doctor(
  options: OptionsOf<'doctor'>,
  context: RunContext,
): Promise<Diagnosis> {
  const endpoint = resolveEndpoint(options, context.env, context.secrets.collect(options));
  const request = resolveRequest({ body: options.body });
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
  const server = answering.find(({ fault }) => !fault) ?? answering[0];
  if (!server) throw chat;

  const { signal } = context;
  const metricsEndpoint = metricsEndpointOf(options.metricsUrl, server.endpoint);
  const prober = { server, request, metricsEndpoint, signal };
  const { engine, version } = await askEngine(server.endpoint, server.dialect, signal);
  const untried = unknown('not tried, since no API works');
  const { usage, cached_tokens, metrics } = server.fault
    ? { usage: untried, cached_tokens: untried, metrics: untried }
    : await tryCounts(prober);
  const features: Diagnosis['features'] = {
    chat: resultOf(chat),
    completions: resultOf(completions),
    usage,
    cached_tokens,
    forced_length: server.fault ? untried : await tryForcedLength(prober),
    logprobs: server.fault ? untried : await tryLogprobs(prober),
    tools: server.fault ? untried : await tryTools(prober),
    metrics,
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

function resultOf(reached: Reached): FeatureResult {
  if (reached instanceof Error) return missing(reached.message);
  return reached.fault
    ? missing(`its stream failed: ${reached.fault.message}`)
    : present('streamed a reply');
}
