/** A server that is ready to be measured with one kind of request. */
import { randomUUID } from 'node:crypto';
import { Memo } from '../base/collections.ts';
import { excerpt } from '../base/format.ts';
import { seededRandom } from '../base/random.ts';
import type { Wire } from '../load/protocol.ts';
import type { Engine } from '../schema/run.ts';
import { type PowerSource, readPower } from '../server/power.ts';
import type { Tokenizer } from '../tokenizer/tokenizer.ts';
import { DIALECTS } from '../wire/dialects.ts';
import type { Endpoint } from '../wire/endpoint.ts';
import type { Outcome } from '../wire/exchange.ts';
import { probe } from '../wire/probe.ts';
import {
  type Calibration,
  calibrateByServer,
  calibrateByTokenizer,
  probeText,
} from '../workload/calibrate.ts';
import { askWordTokens, type Filler, naturalFiller, randomFiller } from '../workload/filler.ts';
import type { Workload } from '../workload/outline.ts';
import type { Controls } from './progress.ts';
import { type Approach, reach } from './reach.ts';

export interface Watching {
  metricsEndpoint?: Endpoint;
  power?: PowerSource;
}

export interface Target extends Watching {
  wire: Wire;
  engine: Engine;
  calibration: Calibration;
  tokenizer?: Tokenizer;
  fillerFor(workload: Workload): Promise<Filler>;
  /** Sends a probe, and counts it in `engine`. Resolves to nothing if the server is faulty. */
  ask(text: string): Promise<Outcome | undefined>;
}

/** A server that fails now and then still gets calibrated. */
const PROBE_TRIES = 2;

interface Preparation extends Omit<Approach, 'probeText'>, Watching {
  /** No more than the load itself will send. */
  probesAtOnce?: number;
}

export async function prepareTarget(
  approach: Preparation,
  tokenizer: Tokenizer | undefined,
  controls: Controls,
): Promise<Target> {
  const { endpoint, request } = approach;
  if (approach.power) await readPower(approach.power);
  const random = seededRandom(randomUUID());
  const reached = await reach({ ...approach, probeText: () => probeText([], random) }, controls);
  const { shape, dialect } = reached;

  const engine: Engine = {
    url: endpoint.url,
    dialect,
    model: excerpt(reached.model, 500),
    simulated: reached.isSimulated,
    context_tokens: reached.contextTokens,
    ignore_eos: shape.fields.ignore_eos === true,
    prompt_lengths: 'assumed',
    template_tokens: 0,
    probes: reached.probes,
    proxy: endpoint.proxy?.url,
    headers: Object.keys(endpoint.headers),
  };

  let isAnswering = reached.isHealthy;
  const ask = async (text: string): Promise<Outcome | undefined> => {
    let outcome: Outcome | undefined;
    for (let tries = 0; isAnswering && tries < PROBE_TRIES && outcome?.status !== 'ok'; tries++) {
      engine.probes++;
      outcome = await probe(endpoint, shape, text, request.timeouts, controls.signal);
      if (outcome.failure?.cause.endsWith('timeout')) isAnswering = false;
    }
    return outcome;
  };
  const count = async (text: string) => (await ask(text))?.reply.usage?.input;

  controls.onProgress({ kind: 'status', message: 'Calibrating prompt lengths' });
  const calibration = tokenizer
    ? await calibrateByTokenizer(tokenizer, request.api, count, random)
    : await calibrateByServer(count, random, approach.probesAtOnce);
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
    fillers.get(settings.filler ?? '', async () =>
      corpus
        ? naturalFiller(
            corpus,
            calibration,
            tokenizer ?? (await askWordTokens(corpus, calibration, count)),
          )
        : randomFiller(calibration),
    );
  const { metricsEndpoint, power } = approach;
  return { wire, engine, calibration, tokenizer, metricsEndpoint, power, fillerFor, ask };
}
