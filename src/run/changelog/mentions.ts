import type { ChangelogEntry } from './entries.ts';

function plain(text: string): string {
  return text.toLowerCase().replace(/[^\p{L}\d]/gu, '');
}

/**
 * Gives a test of whether these entries mention a setting or a file. "KV cache dtype" mentions `--kv-cache-dtype`, but a
 * part of a word or of another name mentions nothing.
 */
export function mentionedIn(entries: ChangelogEntry[]): (name: string) => boolean {
  const words = entries
    .flatMap(({ description }) => description)
    .flatMap((line) => line.split(/[^\p{L}\w-]+/u))
    .map(plain)
    .filter(Boolean);
  const text = words.join('');
  const edges = new Set([0]);
  let length = 0;
  for (const word of words) {
    length += word.length;
    edges.add(length);
  }
  return (name) => {
    const wanted = plain(name.split(/[/ ]/).at(-1) ?? '');
    return [...edges].some((at) => text.startsWith(wanted, at) && edges.has(at + wanted.length));
  };
}
