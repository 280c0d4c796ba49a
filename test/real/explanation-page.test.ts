/** A failed gate and a failed check explain themselves on the page. Screenshots go to .cache/screenshots. */

import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { committed } from '../support/revisions.ts';
import { useBrowser } from './browser.ts';

const open = useBrowser();

const HOSTILE = '<img src=x onerror=alert()><b>bold';
const SECRET_LINES = [
  "args: api_key='plainsecret-a' --password plainsecret-b",
  'Authorization: Bearer plainsecret-c',
  'ADMIN_PASSWORD=plainsecret-d',
  'WARNING config {"token": "plainsecret-e"}',
];

test("the page explains both failures, with a server's words as text and without its secrets", async () => {
  const command = '. ./settings.sh; exec tokendyno sim --port "$PORT" $FLAGS';
  const suite = committed(
    {
      servers: { s: { command } },
      repeats: 3,
      gates: { threshold: { 'e2e_ms.mean': '50%' } },
      parity: { record: { baseline: true } },
    },
    {
      'settings.sh': 'FLAGS="--decode 1ms"',
      'said.txt': `${[HOSTILE, ...SECRET_LINES].join('\n')}\n`,
    },
  );
  suite.git('checkout', '-qb', 'change');
  suite.write('settings.sh', 'FLAGS="--decode 10ms --weights 1"; cat said.txt');
  suite.git('commit', '-qam', `Slow down ${HOSTILE}`);
  const { code, json } = await suite.against();
  expect(code).toBe(1);
  for (const file of ['run.json', 'summary.md', 'report.html'])
    expect(suite.read(`results/${json.id}/${file}`)).not.toContain('plainsecret');

  const report = join(suite.cwd, 'results', json.id, 'report.html');
  const { page, sees, shoot } = await open(pathToFileURL(report).href);
  await sees(/^Why s .*at \d+ users?.* failed$/);
  await sees('setting decode: 1 → 10');
  await sees('Why s parity baseline failed');
  await sees(`Slow down ${HOSTILE}`);
  await sees(`${HOSTILE} args: api_key='[redacted]'`);
  expect(await page.locator('img[src=x], b:text("bold")').count()).toBe(0);
  await shoot('explanations');
}, 120_000);
