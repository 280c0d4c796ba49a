import { expect, test } from 'vitest';
import { gitIn } from './support/git.ts';
import { scratch } from './support/product.ts';
import { outcomesOf, project } from './support/suites.ts';

test('the baseline is built and started in its own checkout, and uncommitted changes are the candidate', async () => {
  const suite = project(
    {
      setup: 'cp decode.txt built.txt',
      servers: { s: { command: 'exec tokendyno sim --port "$PORT" --decode "$(cat built.txt)"' } },
      gates: { threshold: { 'tpot_ms.mean': '50%' } },
    },
    { 'decode.txt': '10ms', '.gitignore': 'built.txt\nresults\n' },
  );
  const { git, commit } = gitIn(suite.cwd);
  const name = `s@${commit().slice(0, 7)}`;
  suite.write('decode.txt', '100ms');

  const { code, json } = await suite.run(['--against', 'main'], {
    env: { XDG_CACHE_HOME: scratch() },
  });
  expect(outcomesOf(json)).toEqual([`${name} valid`, 's valid']);
  expect([code, json.comparisons[0].baseline]).toEqual([1, name]);
  expect([git('status', '--short'), git('worktree', 'list').split('\n').length]).toEqual([
    'M decode.txt',
    1,
  ]);
});
