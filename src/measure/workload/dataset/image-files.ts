/** Finds the image files that a dataset's rows name. A URL is left to the server, and never fetched. */

import { hash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { unescape as unescapeUrl } from 'node:querystring';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { UsageError } from '../../../core/base/errors.ts';
import { unreadable } from '../../../core/base/text-file.ts';
import { excerpt } from '../../../core/format/text.ts';
import { MAX_IMAGES } from '../../../core/options/content.ts';
import { countImages, imageUrlOf, type Message } from '../../../core/schema/conversation.ts';

const MAX_IMAGE_MIB = 20;

/** Only a file that starts like an image is sent, so that a dataset cannot send any other. */
const SIGNATURES: [type: string, start: RegExp][] = [
  ['png', /^89504e47/],
  ['jpeg', /^ffd8ff/],
  ['gif', /^47494638/],
  ['webp', /^52494646.{8}57454250/],
];

function readImage(path: string): { type: string; bytes: Buffer } {
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw new Error('it is not a file');
    if (stats.size > MAX_IMAGE_MIB * 2 ** 20) throw new Error(`it is over ${MAX_IMAGE_MIB} MiB`);
    const bytes = readFileSync(path);
    const [type] = SIGNATURES.find(([, start]) => start.test(bytes.toString('hex', 0, 12))) ?? [];
    if (!type) throw new Error('it is no PNG, JPEG, GIF or WebP image');
    return { type, bytes };
  } catch (error) {
    throw unreadable(excerpt(path, 200), error);
  }
}

function pathIn(url: string): string {
  return unescapeUrl(url.replace(/^file:(\/\/)?/i, ''));
}

function withUrls(message: Message, change: (url: string) => string): Message {
  if (!Array.isArray(message.content)) return message;
  const content = message.content.map((part) => {
    const url = imageUrlOf(part);
    const changed = url === undefined ? url : change(url);
    if (changed === url) return part;
    const { image_url: image } = Object(part);
    return {
      type: 'image_url',
      image_url: { ...(typeof image === 'object' && image), url: changed },
    };
  });
  return { ...message, content };
}

/** Checks each file once, and gives it an address that holds wherever the command runs. */
export class ImageFiles {
  readonly #folder: string;
  readonly #hashes = new Map<string, string>();

  /** Paths are relative to `folder`, which holds the dataset. */
  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Covers the content of all files so far. */
  get hash(): string | undefined {
    const all = [...this.#hashes.values()];
    return all.length > 0 ? hash('sha256', all.join()).slice(0, 16) : undefined;
  }

  locate(messages: Message[]): Message[] {
    if (!messages.some(({ content }) => Array.isArray(content))) return messages;
    if (countImages(messages) > MAX_IMAGES)
      throw new UsageError(`it has over ${MAX_IMAGES} images.`);
    return messages.map((message) =>
      withUrls(message, (url) => {
        if (/^(https?|data):/i.test(url)) return url;
        const path = resolve(this.#folder, /^file:/i.test(url) ? pathIn(url) : url);
        if (!this.#hashes.has(path)) this.#hashes.set(path, hash('sha256', readImage(path).bytes));
        return pathToFileURL(path).href;
      }),
    );
  }
}

/** Files are read again when their request is written, so that a dataset's images need not fit into memory. */
export function withImageData(message: Message): Message {
  return withUrls(message, (url) => {
    if (!url.startsWith('file:')) return url;
    const { type, bytes } = readImage(fileURLToPath(url));
    return `data:image/${type};base64,${bytes.toString('base64')}`;
  });
}
