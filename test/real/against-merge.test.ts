import { expect, test } from 'vitest';
import { runCommand } from '../support/command.ts';
import { gitIn } from '../support/git.ts';
import { scratch } from '../support/product.ts';
import { fake, outcomesOf, project } from '../support/suites.ts';

test('a job that was measured against another commit is not merged', async () => {
  const { cwd, run } = project({ servers: { s: fake() } });
  const { commit } = gitIn(cwd);
  const [older, newer] = [commit(), commit(), commit()];
  const env = { XDG_CACHE_HOME: scratch() };
  await run(['--against', older, '--out', 'jobs'], { env });
  const merge = (...flags) =>
    runCommand(['ci', 'merge', 'suite.yaml', '--from', 'jobs', '--json', ...flags], { cwd, env });

  expect(outcomesOf((await merge('--against', older)).json)).toEqual([
    `s@${older.slice(0, 7)} valid`,
    's valid',
  ]);
  for (const flags of [['--against', newer], []]) {
    const { code, stderr, json } = await merge(...flags);
    expect([code, outcomesOf(json).at(-1)]).toEqual([3, 's failed job-missing']);
    expect(stderr).toContain(`give --against ${older}`);
  }
});

test('a job that ran without --against is not taken for one side of it', async () => {
  const { cwd, run } = project({ servers: { s: fake() } });
  gitIn(cwd).commit();
  const env = { XDG_CACHE_HOME: scratch() };
  await run(['--out', 'jobs']);
  const flags = ['suite.yaml', '--against', 'main', '--from', 'jobs', '--json'];
  const { code, json, stderr } = await runCommand(['ci', 'merge', ...flags], { cwd, env });
  expect([code, stderr]).toEqual([3, expect.stringContaining('without --against')]);
  expect(outcomesOf(json).at(-1)).toBe('s failed job-missing');
});
