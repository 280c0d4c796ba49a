/** The pages give the same answers as the gates and the terminal. Screenshots go to .cache/screenshots. */

import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { runCommand } from '../support/command.ts';
import { gitIn } from '../support/git.ts';
import { cellAt, crashed, suiteNamed } from '../support/nights.ts';
import { scratch, start } from '../support/product.ts';
import { cellWith, storeRun, vllmFile } from '../support/results.ts';
import { project } from '../support/suites.ts';
import { useBrowser } from './browser.ts';

const open = useBrowser();

/** Each run is its cells, or an object of its cells and its provenance. */
function store(runs, cwd = scratch()) {
  const paths = runs.map((run, at) => {
    const { cells = run, ...provenance } = Array.isArray(run) ? {} : run;
    return storeRun(join(cwd, 'results'), cells, at + 1, provenance);
  });
  const show = async (hash) => {
    await runCommand(['dashboard', '--export', 'site'], { cwd });
    const view = await open(`${pathToFileURL(join(cwd, 'site/index.html')).href}#${hash}`);
    return { ...view, row: (name) => view.page.getByRole('row', { name }).first().waitFor() };
  };
  return { paths, show };
}

const PRICED = { gpus: 2, price: 1.8 };

test("Compare opens on the sides that the suite's gates used", async () => {
  const cells = [
    ['new', 43],
    ['old', 100],
  ].map(([server, rate]) => cellWith([0.99 * rate, rate, 1.01 * rate], { server }));
  const { paths, show } = store([cells, cells]);
  const sides = ['--baseline-server', 'old', '--candidate-server', 'new'];
  const gate = ['--max-regression', 'output_tokens_per_s=5%'];
  const { json } = await runCommand([
    'compare',
    '--baseline',
    paths[1],
    ...sides,
    ...gate,
    '--json',
  ]);
  const file = join(paths[1], 'run.json');
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), ...json }));

  const { sees, choose, shoot } = await show('view=compare');
  for (const text of ['new against old', '-57.0%, worse', 'Gates: 1 failed']) await sees(text);
  await shoot('answers-gated');
  await choose('a', { index: 1 });
  await sees('-57.0%, worse');
  await choose('a', { index: 2 });
  // Two runs cannot show the noise between runs.
  await sees('+0.0%, noise unknown');
});

test('the cost chart passes through the figure of the cheapest table', async () => {
  const { page, row, shoot } = await store([
    [
      cellAt(100, { speed: 100, users: 1, labels: PRICED }),
      cellAt(900, { speed: 20, users: 45, labels: PRICED }),
    ],
  ]).show('view=curves&y=output-cost&speed=60');
  // Two GPUs at 1.8 an hour cost 0.001 a second, and halfway between lie 500 tokens/s.
  await row(/a 2\.00 1\.00×/);
  await shoot('answers-cost');
  const drawn = await page.evaluate(() => {
    const svg = document.querySelector('.chart svg');
    const line = svg.querySelector('[data-mark=line][stroke-width="1.75"] path');
    let along = 0;
    while (line.getPointAtLength(along).x > svg.scale('x').apply(60)) along += 0.25;
    return svg.scale('y').invert(line.getPointAtLength(along).y);
  });
  expect(drawn).toBeCloseTo(2, 1);
});

test('a server that has crashed since is not the cheapest', async () => {
  const [a, b] = [cellAt(900, { labels: PRICED }), cellAt(500, { server: 'b', labels: PRICED })];
  const { sees, row, shoot } = await store([
    [a, b],
    [crashed(a), b],
  ]).show('view=curves');
  await sees('b is cheapest');
  await row(/^a - - - failed/);
  await shoot('answers-crashed');
});

test('a redefined workload has a curve and a series of its own, with its failed nights', async () => {
  const changes = { workload: { scenario: 'D(900,20)' } };
  const before = [200, 198, 202].map((rate) => [
    cellAt(rate),
    cellAt(300, { users: 8, speed: 40 }),
  ]);
  const after = [100, 101, 99].map((rate) => [cellAt(rate, { changes })]);
  const { page, go, sees, row, choose, shoot } = await store([
    ...before,
    ...after.toSpliced(1, 0, [crashed(after[0][0])]),
  ]).show('view=curves');
  await page.getByRole('heading', { name: 'chat (900 in, 20 out)' }).waitFor();
  await expect.poll(() => page.locator('.chart a').count()).toBe(1);

  await go('History');
  await row(/at 4 users \(100 in, 20 out\) cpu 3 0 202 .* none/);
  await row(/at 4 users \(900 in, 20 out\) cpu 4 1 99.0 .* none/);
  await choose('series', 'a on chat at 4 users (900 in, 20 out), cpu');
  await shoot('answers-redefined');
  await go(/failed: server-exited/);
  await sees('The server exited.');
});

test('History follows the commits, and flags a change on its first night', async () => {
  const cwd = scratch();
  const { commit } = gitIn(cwd);
  const rates = [200, 198, 202, 200, 100, 101, 99, 100, 50];
  const nights = rates.map((rate) => ({ cells: [cellAt(rate)], commit: commit() }));
  const { sees, shoot } = await store(
    [4, 5, 6, 7, 0, 1, 2, 3, 8].map((at) => nights[at]),
    cwd,
  ).show('view=history');
  await sees(`in commits ${nights[3].commit.slice(0, 10)}..${nights[4].commit.slice(0, 10)}`);
  await sees('-50.0%, unconfirmed');
  await sees('Runs, in the order of their commits');
  await shoot('answers-commits');
});

test("the Summary leaves out another suite's regression", async () => {
  const { page, sees } = await store([
    ...[200, 198, 202, 100, 101, 99].map((rate) => [cellAt(rate)]),
    ...[500, 501].map((rate) => ({ cells: [cellAt(rate)], ...suiteNamed('other.yaml') })),
  ]).show('');
  await sees('Nothing stands out from the noise.');
  expect(await page.locator('.answer').textContent()).not.toContain('-50');
});

test('a click opens the cell that the tooltip shows', async () => {
  const cells = [cellAt(500, { server: 'under' }), cellAt(500, { server: 'over', speed: 50.25 })];
  const { page } = await store([cells]).show('view=curves');
  for (const [server, shift] of [
    ['under', -1],
    ['over', 1],
  ]) {
    const { x, y, width, height } = await page
      .locator(`.chart [aria-label^=${server}]`)
      .boundingBox();
    const place = [x + width / 2 + shift, y + height / 2];
    await page.mouse.move(...place);
    await expect.poll(() => page.getByRole('tooltip').textContent()).toContain(server);
    await page.mouse.click(...place);
    await expect.poll(() => page.locator('h1').textContent()).toContain(`${server} on chat`);
    await page.goBack();
  }
});

test('Compare draws every cell, no line without an interval, and the settings that differ', async () => {
  const runOf = (rate, end) => ({
    cells: Array.from({ length: 70 }, (_, at) => cellAt(at === 69 ? rate : 100, { users: at + 1 })),
    servers: {
      a: { processes: [{ name: 'server', command: `serve ${'/long/path'.repeat(20)}/${end}` }] },
    },
  });
  const { page, sees, shoot } = await store([runOf(100, 'old -np 4'), runOf(50, 'new -np 8')]).show(
    'view=compare',
  );
  for (const text of [
    '-50.0%, noise unknown',
    'Hollow: no interval',
    'np: 4 → 8',
    /path\/old → .*path\/new$/,
  ])
    await sees(text);
  expect(await page.locator('.chart circle').count()).toBe(70);
  // The one rule is that at zero.
  expect(await page.locator('.chart [data-mark=rule] line').count()).toBe(1);
  expect(await page.locator('.chart').textContent()).not.toContain('interval');
  await shoot('answers-many');
});

test('typed numbers are read or refused, and a server without labels costs no other its price', async () => {
  const { type, sees, row, shoot } = await store([
    [
      cellAt(1000, { server: 'priced', speed: 2000, labels: PRICED }),
      cellAt(1000, { server: 'unpriced', speed: 2000, labels: { gpus: 9 } }),
      cellAt(9000, { server: 'bare', speed: 2000 }),
    ],
  ]).show('view=curves');
  await sees('priced is cheapest of those with a price');
  await row(/^priced 1\.00 /);
  await row(/^bare - - - no gpus label/);
  // Nine GPUs at 2.50 an hour make 3.6 million tokens for 22.50.
  for (const [text, cost] of [
    ['$2.50', '6.25'],
    ['1 000', '2,500'],
    ['2,5', '6.25'],
  ]) {
    await type('price', text);
    await row(`unpriced ${cost} `);
  }
  await type('speed', '1,000');
  await sees('At 1000 tokens/s per user');
  await type('price', '2-3');
  await sees('"2-3" is not a price');
  await shoot('answers-typed');
});

test('two imported servers are compared as wholes, and neighbouring lengths stay apart', async () => {
  const cwd = scratch();
  for (const [server, rates] of Object.entries({ old: [100, 200, 400], new: [110, 100, 404] }))
    for (const [at, rate] of rates.entries()) {
      const [users, input] = [
        [4, 1000],
        [8, 1000],
        [8, 1150],
      ][at];
      const file = vllmFile(cwd, rate, { max_concurrency: users, total_input_tokens: 50 * input });
      await runCommand(['import', file, '--as-server', server], { cwd });
    }
  const { page, sees, choose } = await store([], cwd).show('view=compare');
  await choose('b', { label: 'new · all 3 imported results' });
  await choose('a', { label: 'old · all 3 imported results' });
  await sees('new against old');
  const texts = await page.locator('.chart text').allTextContents();
  expect(texts.filter((text) => text.endsWith('noise unknown')).sort()).toEqual(
    ['+1.0%', '+10.0%', '-50.0%'].map((change) => `${change}, noise unknown`),
  );
});

test('a dashboard that has stopped is not taken for a store that lacks the run', async () => {
  const cwd = scratch();
  store([[cellAt(100)], [cellAt(101)]], cwd);
  const serve = async (port) => {
    const { child, ended } = start(['dashboard', '--port', port, '--json'], { cwd });
    return { child, ended, url: JSON.parse(await once(child.stdout, 'data')).url };
  };
  const { child, ended, url } = await serve(0);
  const { page, go, sees, errors } = await open(url);
  child.kill();
  await ended;
  await go('Compare');
  await sees('The dashboard does not answer');
  expect(await page.locator('main').textContent()).not.toContain('does not hold');

  await serve(new URL(url).port);
  await page.getByRole('button', { name: 'Try again' }).click();
  await sees('+1.0%');
  expect(await page.getByRole('alert').count()).toBe(0);
  expect(new Set(errors.splice(0))).toEqual(
    new Set([expect.stringContaining('ERR_CONNECTION_REFUSED')]),
  );
});

test('a log that may hold private prompts is linked to, and never embedded', async () => {
  const { run, read, cwd } = project(
    {
      servers: { s: { command: 'cat private.txt; seq 100; exit 1' } },
      workloads: { chat: { dataset: 'private.txt', 'output-tokens': 4 } },
    },
    { 'private.txt': 'The merger with Zanzibar Quokka closes on Friday' },
  );
  const { id } = (await run()).json;
  expect(read(`results/${id}/report.html`)).not.toContain('Zanzibar');
  const { page, go } = await open(pathToFileURL(join(cwd, 'results', id, 'report.html')).href);
  await go('The whole log of s');
  const href = await page.getByRole('link', { name: 'logs/s-1.log' }).evaluate((link) => link.href);
  expect(readFileSync(new URL(href), 'utf8')).toContain('Zanzibar Quokka');
});
