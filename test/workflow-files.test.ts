import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { ROOT } from './support/product.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const EXAMPLES = ['nightly', 'publish', 'pull-request'].map(
  (name) => `examples/github/${name}.yml`,
);
const WORKFLOWS = [...EXAMPLES, '.github/workflows/check.yml'];

test.each(WORKFLOWS)("each job of %s ends within its token's 24 hours", (path) => {
  for (const [name, job] of Object.entries(parse(read(path)).jobs)) {
    expect(job['timeout-minutes']).toBeLessThanOrEqual(24 * 60);
    // GitHub's default of six hours is too short for a sweep.
    if (['measure', 'publish'].includes(name)) expect(job['timeout-minutes']).toBeGreaterThan(360);
  }
});

test('runs that write to the store wait in a queue, and none is cancelled', () => {
  expect(EXAMPLES.slice(0, 2).map((path) => parse(read(path)).concurrency)).toEqual(
    Array(2).fill({ group: 'tokendyno-store', queue: 'max' }),
  );
});

test('no action is of a version that was made for Node 20', () => {
  const firstOnNode24 = {
    checkout: 5,
    'setup-node': 5,
    'upload-artifact': 6,
    'download-artifact': 7,
  };
  const used = [...WORKFLOWS, 'action.yml'].flatMap((path) => [
    ...read(path).matchAll(/uses: actions\/(.+)@v(\d+)/g),
  ]);
  expect(used.length).toBeGreaterThan(0);
  for (const [, name, major] of used)
    expect(Number(major)).toBeGreaterThanOrEqual(firstOnNode24[name]);
});
