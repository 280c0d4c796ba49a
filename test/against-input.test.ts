import { expect, test } from 'vitest';
import { committed, expectRefusal } from './support/revisions.ts';
import { fake, project } from './support/suites.ts';

test('an unknown ref, no repository and a server with only a url are bad input', async () => {
  const suite = committed({ servers: { s: fake(), up: { url: 'http://127.0.0.1:1' } } });
  await expectRefusal(suite.plan(), /"up" has only a url/);
  await expectRefusal(suite.plan(['--against', 'mian']), /no commit "mian".*git fetch origin/);
  await expectRefusal(suite.plan(['--against', 'master']), /It knows "main"/);
  const outside = project({ servers: { s: fake() } });
  await expectRefusal(outside.ask('plan', ['--against', 'main']), /not in a git repository/);
});

test('the baseline has the servers of its commit, a profile that it lacks, and the work of the tree', async () => {
  const suite = committed({ servers: { s: fake({ SLOTS: 1 }) } });
  suite.rewrite({
    servers: { s: fake({ SLOTS: 2 }), added: fake() },
    workloads: { long: 'D(50,4)' },
    profiles: { cpu: { servers: { s: { env: { DEVICE: 'cpu' } }, added: { env: { A: 1 } } } } },
    parity: { record: { baseline: true } },
  });
  const { json } = await suite.plan(['--profile', 'cpu', '--set', 'servers.added.env.B=1']);
  expect(json.cells.map(({ server, workload }) => `${server} ${workload}`)).toEqual([
    `${suite.at('s')} long`,
    's long',
    'added long',
  ]);
  expect(json.servers[suite.at('s')].processes[0].env).toEqual({ SLOTS: '1', DEVICE: 'cpu' });
  expect(json.checks.map(({ server, name }) => `${server} ${name}`)).toEqual(['s baseline']);
  expect(json.notes).toEqual([
    `The baseline, main, is ${suite.at('s').split('@')[1]}.`,
    'added is new since main, so it has no baseline.',
  ]);
  await expectRefusal(suite.ask('run'), /recorded at another commit. Give --against/);
});

test('a baseline that does not build is refused, with the ignored file that it lacks', async () => {
  const suite = committed(
    { setup: 'cat models/w.bin', servers: { s: fake() } },
    { 'models/w.bin': 'weights' },
  );
  await expectRefusal(suite.against(), /does not build.*has models\/w.bin, which the checkout/);
  expect(suite.events()).toEqual([]);
});
