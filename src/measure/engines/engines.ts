/** The table of engines, and what is looked up across all of them. */

import { mapValues } from 'es-toolkit';
import {
  DIALECT_NAMES,
  type DialectName,
  type SpeculatingEngine,
} from '../../core/schema/settings.ts';
import { atom } from './atom.ts';
import type { Dialect, EngineDefinition, ServerMetric, Stopping } from './engine.ts';
import { generic } from './generic.ts';
import { litellm } from './litellm.ts';
import { llamaCpp } from './llama-cpp.ts';
import { mlxLm } from './mlx-lm.ts';
import { ollama } from './ollama.ts';
import { openai } from './openai.ts';
import { sglang } from './sglang.ts';
import { sim } from './sim.ts';
import { tensorrtLlm } from './tensorrt-llm.ts';
import { tilert } from './tilert.ts';
import { tokenspeed } from './tokenspeed.ts';
import { vllm } from './vllm.ts';

type Having<Field extends keyof EngineDefinition> = EngineDefinition &
  Required<Pick<EngineDefinition, Field>>;

/**
 * Each name in `core/schema/settings.ts` needs a row with the matching field. Those lists decide
 * the order of detection. The order here decides which metric name is used if a server has several.
 */
export const ENGINES: Record<DialectName, Having<'dialect'>> &
  Record<SpeculatingEngine, Having<'speculation' | 'command'>> & { litellm: EngineDefinition } = {
  vllm,
  sglang,
  'tensorrt-llm': tensorrtLlm,
  'llama.cpp': llamaCpp,
  'mlx-lm': mlxLm,
  ollama,
  openai,
  sim,
  generic,
  litellm,
  atom,
  tilert,
  tokenspeed,
};

export const DIALECTS: Record<DialectName, Dialect> = mapValues(ENGINES, ({ dialect }) => ({
  ...generic.dialect,
  ...dialect,
}));

export function detectDialect(
  owners: string[],
  serverHeader: string,
  hostname: string,
): DialectName {
  const find = (matches: (signs: Dialect['signs']) => unknown): DialectName | undefined =>
    DIALECT_NAMES.find((name) => matches(DIALECTS[name].signs));

  // The Server header is the weakest sign: every server on Python's http.server shares mlx-lm's.
  return (
    find((signs) => signs.hostname?.test(hostname)) ??
    find((signs) => signs.owners?.some((owner) => owners.includes(owner))) ??
    find((signs) => owners.length === 0 && signs.serverHeader?.test(serverHeader)) ??
    'generic'
  );
}

/** Returns every engine's names for a metric, since a router may stand in front of any engine. */
export function seriesNamesOf(metric: ServerMetric): string[] {
  return Object.values(ENGINES).flatMap(({ metrics }) => metrics?.[metric] ?? []);
}

/** Returns every engine's labels whose series repeat a total. */
export function repeatingLabelsOf(kind: 'all' | 'gauges'): string[] {
  return Object.values(ENGINES).flatMap(({ repeatingLabels }) => repeatingLabels?.[kind] ?? []);
}

/** Says how to stop the engine that a command line starts, or else the one that has this dialect. */
export function stoppingOf(commandLine: string, dialect?: DialectName): Stopping | undefined {
  // A folder's name says nothing of the engine, as in /opt/sglang-env/bin/vllm.
  const words = commandLine.replace(/\S*\//g, '');
  const named = Object.values(ENGINES).find(
    ({ command, stopping }) => stopping && command?.test(words),
  );
  return (named ?? (dialect && ENGINES[dialect]))?.stopping;
}

const PLACEHOLDER_MODELS = new Set(
  Object.values(DIALECTS).flatMap(({ defaultModel }) =>
    typeof defaultModel === 'object' ? defaultModel.name : [],
  ),
);

/** A placeholder stands for whichever model is loaded, so it does not identify one. */
export function isPlaceholderModel(model: string): boolean {
  return PLACEHOLDER_MODELS.has(model);
}
