import { expect, test } from 'vitest';
import { tokendyno } from '../../test/support/product.ts';
import { COMMON_OPTIONS } from './common-flags.ts';
import { COMMANDS } from './program.ts';

test('every common option is one that its command has', async () => {
  for (const [path, names] of Object.entries(COMMON_OPTIONS)) {
    const { options } = await COMMANDS[path][1]();
    expect([path, names.filter((name) => !options[name])]).toEqual([path, []]);
  }
}, 60_000);

test('--help shows them first', async () => {
  const { stdout } = await tokendyno(['bench', '--help']);
  const [, , first] = stdout.split('\n\n');
  expect(first).toMatch(/^Common options:\n {2}--url.*--scenario.*--concurrency/s);
});
