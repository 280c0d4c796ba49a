/** The shapes of points, which a chart and its legend share. Each path fits a box from -6 to 6. */

import type { DotOptions } from '@observablehq/plot';

export const CIRCLE = 'M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0';
export const SQUARE = 'M-4-4h8v8h-8z';
export const DIAMOND = 'M0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z';
export const CROSS = 'M-5-4l1-1l4 4l4-4l1 1l-4 4l4 4l-1 1l-4-4l-4 4l-1-1l4-4z';

/** The numbers of these shapes and of the colours share no factor, so that every combination is used. */
export const SHAPES = [
  CIRCLE,
  SQUARE,
  'M0-5.5l5.5 9.5h-11z',
  DIAMOND,
  'M0 5.5l5.5-9.5h-11z',
  'M5.5 0l-9.5 5.5v-11z',
  'M-5.5 0l9.5 5.5v-11z',
];

/** Gives the options that make a dot take this shape. */
export function drawnAs(shape: string): DotOptions {
  return {
    // Any symbol but a circle is drawn as a path, which can then be replaced.
    symbol: 'square',
    render(index, scales, values, dimensions, context, next) {
      const group = next?.(index, scales, values, dimensions, context) ?? null;
      for (const path of group?.querySelectorAll('path') ?? []) path.setAttribute('d', shape);
      return group;
    },
  };
}
