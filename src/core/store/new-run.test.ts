import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { gitIn } from '../../../test/support/git.ts';
import { scratch } from '../../../test/support/product.ts';
import { newRun } from './new-run.ts';

test('a new store ignores itself in git, and a folder that was there is left to its owner', () => {
  const cwd = scratch();
  const { git } = gitIn(cwd);
  mkdirSync(join(cwd, 'kept'));
  for (const store of ['results', 'kept'])
    newRun(join(cwd, store), { started_at: '2026-01-01T00:00:00.000Z' });
  expect(git('status', '--porcelain')).toBe('?? kept/');
});
