/** Measures a speculative decoder's acceptance length (tokens per step) on natural prompts. */

import { ServerError } from '../../core/base/errors.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { formatPercent } from '../../core/format/numbers.ts';
import type { AcceptanceResult, CheckIdentity } from '../../core/schema/checks.ts';
import type { Watch } from '../../core/schema/events.ts';
import type { PlannedAcceptance } from '../../core/schema/run-plan.ts';
import { DIALECTS, ENGINES } from '../../measure/engines/engines.ts';
import type { Endpoint } from '../../measure/transport/endpoint.ts';
import { ask } from '../../measure/transport/http.ts';
import {
  acceptanceLengthOf,
  scrape,
  withMetricsRoute,
} from '../../measure/transport/prometheus.ts';
import { RequestError, type Subject } from './client.ts';
import { readPrompts } from './prompts.ts';

const REQUEST_TIMEOUT_MS = 3_600_000;

export async function checkAcceptance(
  { golden, settings }: PlannedAcceptance,
  subject: Subject,
  metrics: Endpoint,
  watch: Watch,
): Promise<Omit<AcceptanceResult, keyof CheckIdentity>> {
  const { tolerance } = settings;
  const measured = await measureAcceptance(
    subject,
    withMetricsRoute(metrics, subject.dialect),
    settings,
    watch,
  );
  const change = measured / golden - 1;
  return {
    outcome: Math.abs(change) <= tolerance ? 'passed' : 'failed',
    message: `The acceptance length is ${measured.toFixed(2)}, ${formatPercent(Math.abs(change))} ${change < 0 ? 'below' : 'above'} the golden ${golden}; ${formatPercent(tolerance)} is allowed.`,
    golden,
    measured: Number(measured.toFixed(4)),
  };
}

async function measureAcceptance(
  { endpoint, dialect, model, body }: Subject,
  metrics: Endpoint,
  settings: PlannedAcceptance['settings'],
  { signal, onWaiting }: Watch,
): Promise<number> {
  const prompts = await readPrompts(settings.prompts);
  const { title, flags } = ENGINES[dialect];
  const remedy = flags?.metrics ? `start ${title} with ${flags.metrics}` : 'give its metrics-url';
  const scrapes = [await scrape(metrics, signal)];
  if (!scrapes[0]) {
    throw new ServerError(
      `The server has no Prometheus metrics, so its acceptance length cannot be read. To get them, ${remedy}.`,
    );
  }

  await inParallel(prompts, settings.concurrency, async (content) => {
    onWaiting({ done: scrapes.length - 1, total: prompts.length });
    const request = {
      model,
      messages: [{ role: 'user', content }],
      temperature: settings.temperature,
      [DIALECTS[dialect].chatLimitField]: settings.maxTokens,
      ...body,
      ...settings.body,
    };
    const { failure } = await ask(
      endpoint,
      { route: '/chat/completions', body: request, timeoutMs: REQUEST_TIMEOUT_MS },
      signal,
    );
    if (failure) throw new RequestError(failure);
    scrapes.push(await scrape(metrics, signal));
  });

  const length = acceptanceLengthOf([...scrapes, await scrape(metrics, signal)]);
  if (length !== undefined) return length;
  throw new ServerError(
    `The server's metrics counted no speculative steps. Check that speculative decoding is on, and ${remedy}.`,
  );
}
