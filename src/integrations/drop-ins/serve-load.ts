/** Measures with `bench` the load that `vllm bench serve` would send. */

import { countBy } from 'es-toolkit';
import { resolveRequest } from '../../core/options/resolve-request.ts';
import { API_TRAITS } from '../../core/schema/apis.ts';
import type { Controls } from '../../core/schema/events.ts';
import { prepareTarget } from '../../measure/server/target.ts';
import { resolveEndpoint } from '../../measure/transport/endpoint.ts';
import { type BenchOptions, keyVariableIn, type Measured, measure } from './measure.ts';
import { checkFlags, isGenerated, remarksOn } from './serve-checks.ts';
import { rowLimitsOf, tokenizerOf, withFilePrompts } from './serve-files.ts';
import { apiOf, datasetOf, generates, type ServeFlags } from './serve-flags.ts';
import { generatedPrompts, type Prompts } from './serve-generated.ts';
import { paceOf } from './serve-pace.ts';
import { bodyOf, isTemplatedByClient, urlOf } from './serve-request.ts';
import { SPECULATION_COUNTERS } from './serve-speculation.ts';

/**
 * This is vLLM's own timeout. Without a limit on concurrency, a request can wait that long in the
 * server's queue.
 */
const TIMEOUT = '6h';

/** vLLM ignores the end of a reply for these datasets without being told to. */
const FORCED_DATASETS = ['random', 'random-mm', 'timed_trace'];

export async function measureServing(flags: ServeFlags, controls: Controls): Promise<Measured> {
  checkFlags(flags);
  for (const message of remarksOn(flags)) controls.emit({ kind: 'remark', message });
  const { variant, readyCheckTimeoutSec, loraModules } = flags;
  const server = { url: urlOf(flags), headers: flags.header };
  const model = flags.servedModelName ?? flags.model;

  // vLLM's lengths leave out a template that the server adds, and ours count it.
  const templateTokens = async (): Promise<number> => {
    const api = apiOf(flags);
    if (!API_TRAITS[api].isTemplated || flags.useChatTemplate) return 0;
    const startupMs = 1000 * (readyCheckTimeoutSec ?? 0) || undefined;
    const endpoint = resolveEndpoint(
      { ...server, apiKeyEnv: keyVariableIn(controls.env) },
      controls.env,
    );
    const request = resolveRequest({ api, body: flags.extraBody });
    return (await prepareTarget({ endpoint, model, request, startupMs }, undefined, controls))
      .engine.template_tokens;
  };

  const generating: BenchOptions = {
    firstTokenTimeout: TIMEOUT,
    ignoreEos:
      flags.ignoreEos ?? (variant === 'vllm' && FORCED_DATASETS.includes(datasetOf(flags))),
    temperature: flags.temperature,
  };
  const send = (prompts: Prompts): Promise<Measured> => {
    const options: BenchOptions = {
      ...server,
      ...prompts,
      ...paceOf(flags, prompts.requests),
      ...(generates(flags) && generating),
      model,
      models: loraModules && countBy(loraModules, (name) => name),
      tokenizer: tokenizerOf(flags),
      seed: flags.seed,
      out: flags.out,
      api: isTemplatedByClient(flags) ? 'chat' : apiOf(flags),
      warmup: flags.numWarmups,
      timeout: TIMEOUT,
      drain: flags.rampUpStrategy && TIMEOUT,
      startupTimeout: readyCheckTimeoutSec ? `${readyCheckTimeoutSec}s` : undefined,
      body: bodyOf(flags),
    };
    return measure(options, controls, {
      rowLimits: rowLimitsOf(flags),
      counters: variant === 'vllm' && generates(flags) ? SPECULATION_COUNTERS : undefined,
    });
  };
  if (!isGenerated(flags)) return withFilePrompts(flags, controls, send);
  // A mistake in the lengths or images is reported before any wait for the server.
  generatedPrompts(flags, 0);
  return send(generatedPrompts(flags, await templateTokens()));
}
