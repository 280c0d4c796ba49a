/** Builds the HTML page around the browser's bundle. Data enters it only as JSON, never as markup. */

import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { packagePath } from '../../core/base/package.ts';
import type { Site } from './site.ts';

/**
 * One cell's details take up to 25 kB, so a report embeds only this many. The dashboard shows all
 * of them.
 */
const MAX_CELLS_IN_DEPTH = 100;
/** A whole log takes up to 1 MiB. */
const MAX_LOGS = 8;

/**
 * Numbers are cut to six digits. No figure is more precise, and further digits would double the
 * page's size.
 */
function pageJson(data: unknown): string {
  const shorten = (_: string, value: unknown): unknown =>
    typeof value === 'number' && !Number.isInteger(value) ? Number(value.toPrecision(6)) : value;
  return JSON.stringify(data, shorten).replaceAll('<', '\\u003c');
}

const PRELOAD = '<link rel="preload" as="script" href="data/overview.js">';

/** Whether this is the page of an export, which holds no results of its own. */
export function isSitePage(html: string): boolean {
  return html.includes(`${PRELOAD}\n<title>tokendyno</title>`);
}

/** Without `data`, the page loads what it needs from `data/` beside it. A live page has a dashboard behind it. */
export function renderPage(data?: Record<string, unknown>, { isLive = false } = {}): string {
  const [script, style, licenses = ''] = ['app.js', 'style.css', 'licenses.txt'].map((name) =>
    readFileSync(packagePath(`dist/web/${name}`), 'utf8'),
  );
  const scripts = `'sha256-${hash('sha256', String(script), 'base64')}'${data ? '' : " 'self' file:"}`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src ${scripts}; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
${data ? '' : PRELOAD}
<title>tokendyno</title>
<style>${style}</style>
</head>
<body${isLive ? ' data-live' : ''}>
<noscript>This page needs JavaScript. "tokendyno report" prints the same as text.</noscript>
${data ? `<script id="data" type="application/json">${pageJson(data)}</script>` : ''}
<script>${script}</script>
<script id="licenses" type="text/plain">
This page embeds the following libraries.

${licenses.replaceAll('<', '&lt;')}
</script>
</body>
</html>
`;
}

/** Renders the site as one file that works offline. */
export async function renderHtml(site: Site): Promise<string> {
  const data: Record<string, unknown> = {};
  for (const path of site.paths(MAX_CELLS_IN_DEPTH, MAX_LOGS)) data[path] = await site.get(path);
  return renderPage(data);
}
