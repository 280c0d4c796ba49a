/** Every view, on a phone and a desktop, light and dark, by keyboard alone, and held to axe. */

import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import puppeteer from 'puppeteer-core';
import { expect, onTestFinished, test } from 'vitest';
import { useBrowser } from './browser.ts';
import { CRASH, useStore } from './page-store.ts';

const store = useStore();
const open = useBrowser();

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8');
/** These are the style sheet's colours of the page. */
const BACKGROUNDS = { light: 'rgb(244, 245, 247)', dark: 'rgb(15, 18, 22)' };

/** A theme changes only colours, so the dark one is held only to the rules about colour. */
const seriousFindings = (page, theme) =>
  page.evaluate(async (isDark) => {
    const { violations } = await axe.run({
      resultTypes: ['violations'],
      ...(isDark && { runOnly: ['cat.color'] }),
      rules: { 'color-contrast-enhanced': { enabled: false } },
    });
    return violations
      .filter(({ impact }) => impact === 'serious' || impact === 'critical')
      .map(({ id, nodes: [node] }) => `${id}: ${node.html.slice(0, 200)} ${node.failureSummary}`);
  }, theme === 'dark');

/** Each step is the view's name, the links that lead to it from the one before, and what it must show. */
const TOUR = [
  ['summary', [], [/^.Do not merge: /, 'What to do:', 'CUDA out of memory']],
  ['why', ['Why it failed'], [/Decode grew most/, 'Mean time of a request, ms']],
  ['cell', ['The cell over time'], ['Where the time went', 'Seconds into the trial']],
  ['curves', ['Curves'], ['Filter by server', 'Speed per user (median, tokens/s)']],
  ['compare', ['Compare'], ['The change in output throughput', 'new against old']],
  ['history', ['History'], [/^Output throughput at \d+ /]],
  ['checks', ['Checks'], ['Distance from']],
  ['distances', ['Distances'], ['KL divergence, nats; lower is better']],
  ['answers', ['Answers'], [/the marker that only .* was given/]],
  ['bisects', ['Bisects'], ['the culprit', 'What each run measured']],
  ['runs', ['Runs'], ['Filter by suite, server, commit or outcome']],
  ['crash', ['Summary', /^crash.yaml/], [/CUDA out of memory/]],
  ['log', ['The whole log of big'], [new RegExp(`${CRASH.start}[^]*\\b${CRASH.lines}\\b`)]],
  ['run', ['Summary', /^shapes.yaml/], ['spiky, by stage', 'whole: 20 in, 8 out']],
  [
    'stages',
    [['spiky', /requests\/s|stage/]],
    ['┅ offered', '━ queued', 'Requests/s offered', /^spike$/],
  ],
  [
    'sessions',
    [/^run of/, ['agents', '1 user']],
    ['Sub-agent 2', 'Session 1: 5 requests of 3 agents'],
  ],
];

test.each([390, 1280])('every view works by keyboard at %i pixels', async (width) => {
  const { page, sees, shoot, tabTo } = await open(store.url, { viewport: { width, height: 800 } });
  await page.evaluate(AXE);
  for (const [view, links, texts] of TOUR) {
    for (const link of links) {
      const [card, name] = Array.isArray(link) ? link : [undefined, link];
      const within = card
        ? page
            .locator('.card', { has: page.locator(`h2:text-matches("^${card}")`) })
            .locator('table')
        : page;
      await tabTo(within.getByRole('link', { name }).first());
      await page.keyboard.press('Enter');
    }
    for (const text of texts) await sees(text);
    for (const theme of ['light', 'dark']) {
      await page.emulateMedia({ colorScheme: theme });
      await shoot(`${view}-${width}-${theme}`, { isSaved: false });
      const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
      expect(background).toBe(BACKGROUNDS[theme]);
      expect.soft(await seriousFindings(page, theme), `${view}, ${theme}`).toEqual([]);
    }
  }

  await tabTo(page.locator('select[name=session]'));
  await page.keyboard.press('ArrowDown');
  await page.locator('.picker > span', { hasText: 'Session 2: 2 requests of 1 agent' }).waitFor();
  await page.getByText('Sub-agent 1').waitFor({ state: 'detached' });
});

test('on a phone, definitions and tooltips stay on the screen, and no picker is cut off', async () => {
  const { page, go, tabTo, shoot } = await open(store.url, {
    viewport: { width: 390, height: 700 },
  });
  const tooltip = page.getByRole('tooltip');
  const expectOnScreen = async (text) => {
    await tooltip.filter({ hasText: text }).waitFor();
    const { x, y, width, height } = await tooltip.boundingBox();
    expect([x >= 0, y >= 0, x + width <= 390, y + height <= 700]).not.toContain(false);
  };

  await go('Compare');
  const term = page.locator('h2 .term', { hasText: 'output throughput' });
  await tabTo(term);
  await expectOnScreen('The tokens that the server generated each second');
  await page.keyboard.press('Escape');
  await tooltip.waitFor({ state: 'hidden' });
  await page
    .locator('.term', { hasText: /^interval$/i })
    .first()
    .hover();
  await expectOnScreen('95% confidence');
  const isCut = (all) =>
    all.map((one) => one.scrollWidth > one.clientWidth || one.getBoundingClientRect().right > 390);
  expect(new Set(await page.locator('.picker').evaluateAll(isCut))).toEqual(new Set([false]));

  await go('Curves');
  await shoot('phone-curves');
  const points = await page.locator('.chart a').all();
  expect(points.length).toBeGreaterThan(4);
  for (const point of points) {
    await point.hover({ force: true });
    await expectOnScreen('Speed per user');
  }
  await page.mouse.move(0, 0);
  await tabTo(points[1]);
  await expectOnScreen((await points[1].getAttribute('aria-label')).split('\n')[1]);
});

test("a cell's panels share one time axis, on which the stages lie", async () => {
  const { page, go, sees } = await open(store.url);
  await go(/^shapes.yaml/);
  await page
    .locator('.card', { hasText: /^spiky/ })
    .locator('table a')
    .first()
    .click();
  await sees('Seconds into the trial');
  const drawn = await page.locator('svg[aria-label="The trial over time"]').evaluate((svg) => {
    const seconds = (x) => svg.scale('x').invert(x);
    const peakOf = (name) => {
      const path = svg.querySelector(`[aria-description="${name}"] > g > path`);
      const points = Array.from({ length: 200 }, (_, at) =>
        path.getPointAtLength((at * path.getTotalLength()) / 199),
      );
      return seconds(points.reduce((a, b) => (b.y < a.y ? b : a)).x);
    };
    return {
      stages: [...svg.querySelectorAll('[aria-description=stages] rect')].map((rect) =>
        seconds(rect.x.baseVal.value),
      ),
      peaks: ['Requests, offered', 'Load, in flight', 'Median latency, first token'].map(peakOf),
    };
  });
  expect(drawn.stages).toEqual([0, 0.5, 1].map((start) => expect.closeTo(start, 2)));
  // The spike offers more than four slots can serve, so the queue is longest near its end.
  for (const peak of drawn.peaks) expect(peak).toSatisfy((at) => at > 0.5 && at < 1.5);
});

test.each([
  ['vectors', 'Inputs per second', 'Inputs per second'],
  ['whole', 'Output throughput (tokens/s)', 'Output throughput'],
])('the cells of %s open on axes that they have', async (workload, y, tile) => {
  const { page, sees } = await open(`${store.url}#view=curves&workload=${workload}`);
  await page.locator(`svg[aria-label="${y} against End-to-end latency (median, ms)"]`).waitFor();
  expect(await page.locator('.chart a').count()).toBe(2);
  await page.locator('table a').first().click();
  for (const text of ['━ whole reply', 'waiting for the reply']) await sees(text);
  expect(await page.locator('.tiles dt').allTextContents()).toEqual(
    expect.arrayContaining([tile, 'Median end-to-end latency']),
  );
  expect(await page.locator('.chart').allTextContents()).not.toContainEqual(
    expect.stringContaining('first token'),
  );
});

test('runs can be told apart and searched, and a filter that hides everything says so', async () => {
  const { page, go, type, sees } = await open(`${store.url}#view=compare`);
  const options = page.locator('select[name=b] option');
  await options.first().waitFor({ state: 'attached' });
  const texts = await options.allTextContents();
  expect(new Set(texts).size).toBe(texts.length);
  await page.locator('input[name=b-search]').fill('crash big');
  await sees('1 found');
  // The run that is chosen stays in the list.
  expect(await options.allTextContents()).toEqual([
    expect.stringContaining('gated.yaml'),
    expect.stringContaining('crash.yaml'),
  ]);

  for (const [view, field, message] of [
    ['Curves', 'server', 'matches the server "zebra"'],
    ['Runs', 'find', 'No run matches "zebra"'],
  ]) {
    await go(view);
    await type(field, 'zebra');
    await sees(message);
    await go(/^Clear the filter/);
    await page.locator('tbody tr').first().waitFor();
  }
});

test('the main views work in Firefox', async () => {
  const executablePath = execFileSync('which', ['firefox-esr'], { encoding: 'utf8' }).trim();
  const browser = await puppeteer.launch({ browser: 'firefox', executablePath });
  onTestFinished(() => browser.close());
  // The first tab leaves the focus in the address bar, so it gets no focus events.
  const page = await browser.newPage();
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.message));

  for (const [width, theme] of [
    [1280, 'light'],
    [390, 'dark'],
  ]) {
    await page.setViewport({ width, height: 800 });
    await page.goto(`${store.url}#theme=${theme}`);
    for (const [link, chart] of [
      ['Summary', 'against Speed per user'],
      ['Why', "Where a request's time went"],
      ['The cell over time', 'The trial over time'],
      ['Curves', 'against Speed per user'],
      ['Compare', 'The change in output throughput'],
      ['History', 'over time'],
    ]) {
      await (await page.waitForSelector(`::-p-xpath(//a[starts-with(., "${link}")])`)).focus();
      await page.keyboard.press('Enter');
      await page.waitForSelector(`.chart svg[aria-label*="${chart}"]`);
      const seen = await page.evaluate(() => ({
        overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
        background: getComputedStyle(document.body).backgroundColor,
        isDrawn: document.querySelector('.chart svg').getBBox().width > 200,
      }));
      expect(seen, link).toEqual({ overflow: 0, background: BACKGROUNDS[theme], isDrawn: true });
    }
    await page.focus('select[name=metric]');
    await page.keyboard.press('Tab');
    await page.waitForSelector('[role=tooltip]::-p-text(generated each second)', { visible: true });
  }
  expect(errors).toEqual([]);
});
