import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { basename, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { runCommand } from './support/command.ts';
import { measure, scratch, startDashboard } from './support/product.ts';
import { cellWith, storeRun, vllmFile } from './support/results.ts';

test('importing names what it cannot read, loads the rest, and adds nothing twice', async () => {
  const cwd = scratch();
  const old = join(cwd, 'old');
  mkdirSync(old);
  vllmFile(old, 100);
  storeRun(old, [cellWith([50])]);
  writeFileSync(join(old, 'cut.json'), '{"completed": 5, "output_thr');
  writeFileSync(join(old, 'other.json'), '{"name": "x"}');

  const first = await runCommand(['import', 'old', '--label', 'gpus=4', '--json'], { cwd });
  expect([first.code, first.json.added.length]).toEqual([3, 2]);
  expect(first.stderr).toMatch(/cut.json is damaged[\s\S]*other.json is not a result of/);
  expect((await runCommand(['import', 'old', '--json'], { cwd })).json).toMatchObject({
    added: [],
    known: 2,
  });
  expect(readdirSync(first.store).sort()).toEqual(['.gitignore', ...first.json.added.sort()]);

  const { runs } = (await runCommand(['report', 'results', '--json'], { cwd })).json;
  expect(runs.flatMap(({ cells }) => cells).find(({ imported }) => imported)).toMatchObject({
    verdict: 'unaudited',
    metrics: { output_tokens_per_s_per_gpu: 25 },
  });
  await runCommand(['import', 'old', '--label', 'gpus=2', '--as-server', 'mine'], { cwd });
  expect((await runCommand(['report', 'results', '--format', 'csv'], { cwd })).stdout).toMatch(
    /mine,.*,50[,\r\n]/,
  );
  expect((await runCommand(['import', 'old/cut.json'], { cwd })).code).toBe(2);
});

test("AIPerf's newer layout gives its model and load, and its other files are passed over", async () => {
  const cwd = scratch();
  const phases = [
    { kind: 'warmup', concurrency: 1 },
    { kind: 'profiling', concurrency: 8, rate: 2 },
  ];
  const input_config = {
    models: { items: [{ name: 'm' }] },
    endpoint: { extra: { ignore_eos: true } },
    phases,
  };
  writeFileSync(
    join(cwd, 'profile_export_aiperf.json'),
    JSON.stringify({ request_count: { avg: 5 }, input_config }),
  );
  writeFileSync(join(cwd, 'inputs.json'), '{"data": []}');

  const { code, json } = await runCommand(['report', '.', '--json'], { cwd });
  expect([code, json.runs[0].cells]).toMatchObject([
    0,
    [{ server: 'm', load: { concurrency: 8, rate: 2 }, imported: { forced: true } }],
  ]);
});

test('an export drops the runs that have left the store, and nothing else', async () => {
  const [cwd, other] = [scratch(), scratch()];
  storeRun(other, [cellWith([50])]);
  await runCommand(['dashboard', '--out', other, '--export', 'site'], { cwd });
  writeFileSync(join(cwd, 'site/data/run/mine.js'), 'alert(1)');
  expect(readdirSync(join(cwd, 'site/data/run'))).toHaveLength(2);

  await runCommand(['dashboard', '--out', scratch(), '--export', 'site'], { cwd });
  expect(readdirSync(join(cwd, 'site/data/run'))).toEqual(['mine.js']);
});

test('a report opens with its answer, and keeps names as text in each format', async () => {
  const server = '=cmd|"x" <b>@all</b>\u001b[31m';
  const findings = [{ code: 'silent-tail', severity: 'suspect', message: 'Output stopped early.' }];
  const run = storeRun(scratch(), [
    cellWith([100], { server }),
    cellWith([70], { server: 'b', verdict: 'suspect', findings }),
  ]);
  const as = async (format) => (await runCommand(['report', run, '--format', format])).stdout;
  const [plain, markdown, csv, html] = await Promise.all(
    ['text', 'markdown', 'csv', 'html'].map(as),
  );

  expect(plain).toMatch(
    /^One trial cannot tell .*, but b on chat at 4 users is suspect[\s\S]*not to trust[\s\S]*stopped early/,
  );
  expect([plain.includes('\u001b'), markdown.includes('<b>'), html.includes('<b>@all')]).toEqual([
    false,
    false,
    false,
  ]);
  expect(parse(csv, { columns: true })).toMatchObject([
    { server: `'=cmd|"x" <b>@all</b>`, output_tokens_per_s: '100', 'ttft_ms.p99': '400' },
    { server: 'b', verdict: 'suspect', findings: 'silent-tail' },
  ]);
});

test('every run has its own report, and its digest is not used once it is stale', async () => {
  const { out, run } = await measure();
  // It embeds Preact and Observable Plot, whose licences ask for their notices.
  expect(readFileSync(join(out, run.id, 'report.html'), 'utf8')).toMatch(
    /Copyright .* Observable.*Copyright .* Jason Miller|Copyright .* Jason Miller.*Copyright .* Observable/s,
  );

  run.cells[0].server = 'renamed since';
  writeFileSync(join(out, run.id, 'run.json'), JSON.stringify(run));
  rmSync(join(out, run.id, 'inventory.json'));
  const { cwd } = await runCommand(['dashboard', '--out', out, '--export', 'site']);
  expect(readFileSync(join(cwd, 'site/data/overview.js'), 'utf8')).toContain('renamed since');
});

test('the dashboard only reads, sees new runs, and serves nothing outside its store', async () => {
  const cwd = scratch();
  const store = join(cwd, 'results');
  writeFileSync(join(cwd, 'private'), '"not for a page"');
  const cell = cellWith([100]);
  Object.assign(cell.trials[0], {
    records: '../../private',
    launch: { logs: ['../../private', 'link'] },
  });
  const run = storeRun(store, [cell]);
  symlinkSync(join(cwd, 'private'), join(run, 'link'));
  const outside = storeRun(cwd, [cellWith([1])]);
  symlinkSync(outside, join(store, basename(outside)));

  const { hostname, port } = new URL(await startDashboard(cwd));
  const ask = async (path, options) => {
    const [response] = await once(request({ hostname, port, path, ...options }).end(), 'response');
    return `${response.statusCode} ${await text(response)}`;
  };
  expect(hostname).toBe('127.0.0.1');
  expect(await ask(`/data/cell/${basename(run)}/0.js`)).toMatch(
    /^200 .*spans\\":\[\].*logs\\":\[\]/,
  );
  for (const path of ['/../private', '/data/../../private.js', '/data/run/%2e%2e%2fprivate.js'])
    expect(await ask(path)).toMatch(/^404|,"null"\]\);\n$/);
  expect(await ask(`/data/run/${basename(outside)}.js`)).toMatch(/,"null"\]\);\n$/);
  expect(await ask('/', { method: 'POST' })).toMatch(/^405/);
  expect(await ask('/', { headers: { host: 'elsewhere.example' } })).toMatch(/^403/);

  const later = storeRun(store, [cellWith([50])], 2);
  expect(await ask('/data/overview.js')).toMatch(
    new RegExp(`fell by 50% against the run before.*${basename(later)}`),
  );
});

test('without a path it prints the latest run, whose headline tells of a doubt about the run itself', async () => {
  const cwd = scratch();
  storeRun(join(cwd, 'results'), [cellWith([1000])], 1);
  const file = join(storeRun(join(cwd, 'results'), [cellWith([1000])], 2), 'run.json');
  const findings = [{ code: 'teardown-failed', severity: 'suspect', message: 'It lives on.' }];
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), findings }));
  expect((await runCommand(['report', '--format', 'html'], { cwd })).stdout).toContain(
    'Nothing failed; 1 problem with the run',
  );
});
