import { type Random, seededRandom } from '../../core/base/random.ts';
import type { Length, Scenario } from '../../core/options/scenario.ts';
import { drawNormal } from '../../core/stats/draws.ts';

export interface Lengths {
  inputTokens: number;
  outputTokens: number;
}

/** Returns a function that draws the lengths of the next request. They depend on the seed alone. */
export function lengthsOf(scenario: Scenario, seed: number): () => Lengths {
  const inputs = seededRandom(seed, 'input lengths');
  const outputs = seededRandom(seed, 'output lengths');
  return () => ({
    inputTokens: draw(scenario.input, inputs),
    outputTokens: scenario.output ? draw(scenario.output, outputs) : 0,
  });
}

function draw(length: Length, random: Random): number {
  switch (length.kind) {
    case 'fixed':
      return length.tokens;
    case 'normal':
      return Math.max(1, Math.round(length.mean + length.deviation * drawNormal(random)));
    case 'uniform':
      return length.min + Math.floor(random() * (length.below - length.min));
  }
}

export function meanLength(length: Length | undefined): number {
  switch (length?.kind) {
    case undefined:
      return 0;
    case 'fixed':
      return length.tokens;
    case 'normal':
      return length.mean;
    case 'uniform':
      return (length.min + length.below - 1) / 2;
  }
}
