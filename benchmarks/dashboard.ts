/** How soon a large store is on the screen, and how large a report is. It needs `chromium` on the PATH. */

import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Browser, chromium } from 'playwright-core';
import { seededRandom } from '../src/core/base/random.ts';
import type { Cell, Run } from '../src/core/schema/run.ts';
import { saveRun } from '../src/core/store/inventory.ts';
import { digestOf, saveDigest } from '../src/report/site/digest.ts';
import { CLI, target } from './rig.ts';

/** This exists only in the page. */
declare const document: { querySelector(selector: string): unknown };

const NIGHTS = 100;
const CELLS = 100;
const ROUNDS = 5;
const BROWSER_START_MS = 2000;

/** Eight cells of three trials, with 300 requests in each trial. */
function measureTypical(scratch: string): Run {
  const server = { command: 'tokendyno sim --port "$PORT" --decode 1ms' };
  const suite = {
    servers: { a: server, b: server },
    workloads: { chat: { scenario: 'D(100,16)' } },
    load: { concurrency: [4, 8, 16, 32], requests: 300 },
    repeats: 3,
    baseline: 'a',
  };
  writeFileSync(join(scratch, 'suite.yaml'), JSON.stringify(suite));
  const args = [CLI, 'run', 'suite.yaml', '--json'];
  return JSON.parse(
    execFileSync(process.execPath, args, {
      cwd: scratch,
      encoding: 'utf8',
      stdio: ['ignore', 'pipe', 'ignore'],
    }),
  );
}

function fillStore(store: string, run: Run): void {
  const random = seededRandom('store');
  for (let night = 0; night < NIGHTS; night++) {
    const id = `night-${night}`;
    const cells = Array.from({ length: CELLS }, (_, at): Cell => {
      const cell = run.cells[at % 4] as Cell;
      const output_tokens_per_s = (cell.metrics.output_tokens_per_s ?? 0) * (1 + 0.05 * random());
      return {
        ...cell,
        server: `server-${(at >> 2) % 5}`,
        workload: `workload-${Math.floor(at / 20)}`,
        metrics: { ...cell.metrics, output_tokens_per_s },
      };
    });
    const provenance = {
      ...run.provenance,
      started_at: new Date(Date.UTC(2026, 0, night)).toISOString(),
    };
    const [folder, own] = [
      { id, path: join(store, id) },
      { ...run, id, provenance, cells, comparisons: [] },
    ];
    saveRun(folder, own);
    saveDigest(folder, digestOf(own));
  }
}

async function secondsToOpen(store: string, browser: Browser): Promise<number> {
  // Writing the store back to the disk, and the start of the browser's helpers, would each take a core.
  execFileSync('sync');
  const page = await browser.newPage();
  await sleep(BROWSER_START_MS);

  const startedAt = performance.now();
  const args = [CLI, 'dashboard', '--port', '0', '--json', '--out', store];
  const server = spawn(process.execPath, args);
  await page.goto(JSON.parse(String(await once(server.stdout, 'data'))).url);
  // A locator is polled only twice a second by then, whereas this is checked in each frame.
  await page.waitForFunction(() => document.querySelector('.chart svg'));
  const seconds = (performance.now() - startedAt) / 1000;
  server.kill();
  await page.close();
  return seconds;
}

export async function dashboard(scratch: string): Promise<boolean> {
  const run = measureTypical(scratch);
  const reportMb = statSync(join(scratch, 'results', run.id, 'report.html')).size / 1e6;
  const store = join(scratch, 'store');
  fillStore(store, run);

  const browser = await chromium.launch({
    executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
  });
  const seconds: number[] = [];
  for (let round = 0; round < ROUNDS; round++) seconds.push(await secondsToOpen(store, browser));
  // In a copy, as in a fresh checkout, every run.json has to be hashed.
  const copy = join(scratch, 'copy');
  cpSync(store, copy, { recursive: true });
  const copied = await secondsToOpen(copy, browser);
  for (const id of readdirSync(store)) rmSync(join(store, id, 'digest.json'));
  const bare = await secondsToOpen(store, browser);
  await browser.close();

  const figure = `${seconds.map((one) => one.toFixed(2)).join(', ')} s from the command's start to the first chart; ${copied.toFixed(2)} s in a copy; ${bare.toFixed(2)} s without digests`;
  return [
    target('a store of 10,000 cells opens in under 1.5 s', figure, Math.max(...seconds) < 1.5),
    target('a typical report is under 1.5 MB', `${reportMb.toFixed(2)} MB`, reportMb < 1.5),
  ].every(Boolean);
}
