/**
 * Gives an entry the form that InferenceX's newer tooling prints and launches. Our own names and
 * fingerprints come from the entry as it is written, so they do not depend on this form.
 */

import { omit } from 'es-toolkit';
import { asStored } from '../../core/store/read.ts';
import { type Entry, isMultinode, isNewer, workersOf } from './expand.ts';
import type { NodeCounter } from './nodes.ts';

/** Gives a recipe's path from the project's folder, followed by the variant that the row selects. */
export function recipeOf(
  entry: Entry,
  field: 'srt-recipe' | 'eval-srt-recipe',
): string | undefined {
  const { [field]: recipe, 'srt-recipe-dir': folder } = entry;
  if (!recipe || !folder) return recipe;
  const nodes = isMultinode(entry) ? 'multi_node' : 'single_node';
  return `benchmarks/${nodes}/srt-slurm-recipes/${folder}/${recipe}`;
}

export function asGenerated(entry: Entry, countNodes: NodeCounter): Entry {
  if (!isNewer(entry)) return entry;
  const generated = {
    ...omit(entry, ['worker', 'num-nodes', 'srt-recipe-dir']),
    ...workersOf(entry),
    'srt-recipe': recipeOf(entry, 'srt-recipe'),
    'eval-srt-recipe': recipeOf(entry, 'eval-srt-recipe'),
    power: entry.power || undefined,
    'require-power': entry['require-power'] || undefined,
  };
  const nodes = isMultinode(entry) ? (entry['num-nodes'] ?? countNodes(generated)) : undefined;
  return asStored({ ...generated, 'node-count': nodes });
}
