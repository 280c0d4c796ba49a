import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { glossaryPage } from '../scripts/glossary-page.ts';
import { optionsPage } from '../scripts/options-page.ts';
import { suiteJsonSchema } from '../scripts/suite-schema.ts';

test.each([
  ['suite.schema.json', suiteJsonSchema],
  ['docs/options.md', optionsPage],
  ['docs/glossary.md', glossaryPage],
])('%s is current; `npm run generate` rewrites it', async (name, derive) => {
  expect(readFileSync(join(import.meta.dirname, '..', name), 'utf8')).toBe(await derive());
});
