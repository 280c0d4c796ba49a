/** What each missing feature costs, and how to get it back. */

import { compact } from 'es-toolkit';
import type { Feature, FeatureResult } from '../../core/schema/diagnosis.ts';
import type { EngineDefinition, Switchable } from '../../measure/engines/engine.ts';

interface Loss {
  lost: string;
  /** The engine's flag for this brings the feature back. */
  flag?: Switchable;
  /** What to do where the engine has no such flag. */
  otherwise?: string;
}

const LOSSES: Record<Feature, Loss> = {
  chat: {
    lost: 'The default API cannot be measured, nor can tools.',
    flag: 'chatTemplate',
    otherwise: 'Measure with --api completions.',
  },
  completions: {
    lost: '--api completions cannot be measured, and parity can be checked only through chat.',
  },
  usage: {
    lost: 'Token counts are estimated from events, and so are token rates, TPOT and prompt lengths.',
    otherwise: "Give the model's --tokenizer.",
  },
  cached_tokens: {
    lost: "cache_hit_percent and its warm and cold forms are absent. Without the server's metrics, cache-hits cannot be checked either.",
    flag: 'cachedTokens',
  },
  forced_length: {
    lost: 'Replies may end early, so two servers may do different work.',
    otherwise: 'Use prompts whose answers are longer than their limit, and --no-ignore-eos.',
  },
  logprobs: { lost: 'Parity can be checked only through chat, and there is no distance.' },
  tools: { lost: 'Workloads with tools cannot be measured.', flag: 'toolChoice' },
  metrics: {
    lost: "The server_ figures, KV cache use, acceptance length and counter gates are absent, and the server's counters cannot confirm token counts.",
    flag: 'metrics',
    otherwise: "If the engine's metrics are at another address, give it with --metrics-url.",
  },
};

export function withLoss(
  result: FeatureResult,
  feature: Feature,
  engine: EngineDefinition | undefined,
): FeatureResult {
  if (result.status !== 'missing') return result;
  const { lost, flag, otherwise } = LOSSES[feature];
  const switchOn = flag && engine?.flags?.[flag];
  const noFlag = engine ? `No flag of ${engine.title} is known to bring it back.` : undefined;
  const remedy = switchOn ? `Start it with ${switchOn}.` : compact([noFlag, otherwise]).join(' ');
  return { ...result, lost, remedy: result.remedy ?? (remedy || undefined) };
}
