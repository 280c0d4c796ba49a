/** A server that is ready to be measured with one kind of request. */
import { randomUUID } from 'node:crypto';
import { UsageError } from '../base/errors.ts';
import { excerpt, formatCount } from '../base/format.ts';
import { seededRandom } from '../base/random.ts';
import type { Wire } from '../load/protocol.ts';
import { dueTimesMs } from '../load/schedule.ts';
import type { Engine } from '../schema/run.ts';
import { parseScenario } from '../schema/scenario.ts';
import type { CellSettings } from '../schema/settings.ts';
import type { Tokenizer } from '../tokenizer/tokenizer.ts';
import { DIALECTS } from '../wire/dialects.ts';
import type { Outcome } from '../wire/exchange.ts';
import { probe } from '../wire/probe.ts';
import {
  type Calibration,
  calibrateByServer,
  calibrateByTokenizer,
  probeText,
} from '../workload/calibrate.ts';
import { lengthsOf } from '../workload/lengths.ts';
import { writePrompt } from '../workload/synthetic.ts';
import type { Controls } from './progress.ts';
import { type Approach, reach } from './reach.ts';

export interface Target {
  wire: Wire;
  engine: Engine;
  calibration: Calibration;
  tokenizer?: Tokenizer;
  /** Sends a probe, and counts it in `engine`. Resolves to nothing if the server is faulty. */
  ask(text: string): Promise<Outcome | undefined>;
}

/** A server that fails now and then still gets calibrated. */
const PROBE_TRIES = 2;

export async function prepareTarget(
  approach: Omit<Approach, 'probeText'>,
  tokenizer: Tokenizer | undefined,
  controls: Controls,
): Promise<Target> {
  const { endpoint, request } = approach;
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
      isAnswering = !outcome.failure?.cause.endsWith('timeout');
    }
    return outcome;
  };
  const count = async (text: string) => (await ask(text))?.reply.usage?.input;

  controls.onProgress({ kind: 'status', message: 'Calibrating prompt lengths' });
  const calibration = tokenizer
    ? await calibrateByTokenizer(tokenizer, request.api, count, random)
    : await calibrateByServer(count, random);
  engine.prompt_lengths = calibration.method;
  engine.template_tokens = Math.max(0, calibration.baseTokens - 1);

  const wire: Wire = {
    endpoint,
    shape,
    timeouts: request.timeouts,
    reusesConnections: DIALECTS[dialect].reusesConnections,
    wantsText: tokenizer !== undefined,
  };
  return { wire, engine, calibration, tokenizer, ask };
}

/** Of a load with no known count, this many requests are checked. */
const MAX_REQUESTS_CHECKED = 20_000;

/** Calibration has already sent prompts this long. */
const KNOWN_TO_FIT_TOKENS = 128;

/** Refuses lengths that the server cannot take, before any of these cells is measured. */
export async function checkLengths(target: Target, cells: CellSettings[]): Promise<void> {
  const { calibration, engine } = target;
  let longestInput = 0;
  let longestRequest = 0;
  for (const { scenario, seed, load } of cells) {
    const nextLengths = lengthsOf(parseScenario(scenario), seed);
    const requests = Math.min(load.requests ?? MAX_REQUESTS_CHECKED, MAX_REQUESTS_CHECKED);
    for (const _ of dueTimesMs({ ...load, requests }, seed)) {
      const { inputTokens, outputTokens } = nextLengths();
      longestInput = Math.max(longestInput, inputTokens);
      longestRequest = Math.max(longestRequest, inputTokens + outputTokens);
    }
  }

  const scenario = cells[0]?.scenario;
  if (longestInput < calibration.baseTokens) {
    throw new UsageError(
      `${scenario} cannot be met: with its template, the shortest prompt is ${calibration.baseTokens} ` +
        'tokens. Ask for longer prompts, or use the completions API.',
    );
  }

  const advice = 'Shorten the scenario, or start the server with a longer context.';
  if (engine.context_tokens !== undefined) {
    if (longestRequest <= engine.context_tokens) return;
    throw new UsageError(
      `${scenario} needs up to ${formatCount(longestRequest)} tokens for a request, and the ` +
        `server's context holds ${formatCount(engine.context_tokens)}. ${advice}`,
    );
  }
  if (longestInput <= KNOWN_TO_FIT_TOKENS) return;

  const { text } = writePrompt(longestInput, calibration, seededRandom(randomUUID()));
  const failure = (await target.ask(text))?.failure;
  if (failure && [400, 413, 422].includes(failure.http_status ?? 0)) {
    const tokens = formatCount(longestInput);
    throw new UsageError(
      `the server refused a prompt of ${tokens} tokens (${failure.message}). ${advice}`,
    );
  }
}
