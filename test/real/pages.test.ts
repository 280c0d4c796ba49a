/** Every view in a real browser. Screenshots go to .cache/screenshots. */

import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test, vi } from 'vitest';
import { gitIn } from '../support/git.ts';
import { scratch, startDashboard, tokendyno } from '../support/product.ts';
import { cellWith, storeRun, vllmFile } from '../support/results.ts';
import { project } from '../support/suites.ts';
import { useBrowser } from './browser.ts';
import { PATH, PYTHON, shared } from './llama-server.ts';

const open = useBrowser();
const fileUrl = (...path) => pathToFileURL(join(...path)).href;

/** Reads a saved file with the browser's XML parser, which adds an element if the file is malformed. */
const readSvg = (page, { bytes }) =>
  page.evaluate((xml) => {
    const all = [...new DOMParser().parseFromString(xml, 'image/svg+xml').querySelectorAll('*')];
    return {
      texts: all.filter(({ tagName }) => tagName === 'text').map((text) => text.textContent),
      tags: [...new Set(all.map(({ tagName }) => tagName))].sort(),
    };
  }, String(bytes));

/** Gives the colours of a saved PNG, the most frequent first. */
const coloursIn = (page, { bytes }) =>
  page.evaluate(async (base64) => {
    const image = Object.assign(new Image(), { src: `data:image/png;base64,${base64}` });
    await image.decode();
    const canvas = new OffscreenCanvas(image.width, image.height).getContext('2d');
    canvas.drawImage(image, 0, 0);
    const { buffer } = canvas.getImageData(0, 0, image.width, image.height).data;
    const [pixels, counts] = [new DataView(buffer), new Map()];
    for (let at = 0; at < buffer.byteLength; at += 4)
      counts.set(pixels.getUint32(at), 1 + (counts.get(pixels.getUint32(at)) ?? 0));
    return [...counts]
      .sort(([, a], [, b]) => b - a)
      .map(([rgba]) => `#${rgba.toString(16).padStart(8, '0')}`);
  }, bytes.toString('base64'));

test('the H200 results draw curves that can be filtered and read', async () => {
  const cwd = scratch();
  await tokendyno(
    ['import', shared('results/inferencex-h200-sweeps'), '--label', 'hardware=H200'],
    { cwd },
  );
  const url = await startDashboard(cwd);
  const { page, go, choose, type, sees, legend, shoot } = await open(url);
  await sees('169 cells from other tools');
  await shoot('imported');

  await go('Curves');
  await choose('workload', 'D(8192,128)');
  await legend().toEqual(['glm5_fp8_vllm_tp8', 'minimax_m25_vllm_tep8', 'qwen35_vllm_tp8']);
  await shoot('curves');

  // In its file, GLM-5 at 4 users has a TPOT of 39.7 ms, and 82.68 tokens/s on 8 GPUs.
  await choose('model', 'zai-org/GLM-5-FP8');
  await legend().toEqual(['glm5_fp8_vllm_tp8']);
  await type('speed', '25.181');
  await type('price', '2');
  await page.reload();
  await page.getByRole('row', { name: /glm5_fp8_vllm_tp8 53\.8 1\.00× 4 users/ }).waitFor();
  await type('speed', '26');
  await sees('no server is fast enough');

  await go(/\b4 users, imported/);
  await sees('imported from InferenceX');
  await go('Runs');
  await type('find', 'qwen35_vllm_tp8_isl1024_osl128_conc4.');
  await expect.poll(() => page.locator('tbody tr').count()).toBe(1);
  await shoot('runs');

  const phone = await open(`${url}#view=curves&theme=dark`, {
    viewport: { width: 375, height: 700 },
  });
  await phone.shoot('narrow-dark');
  expect(await phone.page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe(
    'rgb(15, 18, 22)',
  );
});

test("a run's report works from its one file, down to a cell, by keyboard", async () => {
  const sim = (args, labels) => ({
    command: 'tokendyno sim --port "$PORT"',
    args,
    labels,
    power: 'echo 300',
  });
  const { run, cwd } = project({
    servers: {
      small: sim({ 'max-batch': 8, decode: '4ms' }, { gpus: 2, price: 2 }),
      split: sim({ decode: '7ms' }, { gpus: 4, price: 2, 'prefill-gpus': 1, 'decode-gpus': 3 }),
      broken: { command: 'echo "CUDA error: out of memory"; exit 1', load: { concurrency: 2 } },
    },
    workloads: { chat: 'N(300,80)/(40,10)' },
    load: { concurrency: [2, 8, 24], requests: '3x' },
    repeats: 3,
    baseline: 'small',
    gates: { 'max-regression': { output_tokens_per_s: '5%' } },
  });
  const { id } = (await run()).json;
  const url = fileUrl(cwd, 'results', id, 'report.html');
  const { page, requests, go, choose, sees, shoot } = await open(url);
  await expect
    .poll(() => page.locator('h1').textContent())
    .toMatch(/Do not merge: output throughput .* fell by \d+% against small/);
  await sees('CUDA error: out of memory');
  await shoot('report');

  await page.getByRole('link', { name: '24 users', exact: true }).first().focus();
  await page.keyboard.press('Enter');
  for (const text of [
    'Distributions',
    'Seconds into the trial',
    '━ queued',
    'Power, W',
    '--max-batch 8',
    /logs\/small/,
  ])
    await sees(text);
  await shoot('cell');

  await go('Curves');
  await choose('y', 'output-cost');
  await sees('Output throughput per decode GPU');
  await shoot('cost');
  await go('Compare');
  await sees('decode: 4ms → 7ms');
  await shoot('compare');
  expect(requests).toEqual([url]);
});

test('history marks a step and its entry, and a run is laid over the published curves', async () => {
  const cwd = scratch();
  const store = join(cwd, 'results');
  const runs = Array.from({ length: 20 }, (_, night) => {
    const cells = [4, 8, 16, 32].map((concurrency, at) => {
      const speed =
        (night < 12 ? 90 : night < 19 ? 78 : 100) * 0.75 ** at * (1 + 0.01 * Math.sin(night ** 2));
      const cell = cellWith(
        [0.99, 1, 1.01].map((noise) => noise * speed * concurrency),
        { server: 'vllm', load: { concurrency } },
      );
      cell.metrics.tpot_ms = { p50: 1000 / speed };
      return night === 19 && at > 1
        ? {
            ...cell,
            verdict: at === 2 ? 'suspect' : 'invalid',
            findings: [{ code: 'failed-requests', severity: 'suspect', message: 'Some failed.' }],
          }
        : cell;
    });
    return storeRun(store, cells, night + 1, { commit: String(night + 10).repeat(20) });
  });
  await tokendyno(['publish', ...runs.slice(0, 19)], { cwd });
  writeFileSync(
    join(cwd, 'perf-changelog.yaml'),
    '- config-keys: [vl*]\n  description: [Move to a new image]\n  pr-link: XXX\n',
  );
  vi.stubEnv('GIT_COMMITTER_DATE', '2026-01-12T15:00:00Z');
  gitIn(cwd).commit();
  vi.unstubAllEnvs();

  await tokendyno(['dashboard', '--export', 'site'], { cwd });
  const { page, go, sees, shoot } = await open(fileUrl(cwd, 'site/index.html'));
  await sees(/Output throughput rose by [23]\d%.* against the run before\. The noise is unknown/);
  await shoot('store');
  await go('Compare');
  await sees(/commit: 2828282828 → 2929292929/);
  await go('History');
  await sees(/-1[234].\d% between 2026-01-12 and 2026-01-13/);
  await sees('Move to a new image');
  await shoot('history');

  await go('Runs');
  await go('2026-01-20');
  await go('over the published curves');
  await sees(/!: suspect · ✕: invalid · ringed/);
  await expect.poll(() => page.locator('[aria-description=unofficial] circle').count()).toBe(4);
  await shoot('overlay');
});

test("parity's differences and an eval's scores are shown", async () => {
  const llama = (model) => ({
    command: 'llama-server -m "$GGUF" --host 127.0.0.1 --port "$PORT" -t 1 -c 2048 -np 4',
    env: { GGUF: model },
  });
  const scores = {
    results: {
      gsm8k: { 'exact_match,strict-match': 0.875, 'exact_match_stderr,strict-match': 0.02 },
    },
  };
  const { run, cwd } = project(
    {
      servers: { trusted: llama(shared('llama-cpp/tiny.gguf')), other: llama('other.gguf') },
      parity: { record: { server: 'trusted', prompts: 'prompts.txt' } },
      evals: {
        gsm8k: { command: 'cp scores.json "$RESULTS/results.json"', thresholds: { gsm8k: 0.8 } },
      },
    },
    {
      'prompts.txt': 'Once upon a time\nTo bake bread, you first\n',
      'scores.json': JSON.stringify(scores),
    },
  );
  execFileSync(PYTHON, [
    shared('../tools/make_tiny_gguf.py'),
    join(cwd, 'other.gguf'),
    '--seed',
    '1',
  ]);
  const { checks } = (await run(['--only', 'checks'], { env: { PATH } })).json;
  const [difference] = checks.find(({ outcome }) => outcome === 'failed').modes[0].prompts[0]
    .differences;

  const { page, go, sees, shoot } = await open(await startDashboard(cwd));
  await go('Checks');
  await sees('0.875');
  expect((await page.locator('mark').allTextContents()).slice(0, 2)).toEqual([
    difference.reference_token.token,
    difference.server_token.token,
  ]);
  await shoot('checks');
});

test('a search opens with its answer and every load, a missed SLO is marked, and charts are saved', async () => {
  const cwd = scratch();
  const settings = { workload: { name: 'chat' }, request: { api: 'chat' } };
  const sweep = [100, 12.5].map((slo_met_percent, at) => {
    const cell = cellWith([400 + 200 * at], {
      load: { concurrency: 8 + 24 * at },
      settings: { ...settings, slo: { ttft_ms: 500 } },
    });
    Object.assign(cell.metrics, { slo_met_percent, tpot_ms: { p50: 20 + 30 * at } });
    return cell;
  });
  const searched = cellWith([600], {
    workload: 'capacity',
    load: { search: 'concurrency' },
    settings: { ...settings, search: { by: 'concurrency', max: { 'ttft_ms.p99': 500 }, min: {} } },
  });
  // At 900 users every request failed, so there is no latency.
  const tried = [[1, 30], [16, 400], [900], [32, 1500], [17, 700], [17, 720], [16, 420]];
  const points = tried.map(([value, ms]) => ({
    value,
    passed: ms < 500,
    figures: { 'ttft_ms.p99': ms },
  }));
  const found = { low: 16, high: 17, confirmed: true, ending: 'bracketed' };
  searched.trials[0].search = { by: 'concurrency', ...found, trials: 7, points };
  storeRun(join(cwd, 'results'), sweep, 1);
  storeRun(join(cwd, 'results'), [searched], 2);
  await tokendyno(['dashboard', '--export', 'site'], { cwd });

  const { page, go, choose, sees, shoot, save } = await open(fileUrl(cwd, 'site/index.html'));
  const answer = page.locator('.answer');
  expect(await answer.locator('h1').textContent()).toContain('16 users within 500 ms');
  const heightsOf = (selector) =>
    answer.locator(selector).evaluateAll((all) => all.map((one) => one.getBoundingClientRect().y));
  await sees('Limit: 500 ms');
  const [limit] = await heightsOf('[aria-description=limit] line');
  const isAbove = (heights) => heights.map((y) => y + 5 < limit);
  expect(isAbove(await heightsOf('[aria-label*=", held"]'))).toEqual([false, false, false]);
  expect(isAbove(await heightsOf('[aria-label*="did not hold"]'))).toEqual(Array(4).fill(true));
  await shoot('search');

  const svg = await save('SVG', 'saved-search');
  expect(svg.name).toBe('p99-time-to-first-token-against-load-a-on-capacity.svg');
  expect((await readSvg(page, svg)).texts).toEqual(
    expect.arrayContaining([
      'p99 time to first token against load',
      expect.stringContaining('16 users within 500 ms'),
      'did not hold',
      'Limit: 500 ms',
      '900',
    ]),
  );
  expect(String(svg.bytes)).not.toMatch(/var\(|currentColor|href/);

  await go('Curves');
  await sees(/SLO: 500 ms \(TTFT/);
  await page.getByRole('row', { name: /32 users .* 12\.5 valid, missed SLO/ }).waitFor();
  await page.getByRole('row', { name: /8 users .* 100 valid$/ }).waitFor();
  expect(await page.locator('[aria-description="missed SLO"] path').count()).toBe(1);
  // These are the style sheet's surface, first series and bad tone.
  for (const [theme, surface, ...marks] of [
    ['light', '#ffffffff', '#1f6fd0ff', '#bd2424ff'],
    ['dark', '#191d23ff', '#6aa9ffff', '#ff8585ff'],
  ]) {
    await choose('theme', theme);
    await page.locator(`[data-theme=${theme}]`).waitFor();
    const colours = await coloursIn(page, await save('PNG', `saved-${theme}`));
    expect(colours[0]).toBe(surface);
    expect(colours).toEqual(expect.arrayContaining(marks));
  }
});

test('names stay text', async () => {
  const cwd = scratch();
  const name = '</script><!--<img src="x" onerror="document.title=1">';
  const { stdout } = await tokendyno([
    'report',
    vllmFile(cwd, 100, { model_id: name, median_tpot_ms: 10 }),
    '--format',
    'html',
  ]);
  writeFileSync(join(cwd, 'report.html'), stdout);
  const { page, legend, save } = await open(fileUrl(cwd, 'report.html'));
  await legend().toEqual([name]);
  expect(await page.locator('img').count()).toBe(0);

  const { texts, tags } = await readSvg(page, await save('SVG', 'saved-names'));
  expect(texts).toContain(name);
  expect(tags).toEqual(['g', 'line', 'path', 'rect', 'svg', 'text', 'title']);
});
