/** Prepares a server for one kind of request: waits for a token, and calibrates prompt lengths. */

import { randomUUID } from 'node:crypto';
import { Memo } from '../../core/base/collections.ts';
import { seededRandom } from '../../core/base/random.ts';
import { excerpt } from '../../core/format/text.ts';
import { type Controls, remarkerOf } from '../../core/schema/events.ts';
import type { RequestForm } from '../../core/schema/request-kind.ts';
import type { Engine } from '../../core/schema/run.ts';
import { DIALECTS } from '../engines/engines.ts';
import type { Wire } from '../load/protocol.ts';
import type { ListedModel } from '../transport/catalogue.ts';
import type { Outcome } from '../transport/exchange.ts';
import { probe } from '../transport/probe.ts';
import { type MetricsEndpoint, withMetricsRoute } from '../transport/prometheus.ts';
import {
  type Calibration,
  calibrateByServer,
  calibrateByTokenizer,
  calibrateLike,
  probeText,
} from '../workload/calibrate.ts';
import { askWordTokens, type Filler, naturalFiller, randomFiller } from '../workload/filler.ts';
import type { Workload } from '../workload/outline.ts';
import type { Tokenizer } from '../workload/tokenizer/tokenizer.ts';
import { type ProbeSettings, waitUntilGenerating } from './generating.ts';
import { type PowerSource, readPower } from './power.ts';
import { probeWithLeastLimit } from './probe-limit.ts';
import { keyOf, type Services } from './services.ts';

export interface Watching {
  metricsEndpoint?: MetricsEndpoint;
  power?: PowerSource;
}

export interface Target extends Watching {
  wire: Wire;
  engine: Engine;
  calibration: Calibration;
  tokenizer?: Tokenizer;
  /** The settings of the cells, as JSON, whose requests the server is known to take. */
  fitting: Set<string>;
  /** The latency of the fastest probe before any load, if one was answered. */
  idleProbeMs?: number;
  /** The lowest limit on output tokens that the server has been seen to take. */
  leastLimit: number;
  /** The usage of a probe told its cached tokens. */
  reportsCached: boolean;
  /** The server lists these. */
  models: ListedModel[];
  /** `prepareServices` adds those that a workload needs. */
  services: Services;
  /** Prepares another API or model of the same server. */
  targetFor(form: RequestForm): Promise<Target>;
  /** Sends a log's requests to this target's model from now on, and says so. */
  replaceModels(): void;
  fillerFor(workload: Workload): Promise<Filler>;
  /**
   * Sends a probe for at most `mostTokens`, and counts it in `engine`. Resolves to nothing if the
   * server is faulty.
   */
  ask(text: string, mostTokens?: number): Promise<Outcome | undefined>;
}

/** A probe is retried, so that a server that fails occasionally can still be calibrated. */
const PROBE_TRIES = 2;

interface Preparation extends Omit<ProbeSettings, 'probeText'>, Watching {
  /** How many probes may be in flight, which should not exceed the concurrency of the load. */
  probesAtOnce?: number;
  /** Another API or model of this server has this calibration. */
  known?: Calibration;
}

export async function prepareTarget(
  settings: Preparation,
  tokenizer: Tokenizer | undefined,
  controls: Controls,
): Promise<Target> {
  const { request } = settings;
  if (settings.power) await readPower(settings.power, settings.endpoint.secrets);
  const random = seededRandom(randomUUID());
  const generating = await waitUntilGenerating(
    { ...settings, probeText: () => probeText([], random) },
    controls,
  );
  const { endpoint, shape, dialect, refusedFields } = generating;

  const engine: Engine = {
    url: endpoint.url,
    dialect,
    model: excerpt(generating.model, 500),
    simulated: generating.isSimulated,
    context_tokens: generating.contextTokens,
    ignore_eos: shape.forcedBy !== undefined,
    refused_fields: refusedFields.length > 0 ? refusedFields : undefined,
    probe_tokens: generating.probeTokens > 1 ? generating.probeTokens : undefined,
    prompt_lengths: 'assumed',
    template_tokens: 0,
    probes: generating.probes,
    proxy: endpoint.proxy?.url,
    headers: Object.keys(endpoint.headers),
  };

  let isAnswering = !generating.fault;
  let { probeTokens } = generating;
  let reportsCached = false;
  const probesMs: number[] = [];
  const ask = async (text: string, mostTokens?: number): Promise<Outcome | undefined> => {
    let outcome: Outcome | undefined;
    for (let tries = 0; isAnswering && tries < PROBE_TRIES && outcome?.status !== 'ok'; tries++) {
      const probed = await probeWithLeastLimit(
        (maxTokens) =>
          probe(endpoint, shape, { text, maxTokens }, request.timeouts, controls.signal),
        probeTokens,
        // A server that took one token has no least limit, so its refusal is about the prompt.
        probeTokens === 1 ? 1 : mostTokens,
      );
      engine.probes += probed.probes;
      outcome = probed.outcome;
      reportsCached ||= outcome.reply.usage?.cached !== undefined;
      if (outcome.status === 'ok') probeTokens = Math.max(probeTokens, probed.maxTokens);
      if (outcome.failure?.cause.endsWith('timeout')) isAnswering = false;
      if (outcome.status === 'ok') probesMs.push(outcome.endedAt - outcome.writtenAt);
    }
    return outcome;
  };
  let asked = 0;
  const count = async (text: string): Promise<number | undefined> => {
    controls.emit({ kind: 'activity', activity: 'calibrating', detail: `probe ${++asked}` });
    return (await ask(text))?.reply.usage?.input;
  };

  controls.emit({ kind: 'activity', activity: 'calibrating' });
  const calibration =
    (settings.known && (await calibrateLike(settings.known, count, random))) ??
    (tokenizer
      ? await calibrateByTokenizer(tokenizer, request.api, count, random)
      : await calibrateByServer(count, random, settings.probesAtOnce));
  engine.prompt_lengths = calibration.method;
  engine.template_tokens = Math.max(0, calibration.baseTokens - 1);

  const wire: Wire = {
    endpoint,
    shape,
    timeouts: request.timeouts,
    reusesConnections: DIALECTS[dialect].reusesConnections,
    wantsText: tokenizer !== undefined,
  };
  const fillers = new Memo<Promise<Filler>>();
  const fillerFor = ({ corpus, settings }: Workload): Promise<Filler> =>
    fillers.get(settings.filler ?? '', async () => {
      if (!corpus) return randomFiller(calibration);
      const measure = tokenizer ?? (await askWordTokens(corpus, calibration, count, random));
      return naturalFiller(corpus, calibration, measure);
    });
  const { metricsEndpoint, power } = settings;
  const others = new Memo<Promise<Target>>();
  const prepareOther = async ({
    api,
    isStreamed,
    model = generating.model,
  }: RequestForm): Promise<Target> => {
    const isOwnModel = model === generating.model;
    if (api === request.api && isOwnModel) return target;
    const other = {
      ...settings,
      endpoint,
      dialect,
      model,
      isLaunched: isOwnModel && settings.isLaunched,
      startupMs: undefined,
      power: undefined,
      known: calibration,
      request: { ...request, api, stream: isStreamed, probed_model: undefined },
    };
    // The user's tokenizer is that of the cell's own model.
    const prepared = await prepareTarget(other, isOwnModel ? tokenizer : undefined, controls);
    engine.probes += prepared.engine.probes;
    engine.ignore_eos ||= prepared.engine.ignore_eos;
    return prepared;
  };
  const target: Target = {
    models: generating.models,
    services: { dialect, byKey: {} },
    targetFor: (form) => others.get(keyOf(form), () => prepareOther(form)),
    replaceModels() {
      if (engine.replaced_models) return;
      engine.replaced_models = target.services.replacesModels = true;
      remarkerOf(controls)(
        `Changed: the server has none of the log's models, so every row goes to "${engine.model}".`,
      );
    },
    leastLimit: probeTokens,
    wire,
    engine,
    calibration,
    tokenizer,
    reportsCached,
    metricsEndpoint: metricsEndpoint && withMetricsRoute(metricsEndpoint, dialect),
    power,
    fitting: new Set(),
    idleProbeMs: probesMs.length > 0 ? Math.min(...probesMs) : undefined,
    fillerFor,
    ask,
  };
  return target;
}
