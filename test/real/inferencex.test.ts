import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { gitIn } from '../support/git.ts';
import { ROOT, scratch, tokendyno } from '../support/product.ts';
import { shared } from './llama-server.ts';

const data = (path) => shared(`inferencex/${path}`);
const expected = (path) => JSON.parse(readFileSync(data(path), 'utf8'));
const CONFIGS = [
  '--config-files',
  data('configs/nvidia-master.yaml'),
  '--runner-config',
  data('configs/runners.yaml'),
];

test.each([
  ['full', []],
  ['no-evals', ['--no-evals']],
  ['evals-only', ['--evals-only']],
  ['all-evals', ['--all-evals']],
  ['filtered', ['--min-conc', 6, '--max-conc', 100, '--max-tp', 4, '--max-ep', 2]],
])('the %s matrix is reproduced', async (name, flags) => {
  const { json } = await tokendyno(['compat', 'inferencex', 'full-sweep', ...CONFIGS, ...flags]);
  expect(json).toEqual(expected(`matrix/nvidia-${name}.json`));
});

test('test-config of every key is the full sweep', async () => {
  const { json } = await tokendyno([
    'compat',
    'inferencex',
    'test-config',
    ...CONFIGS,
    '--config-keys',
    '*',
  ]);
  expect(json).toEqual(expected('matrix/nvidia-full.json'));
});

const tpOf = ({ tp, prefill }) => tp ?? prefill.tp;
const tpIn = (server) => /\[(?:tp|p\d+x)(\d+)/.exec(server)[1];

test.each(readdirSync(data('changelog-cases')))(
  'the change %s selects the same jobs, and is checked',
  async (name) => {
    const cwd = scratch();
    const { commit } = gitIn(cwd);
    for (const side of ['base', 'head']) {
      execFileSync('tar', ['xzf', data(`changelog-cases/${name}/${side}.tar.gz`)], { cwd });
      commit();
    }

    for (const [file, flags] of [
      ['expected', []],
      ['expected-trim', ['--trim-conc']],
    ]) {
      const { json } = await tokendyno(
        [
          'compat',
          'inferencex',
          'changelog',
          '--base-ref',
          'HEAD~',
          '--head-ref',
          'HEAD',
          ...flags,
        ],
        { cwd },
      );
      const upstream = expected(`changelog-cases/${name}/${file}.json`);
      expect(json).toEqual({
        ...upstream,
        changelog_metadata: { ...upstream.changelog_metadata, base_ref: 'HEAD~', head_ref: 'HEAD' },
      });
    }
    const { single_node, multi_node, changelog_metadata, ...evals } = expected(
      `changelog-cases/${name}/expected.json`,
    );
    const args = ['configs/nvidia-master.yaml', '--changed-since', 'HEAD~', '--json'];
    const { cells, checks } = (await tokendyno(['plan', ...args], { cwd })).json;
    const points = [single_node, multi_node]
      .flatMap(Object.entries)
      .flatMap(([workload, entries]) =>
        entries.flatMap((entry) =>
          [entry.conc].flat().map((conc) => [entry.runner, tpOf(entry), workload, conc].join()),
        ),
      );
    expect(
      cells
        .map(({ server, workload, load, labels }) =>
          [labels.runner, tpIn(server), workload, load.concurrency].join(),
        )
        .sort(),
    ).toEqual(points.sort());
    expect(
      checks.map((one) => [tpIn(one.server), one.name.split(' ').at(-1)].join()).sort(),
    ).toEqual(
      Object.values(evals)
        .flat()
        .map((entry) => [tpOf(entry), entry['eval-conc'] ?? entry.conc].join())
        .sort(),
    );

    const check = async (...flags) => {
      const args = ['perf-changelog.yaml', '--changed-since', 'HEAD~', '--pr', name.slice(2)];
      const { json } = await tokendyno(['check', ...args, '--json', ...flags], { cwd });
      return json.mistakes.map(({ line }) => line);
    };
    // That change put its entry before the last one.
    expect(await check()).toEqual(name === 'pr2700' ? [6282] : []);
    if (name === 'pr2700') expect(await check('--fix')).toEqual([]);
  },
);

test('the real configs pass check, and plan as suites', async () => {
  const files = ['amd-master', 'nvidia-master', 'runners', 'perf-changelog'].map((name) =>
    data(`configs/${name}.yaml`),
  );
  const checked = await tokendyno(['check', ...files, '--json']);
  // The configs are kept without InferenceX's scripts.
  const warnings = files
    .slice(0, 2)
    .map((file) => ({ file, message: expect.stringContaining('has no runners/') }));
  expect([checked.code, checked.json]).toEqual([0, { passed: true, mistakes: [], warnings }]);

  const points = expected('matrix/nvidia-no-evals.json').flatMap(({ conc }) => conc);
  const { json } = await tokendyno(['plan', files[1], '--only', 'cells', '--json']);
  expect([json.launches, json.cells.map(({ load }) => load.concurrency)]).toEqual([1355, points]);
});

test("the example's throughput has synthetic acceptance and no parser, and its eval the real server", async () => {
  const cwd = scratch();
  for (const name of ['changelog-sweeps', 'llama-cpp/setup.sh'])
    cpSync(join(ROOT, 'examples', name), join(cwd, name), { recursive: true });
  const { json } = await tokendyno(
    ['run', 'changelog-sweeps/configs/master.yaml', '--server', 'simulated-*', '--json'],
    { cwd, env: { PATH: `${join(ROOT, 'bin')}:${process.env.PATH}` } },
  );
  const [cell] = json.cells;
  expect(cell).toMatchObject({ simulated: true, synthetic_acceptance: 2.5, requests: { ok: 80 } });
  expect(cell.findings.map(({ code }) => code)).not.toContain('silent-tail');
  // The golden length is 2.5, and the real server's is 2.45.
  expect(json.checks).toMatchObject([
    { outcome: 'passed', message: expect.stringMatching(/2\.4\d/) },
  ]);
});

test('both bad states are rejected with their lines', async () => {
  const linesOf = async (args, pattern) => {
    const { code, json } = await tokendyno(['check', ...args, '--json']);
    expect(code).toBe(2);
    return json.mistakes.filter(({ message }) => pattern.test(message)).map(({ line }) => line);
  };
  expect(
    await linesOf([data('bad-states/nvidia-master-duplicate-keys.yaml')], /duplicate key/),
  ).toEqual([12609, 12610, 12611, 12612, 12613, 12614, 12615]);
  expect(
    await linesOf(
      [
        data('bad-states/changelog-trailing-space-separator.yaml'),
        '--base',
        data('bad-states/changelog-base.yaml'),
      ],
      /./,
    ),
  ).toEqual([4436]);
});

test('the workflows pass actionlint', () => {
  const files = globSync('examples/*/workflow.yml', { cwd: ROOT });
  expect(files).toHaveLength(5);
  expect(
    execFileSync(
      join(ROOT, '.cache/actionlint/bin/actionlint'),
      // actionlint 1.7.12 is older than `queue`, so test/workflow-files.test.ts checks that key.
      [
        '-ignore',
        '^unexpected key "queue" for "concurrency" section',
        ...files,
        '.github/workflows/check.yml',
      ],
      {
        cwd: ROOT,
        encoding: 'utf8',
      },
    ),
  ).toBe('');
});
