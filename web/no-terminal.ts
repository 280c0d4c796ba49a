/** Stands for `node:util` in the bundle: a page has no terminal that a text could drive. */
export function stripVTControlCharacters(text: string): string {
  return text;
}
