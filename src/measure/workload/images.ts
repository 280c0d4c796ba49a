/** Makes the images of prompts. Only the main thread does this. */

import { createRequire } from 'node:module';
import type { PNG } from 'pngjs';
import type { Random } from '../../core/base/random.ts';
import type { Message } from '../../core/schema/conversation.ts';
import { partsOf } from '../apis/values.ts';

/** An image takes about as long to make and to hold as a prompt of this many tokens. */
export const HELD_TOKENS_PER_IMAGE = 20_000;

/** An image is a grid of this many random colours on each side, which no resizing makes alike. */
const CELLS = 8;
const RGB = { colorType: 2, inputColorType: 2, inputHasAlpha: false } as const;

/** Gives the data URL of a new PNG. Engines cache images by their bytes or their pixels, so both differ. */
export function drawImage(width: number, height: number, random: Random): string {
  const data = Buffer.allocUnsafe(3 * width * height);
  const edgeAt = (cell: number, side: number): number => Math.round((cell * side) / CELLS);
  for (let row = 0; row < CELLS; row++) {
    const line = Buffer.allocUnsafe(3 * width);
    for (let column = 0; column < CELLS; column++) {
      const colour = Buffer.from([0, 0, 0].map(() => Math.floor(256 * random())));
      line.fill(colour, 3 * edgeAt(column, width), 3 * edgeAt(column + 1, width));
    }
    data.fill(line, edgeAt(row, height) * line.length, edgeAt(row + 1, height) * line.length);
  }
  // The library is loaded here, so that a load without images does not wait for it.
  const encoder: typeof PNG = createRequire(import.meta.url)('pngjs').PNG;
  const png = encoder.sync.write({ width, height, data } as PNG, {
    ...RGB,
    filterType: 0,
    deflateLevel: 1,
    deflateStrategy: 0,
  });
  return `data:image/png;base64,${png.toString('base64')}`;
}

/** The images follow the text, so that a shared prefix stays one. */
export function withImages(message: Message, urls: string[]): Message {
  const images = urls.map((url) => ({ type: 'image_url', image_url: { url } }));
  return { ...message, content: [...partsOf(message), ...images] };
}
