/** Reads `--random-mm-bucket-config`, a Python dict like `{(256, 256, 1): 0.5, (720, 1280, 1): 0.5}`. */

import { UsageError } from '../../core/base/errors.ts';
import { parseNumber } from '../../core/base/units.ts';
import { CONTENT } from '../../core/options/content.ts';

export interface Bucket {
  /** The width comes first here, and the height in vLLM's key. */
  size: string;
  weight: number;
}

/** A key may be in quotes, as JSON needs. */
const ENTRY = /["']?\((\d+),(\d+),(\d+)\)["']?:([^,]+)(?:,|$)/gy;

export function parseBuckets(written: string): Bucket[] {
  const [, inner = ''] = /^\{(.*)\}$/.exec(written.replace(/\s/g, '')) ?? [];
  const entries = [...inner.matchAll(ENTRY)];
  if (!inner || entries.map(([whole]) => whole).join('') !== inner)
    throw new UsageError("write heights, widths and frames, like '{(256, 256, 1): 1}'.");

  const weights = new Map<string, number>();
  for (const [, height, width, frames, share = ''] of entries) {
    const [size, weight] = [`${width}x${height}`, parseNumber(share, 0, 1_000_000)];
    if (weight === 0) continue;
    if (frames !== '1')
      throw new UsageError(`(${height}, ${width}, ${frames}) is not supported: video is not sent.`);
    const [problem] = CONTENT.imageSize.parse.safeParse(size).error?.issues ?? [];
    if (problem) throw new UsageError(problem.message);
    weights.set(size, weight);
  }
  if (weights.size === 0) throw new UsageError('give some bucket a probability above 0.');
  return [...weights].map(([size, weight]) => ({ size, weight }));
}
