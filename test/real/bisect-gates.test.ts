/** These need no outside data, but start too many servers for the quick tests. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { bisect } from '../../src/index.ts';
import { runCommand } from '../support/command.ts';
import { gitIn } from '../support/git.ts';
import { scratch } from '../support/product.ts';
import { fake, project } from '../support/suites.ts';

/** Makes a commit of each suite. */
function repository(suites) {
  const suite = project({}, { '.gitignore': 'results\nevents.jsonl\n' });
  const { git, commit } = gitIn(suite.cwd);
  const commits = suites.map((one) => {
    suite.rewrite(one);
    return commit();
  });
  const options = { env: { XDG_CACHE_HOME: scratch() }, cwd: suite.cwd };
  const command = (...words) => runCommand(words, options);
  const ask = (...flags) => command('bisect', 'suite.yaml', '--good', commits[0], ...flags);
  return { suite, git, commits, command, ask, options };
}

const limited = (TOKEN_MS, more) => ({
  setup: 'touch built',
  servers: { s: fake({ TOKEN_MS }) },
  load: { requests: 1 },
  gates: { max: { 'e2e_ms.p50': '500ms' } },
  ...more,
});

test('an absolute gate is bisected from the library, without a setup in the working tree', async () => {
  const { suite, commits, options } = repository([0, 0, 0, 200, 200].map((ms) => limited(ms)));
  vi.stubEnv('XDG_CACHE_HOME', options.env.XDG_CACHE_HOME);
  const found = await bisect(suite.file, { good: commits[0], out: scratch() });
  vi.unstubAllEnvs();
  expect([found.exit_code, found.culprit.commit]).toEqual([0, commits[3]]);
  expect(existsSync(join(suite.cwd, 'built'))).toBe(false);
});

test('commits that do not start or have no readable suite leave candidates, and exit 3', async () => {
  const stopped = limited(0, { servers: { s: { command: 'exit 1' } } });
  const { commits, ask } = repository([limited(0), stopped, 'servers: [', limited(200)]);
  const { code, json } = await ask('--json');
  const hashesOf = (list) => list.map(({ commit }) => commit);
  expect([code, json.outcome, json.culprit]).toEqual([3, 'range', undefined]);
  expect([hashesOf(json.candidates), hashesOf(json.skipped)]).toEqual([
    commits.slice(1),
    commits.slice(1, 3),
  ]);
});

test.each([
  ['both pass', [limited(0), limited(1)], 'no-change', /passes every gate/],
  ['both fail', [limited(200), limited(201)], 'no-change', /does not pass .* either/],
  ['one does not build', [limited(0, { setup: 'exit 1' }), limited(200)], 'error', /setup/i],
])('ends of which %s are not searched', async (_, suites, outcome, reason) => {
  const { code, json } = await repository(suites).ask('--json');
  expect([code, json.outcome, json.runs.length]).toEqual([3, outcome, 1]);
  expect(json.reason).toMatch(reason);
});

test('all-completed is bisected, although its failure makes a cell invalid', async () => {
  const { commits, ask } = repository(
    [{}, {}, { QUOTES_PROMPTS: 1 }, { QUOTES_PROMPTS: 1 }].map((env) => ({
      servers: { s: fake(env) },
      load: { requests: 3 },
    })),
  );
  const { json } = await ask('--all-completed', '--json');
  expect(json.culprit?.commit, json.reason).toBe(commits[2]);
});

test('an eval is bisected', async () => {
  const { commits, ask } = repository(
    [0.9, 0.9, 0.2, 0.2].map((SCORE) => ({
      servers: { s: fake({ SCORE }) },
      evals: {
        quiz: {
          command: `echo '{"results":{"quiz":{"exact_match,none":'$SCORE'}}}' > "$RESULTS/results.json"`,
          thresholds: { quiz: 0.5 },
        },
      },
    })),
  );
  const { json } = await ask('--json');
  expect([json.culprit?.commit, json.followed?.kind], json.reason).toEqual([commits[2], 'eval']);
});

test('the command that history prints finds the first of two steps, and names the second', async () => {
  const suites = [20, 20, 100, 100, 250].map((ms) => limited(ms, { gates: undefined }));
  const { git, commits, command } = repository(suites);
  for (const at of [0, 0, 0, 4, 4, 4]) {
    git('checkout', '-q', commits[at]);
    await command('run', 'suite.yaml');
  }
  const history = await command('history');
  const [, words] = /tokendyno (bisect .*)/.exec(history.stdout);

  const { code, stdout } = await command(...words.split(' '));
  const [first, second] = [2, 4].map((at) => commits[at].slice(0, 7));
  expect([code, stdout]).toEqual([
    0,
    expect.stringContaining(`${first} "change" is the first commit`),
  ]);
  expect(stdout).toMatch(new RegExp(`There are 2 steps: .* at ${first}, .* at ${second}`));
  expect((await command('history')).stdout).toBe(history.stdout);
}, 300_000);
