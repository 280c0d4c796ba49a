import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { ROOT } from './support/product.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const EXAMPLES = globSync('examples/*/workflow.yml', { cwd: ROOT });
const WORKFLOWS = [...EXAMPLES, '.github/workflows/check.yml'];
const PUBLISHING = ['changelog-sweeps', 'pull-request'].map(
  (name) => `examples/${name}/workflow.yml`,
);

test.each(EXAMPLES)('in %s, no job that checks out code has a token that can write', (path) => {
  const { plan, measure, merge } = parse(read(path)).jobs;
  for (const { permissions } of [measure, plan ?? [], merge ?? []].flat())
    expect(new Set(Object.values(permissions))).toEqual(new Set(['read']));
});

test.each(PUBLISHING)("%s queues its merges, and measures within its token's 24 hours", (path) => {
  const { concurrency, jobs } = parse(read(path));
  expect(concurrency.queue).toBe('max');
  // GitHub's default of six hours is too short for a sweep.
  expect(jobs.measure['timeout-minutes']).toBeGreaterThan(360);
  expect(jobs.measure['timeout-minutes']).toBeLessThan(24 * 60);
});

test('no action is of a version that was made for Node 20', () => {
  const firstOnNode24 = {
    checkout: 5,
    'setup-node': 5,
    'upload-artifact': 6,
    'download-artifact': 7,
    'upload-pages-artifact': 5,
    'deploy-pages': 5,
  };
  const used = [...WORKFLOWS, 'action.yml'].flatMap((path) => [
    ...read(path).matchAll(/uses: actions\/(.+)@v(\d+)/g),
  ]);
  expect(used.length).toBeGreaterThan(0);
  for (const [, name, major] of used)
    expect(Number(major)).toBeGreaterThanOrEqual(firstOnNode24[name]);
});
