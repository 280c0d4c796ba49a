/** Warms a server once, before its first load. */

import { randomUUID } from 'node:crypto';
import { compact, range, sumBy } from 'es-toolkit';
import { now, sleep } from '../../core/base/clock.ts';
import { seededRandom } from '../../core/base/random.ts';
import type { LoadSettings } from '../../core/schema/settings.ts';
import { backOffMs, isOverloadStatus } from '../load/back-off.ts';
import type { Target } from '../server/target.ts';
import { probe } from '../transport/probe.ts';
import { scrape, totalOf } from '../transport/prometheus.ts';
import { randomFiller } from '../workload/filler.ts';
import type { Workload } from '../workload/outline.ts';
import { writePrompt } from '../workload/writer.ts';
import { isAbandoned } from './leftovers.ts';
import { COUNTER_LAG_MS } from './prometheus-observer.ts';

const MAX_REQUESTS = 64;

/** The prompts share this many tokens, so that the wave takes seconds even on a CPU. */
const INPUT_TOKENS = 2048;
const MAX_PROMPT_TOKENS = 256;
const OUTPUT_TOKENS = 8;
const LIMIT_MS = 30_000;
const COUNTER_POLL_MS = 250;

/** This header lets a server's log tell these requests from measured ones. */
const MARK = 'x-tokendyno-warm-up: 1\r\n';

/**
 * Probes ask for one token, so decoding and batching may still be cold. This sends one wave of short
 * requests, as wide as the load. Their text is random, so they use no row of a dataset and leave
 * nothing in a cache for measured prompts. It resolves to whether any was left unfinished.
 */
export async function warmServer(
  { wire, calibration, leastLimit, metricsEndpoint }: Target,
  { usualInputTokens, usualOutputTokens }: Workload,
  load: LoadSettings,
  signal: AbortSignal,
): Promise<boolean> {
  const width = widthOf(load);
  const inputTokens = Math.max(
    calibration.baseTokens,
    Math.floor(Math.min(usualInputTokens, INPUT_TOKENS / width, MAX_PROMPT_TOKENS)),
  );
  const maxTokens = Math.max(leastLimit, Math.min(Math.round(usualOutputTokens), OUTPUT_TOKENS));
  const shape = { ...wire.shape, head: wire.shape.head + MARK };
  const timeouts = { ...wire.timeouts, request_ms: Math.min(wire.timeouts.request_ms, LIMIT_MS) };
  const random = seededRandom(randomUUID());
  const filler = randomFiller(calibration);

  const countedBefore = await countedBy(metricsEndpoint, signal);
  // A failure is not reported here, since the trial will meet it too.
  const outcomes = await Promise.all(
    range(width).map(() => {
      const text = writePrompt(inputTokens, filler, random);
      return probe(wire.endpoint, shape, { text, maxTokens }, timeouts, signal);
    }),
  );
  if (countedBefore !== undefined) {
    const made = sumBy(outcomes, ({ reply }) => reply.usage?.output ?? 0);
    await awaitCounted(metricsEndpoint, countedBefore + made, signal);
  }
  // A server that took only part of the wave has a rate limit, which the wave has just used up.
  const refusal = outcomes.findLast(({ failure }) => isOverloadStatus(failure?.http_status))?.head;
  if (refusal && outcomes.some(({ status }) => status === 'ok')) {
    await sleep(backOffMs(refusal, 1), signal);
  }
  return outcomes.some(({ status, failure }) => isAbandoned({ status, error: failure }));
}

async function countedBy(
  endpoint: Target['metricsEndpoint'],
  signal: AbortSignal,
): Promise<number | undefined> {
  return totalOf(endpoint && (await scrape(endpoint, signal)), 'outputTokens');
}

/** A counter that lags would add the wave's tokens to the trial's, and so contradict its replies. */
async function awaitCounted(
  endpoint: Target['metricsEndpoint'],
  tokens: number,
  signal: AbortSignal,
): Promise<void> {
  const deadline = now() + COUNTER_LAG_MS;
  while (now() < deadline && !signal.aborted) {
    if (((await countedBy(endpoint, signal)) ?? tokens) >= tokens) return;
    await sleep(COUNTER_POLL_MS, signal);
  }
}

/** The wave never has more requests than its load, since an API may charge for each or ration them. */
function widthOf(load: LoadSettings): number {
  const { concurrency, requests, replay_per_s, rate = replay_per_s, duration_ms = 1000 } = load;
  // A wave as wide as a spike would be a spike of its own.
  if (load.stages) return Math.ceil(Math.min(MAX_REQUESTS, load.stages[0]?.from || 1));
  const arrivals = rate && (rate * Math.min(duration_ms, 1000)) / 1000;
  return Math.ceil(Math.min(MAX_REQUESTS, ...compact([concurrency, requests, arrivals])));
}
