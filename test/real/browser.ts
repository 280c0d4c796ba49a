/** Debian's Chromium, held to a quiet console and to requests for the page's own files. */

import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { ROOT } from '../support/product.ts';

export function useBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
    browser = await chromium.launch({ executablePath, args: ['--disable-quic', '--disable-gpu'] });
  });
  afterAll(() => browser.close());

  return async function open(url, options = {}) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
    page.setDefaultTimeout(15_000);
    const [errors, requests] = [[], []];
    page.on('console', (message) => errors.push(message.text()));
    page.on('pageerror', (error) => errors.push(error.stack));
    page.on('request', (request) => requests.push(request.url()));
    onTestFinished(async () => {
      await page.close();
      const home = new URL('.', url).href;
      expect([...errors, ...requests.filter((asked) => !asked.startsWith(home))]).toEqual([]);
    });
    await page.goto(url);
    await page.locator('.card').first().waitFor();

    return {
      page,
      requests,
      errors,
      go: (name) => page.getByRole('link', { name }).first().click(),
      choose: (name, value) => page.locator(`select[name="${name}"]`).selectOption(value),
      type: (name, text) =>
        page
          .locator(`input[name="${name}"]`)
          .fill(text)
          .then(() => page.keyboard.press('Enter')),
      sees: (text) => page.getByText(text).locator('visible=true').first().waitFor(),
      /** Reaches an element by the Tab key alone, and holds it to a focus ring that can be seen. */
      async tabTo(locator) {
        const target = await locator.elementHandle();
        const keyFor = (element) =>
          element === document.activeElement
            ? undefined
            : element.compareDocumentPosition(document.activeElement) &
                Node.DOCUMENT_POSITION_FOLLOWING
              ? 'Shift+Tab'
              : 'Tab';
        for (let presses = 0; presses < 300; presses++) {
          const key = await target.evaluate(keyFor);
          if (!key) break;
          await page.keyboard.press(key);
        }
        const ringOf = (element) =>
          element.matches(':focus') &&
          getComputedStyle(element.closest('.picker') ?? element).outlineStyle;
        expect(await target.evaluate(ringOf)).toBe('solid');
      },
      legend: () => expect.poll(() => page.locator('.legend li').allTextContents()),
      /** Saves the view's first chart, and gives the file. A copy goes beside the screenshots. */
      async save(format, name) {
        const [download] = await Promise.all([
          page.waitForEvent('download'),
          page
            .getByRole('button', { name: `Save as ${format}` })
            .first()
            .click(),
        ]);
        const path = join(ROOT, `.cache/screenshots/${name}.${format.toLowerCase()}`);
        await download.saveAs(path);
        return { name: download.suggestedFilename(), bytes: readFileSync(path) };
      },
      /** Also holds the view to its screen's width. */
      async shoot(name, { isSaved = true } = {}) {
        await page.waitForFunction(() => !document.querySelector('.chart:empty, [role=status]'));
        await page.mouse.move(0, 0);
        expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBe(
          0,
        );
        if (isSaved)
          await page.screenshot({
            path: join(ROOT, `.cache/screenshots/${name}.png`),
            fullPage: true,
          });
      },
    };
  };
}
