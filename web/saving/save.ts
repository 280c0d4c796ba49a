/** Hands a picture to the browser as a download. */

import type { Picture } from './picture.ts';

export const FORMATS = ['png', 'svg'] as const;
export type Format = (typeof FORMATS)[number];

const PNG_SCALE = 2;
/** Safari draws nothing on a canvas that has more pixels, or a longer side. */
const MAX_CANVAS = { pixels: 4096 ** 2, side: 16_384 };

/** With three bytes for each character, a name still fits the 255 bytes that file systems allow. */
const MAX_NAME = 80;

/** The download reads the data after the click, so the data is kept for this long. */
const KEEP_MS = 60_000;

/** Only letters and digits are kept, so that no name can give a path or another extension. */
function fileNameOf(title: string, format: Format): string {
  const words = title
    .toLowerCase()
    .slice(0, MAX_NAME)
    .match(/[\p{L}\p{M}\p{N}]+/gu);
  return `${words?.join('-') ?? 'chart'}.${format}`;
}

async function pngOf({ svg, width, height }: Picture): Promise<Blob> {
  const image = new Image();
  // The pages' content security policy allows an image only from a `data:` URL.
  image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  await image.decode();
  const scale = Math.min(
    PNG_SCALE,
    MAX_CANVAS.side / height,
    Math.sqrt(MAX_CANVAS.pixels / (width * height)),
  );
  const canvas = new OffscreenCanvas(Math.floor(scale * width), Math.floor(scale * height));
  canvas.getContext('2d')?.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

export async function save(picture: Picture, title: string, format: Format): Promise<void> {
  const blob =
    format === 'png' ? await pngOf(picture) : new Blob([picture.svg], { type: 'image/svg+xml' });
  const link = document.createElement('a');
  link.href = URL.createObjectURL(blob);
  link.download = fileNameOf(title, format);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_MS);
}
