/**
 * Serves a site, or exports it to a folder. A request's path is only looked up in the site, and
 * never opens a file.
 */

import { once } from 'node:events';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { isIP } from 'node:net';
import { dirname, join } from 'node:path';
import { globSync } from 'tinyglobby';
import { messageOf, UsageError } from '../../core/base/errors.ts';
import { checkOutput } from '../../core/base/output-file.ts';
import { writeTextFile } from '../../core/base/text-file.ts';
import { isSitePage, renderPage } from './html.ts';
import type { Site } from './site.ts';

/** Data is delivered as a script, because a page that is opened from a file is not allowed to fetch. */
async function scriptOf(site: Site, path: string): Promise<string> {
  // A browser parses JSON in a string much faster than the same data as code.
  const words = [path, JSON.stringify((await site.get(path)) ?? null)];
  return `tokendynoData(...${JSON.stringify(words)});\n`;
}

/**
 * Guards against DNS rebinding, in which another site points its own name at this machine to read
 * from it.
 */
function isMeantForUs({ headers }: IncomingMessage, host: string): boolean {
  const name = (headers.host ?? '').replace(/:\d+$|[[\]]/g, '');
  const isLocal = /^(127\.|::1$|localhost$)/.test(host);
  return !isLocal || name === 'localhost' || isIP(name) !== 0;
}

export async function serveSite(
  current: () => Promise<Site>,
  host: string,
  port: number,
): Promise<Server> {
  const page = renderPage(undefined, { isLive: true });
  // The store is read while the browser loads the page. A failure is told to the page that asks.
  let site = current();
  site.catch(() => {});
  const answer = async (
    request: IncomingMessage,
  ): Promise<[status: number, type: string, body: string]> => {
    if (!isMeantForUs(request, host))
      return [403, 'plain', 'Open it by its address, or as localhost.'];
    if (request.method !== 'GET' && request.method !== 'HEAD')
      return [405, 'plain', 'It is read-only.'];
    const [route] = (request.url ?? '').split('?');
    if (route === '/' || route === '/index.html') return [200, 'html', page];
    const path = /^\/data\/([\w./-]+)\.js$/.exec(route ?? '')?.[1];
    if (path === 'overview') site = current();
    return path
      ? [200, 'javascript', await scriptOf(await site, path)]
      : [404, 'plain', 'Not found.'];
  };

  const server = createServer(async (request, response) => {
    const [status, type, body] = await answer(request).catch(
      (error: unknown) => [500, 'plain', messageOf(error)] as const,
    );
    response.writeHead(status, {
      'content-type': `text/${type}; charset=utf-8`,
      'cache-control': 'no-store',
      'cross-origin-resource-policy': 'same-origin',
      'x-content-type-options': 'nosniff',
    });
    response.end(body);
  });
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw new UsageError(`cannot listen: ${messageOf(error)}. Choose another --port or --host.`);
  });
  return server;
}

function isDataScript(text: string): boolean {
  return text.startsWith('tokendynoData(');
}

export async function exportSite(site: Site, folder: string, force = false): Promise<void> {
  const page = join(folder, 'index.html');
  const fileOf = (path: string): string => join(folder, 'data', `${path}.js`);
  checkOutput(page, { inputs: [], isEarlierOutput: isSitePage, force });
  for (const path of site.paths())
    checkOutput(fileOf(path), { inputs: [], isEarlierOutput: isDataScript, force });

  writeTextFile(page, renderPage());
  // A run that has left the store must not stay published.
  const search = { cwd: folder, absolute: true, followSymbolicLinks: false };
  for (const file of globSync('data/{run,cell,history,log,bisect}/**/*.js', search))
    if (isDataScript(readFileSync(file, 'utf8'))) rmSync(file);
  for (const path of site.paths()) {
    const file = fileOf(path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, await scriptOf(site, path));
  }
}
