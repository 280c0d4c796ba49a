import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../../test/support/product.ts';
import { readLog } from './logs.ts';

const workload = { scenario: 'D(20,4)' };

test.each([
  [{ workload }, 'a request'],
  [{ workload, verify: { share: 0.05 } }, 'a request'],
  [{ workload, verify: { share: 0.05, reference: 'file' } }, undefined],
  [{ workload: { dataset: 'file' } }, undefined],
  [undefined, undefined],
])('the log of a cell with the settings %j shows %j', async (settings, text) => {
  const folder = { id: 'run', path: scratch() };
  writeFileSync(join(folder.path, 's.log'), 'a request');
  expect((await readLog({ cells: [{ settings }] }, folder, 's.log', 'whole')).text).toBe(text);
});
