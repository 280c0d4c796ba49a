import { expect, test } from 'vitest';
import { commitsBetween } from '../src/run/experiments/bisect/commits.ts';
import { gitIn } from './support/git.ts';
import { scratch } from './support/product.ts';
import { fake, project } from './support/suites.ts';

test('a bisection follows first parents, also from a good commit on a merged branch', async () => {
  const cwd = scratch();
  const { git, commit } = gitIn(cwd);
  const root = commit();
  git('checkout', '-qb', 'side');
  git('commit', '-qm', 'on the side', '--allow-empty');
  const side = git('rev-parse', 'HEAD');
  git('checkout', '-q', 'main');
  const before = commit();
  git('merge', '-q', '--no-ff', '-m', 'Merge side', 'side');
  const merge = { commit: git('rev-parse', 'HEAD'), subject: 'Merge side', is_merge: true };

  expect(await commitsBetween(cwd, root, 'HEAD')).toEqual([
    { commit: root, subject: 'change' },
    { commit: before, subject: 'change' },
    merge,
  ]);
  expect(await commitsBetween(cwd, 'side', 'HEAD')).toEqual([
    { commit: side, subject: 'on the side' },
    merge,
  ]);
});

test('ends that cannot be bisected, and a suite that nothing could fail, are bad input', async () => {
  const suite = project({ servers: { s: fake() } });
  const refusalOf = async (...flags) => {
    const { code, stderr } = await suite.ask('bisect', flags, {
      env: { XDG_CACHE_HOME: scratch() },
    });
    return `${code} ${stderr}`;
  };
  expect(await refusalOf('--good', 'HEAD~')).toMatch(/^2 .*git repository/);
  const { commit } = gitIn(suite.cwd);
  commit();
  commit();
  expect(await refusalOf('--good', 'v9')).toMatch(/^2 .*no commit "v9"/);
  expect(await refusalOf('--good', 'main')).toMatch(/^2 .*the same commit/);
  expect(await refusalOf('--good', 'HEAD', '--bad', 'HEAD~')).toMatch(/^2 .*not an ancestor/);
  expect(await refusalOf('--good', 'HEAD~')).toMatch(/^2 .*no gate or check/);
});
