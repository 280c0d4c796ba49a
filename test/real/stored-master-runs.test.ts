/** The fixtures' runs were written by ab9e6ea and ea2c9b4, which stored no file name. Each failed at 8 users. */

import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runCommand } from '../support/command.ts';
import { ROOT, scratch } from '../support/product.ts';

const FIXTURES = join(ROOT, 'test/fixtures/master-config');
const FILE = 'configs/nvidia-master.yaml';
const COMMIT = `tree TREE
author a <a@example.com> 1700000000 +0000
committer a <a@example.com> 1700000000 +0000

site
`;

/** Makes the commit again that the runs measured. */
function siteWith(store) {
  const cwd = scratch();
  const git = (args, input?) =>
    execFileSync('git', args.split(' '), { cwd, input, encoding: 'utf8' }).trim();
  const write = (name, text) => writeFileSync(join(cwd, name), text);
  cpSync(join(FIXTURES, 'site'), cwd, { recursive: true });
  git('init -q');
  git('add .');
  const text = COMMIT.replace('TREE', git('write-tree'));
  git(`update-ref HEAD ${git('hash-object -t commit -w --stdin', text)}`);
  write('.git/info/exclude', 'launches\nresults\n');
  write('launches', '');
  cpSync(join(FIXTURES, store), join(cwd, 'results'), { recursive: true });

  const call = (...args) => runCommand([...args, '--json'], { cwd, env: { RUNNER_NAME: '' } });
  return {
    id: readdirSync(join(cwd, 'results')).sort()[0],
    call,
    write,
    launches: () => readFileSync(join(cwd, 'launches'), 'utf8'),
    changed: async () =>
      (await call('plan', FILE, '--changed-since', 'published')).json.cells.map(
        ({ load, why }) => `${load.concurrency} ${why}`,
      ),
  };
}

describe.each(['without-attempts', 'with-attempts'])('a stored run %s', (store) => {
  test('is resumed, and only what failed is launched', async () => {
    const { id, call, launches } = siteWith(store);
    const { code, json } = await call('run', FILE, '--resume', id);
    expect([code, launches()]).toEqual([0, '8\n']);
    expect(json.cells.map(({ metrics }) => metrics.output_tokens_per_s)).toEqual([800, 800]);
  });

  test('is found without its id', async () => {
    const { id, call } = siteWith(store);
    // On other hardware than the fixture's it is not continued, but the message still names it.
    expect((await call('run', FILE, '--resume')).stderr).toContain(id);
  });

  test('counts as published until shared code changes, and is then replaced', async () => {
    const { call, changed, write } = siteWith(store);
    expect(await changed()).toEqual(['8 new']);
    write('runners/common.sh', 'export PORT=8001\n');
    expect(await changed()).toEqual(['4 runners/common.sh: edited', '8 new']);

    const { id } = (await call('run', FILE, '--publish')).json;
    expect((await call('publish')).json.cells.map(({ run }) => run)).toEqual([id, id]);
  });
});

test('another config does not take a stored run for its own', async () => {
  const { id, call, write } = siteWith('with-attempts');
  const config = readFileSync(join(FIXTURES, 'site', FILE), 'utf8');
  write('configs/amd-master.yaml', config.replace('m-fp8', 'other'));
  expect((await call('run', 'configs/amd-master.yaml', '--resume', id)).code).toBe(2);
});
