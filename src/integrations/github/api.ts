/** A client for GitHub's REST API, which follows its documented paging and rate limits. */

import * as z from 'zod';
import { sleep } from '../../core/base/clock.ts';
import { ServerError, UsageError } from '../../core/base/errors.ts';
import { VERSION } from '../../core/base/package.ts';
import type { Environment } from '../../core/base/variables.ts';
import { formatDuration } from '../../core/format/numbers.ts';
import { type Endpoint, resolveEndpoint } from '../../measure/transport/endpoint.ts';
import { type Answer, ask } from '../../measure/transport/http.ts';
import { proxyFor } from './proxy.ts';
import { permissionAdvice, reasonIn } from './refusal.ts';

export class GitHubError extends ServerError {
  /** It is absent if no answer came. */
  readonly status: number | undefined;

  constructor(status: number | undefined, message: string) {
    super(message);
    this.status = status;
  }
}

const MAX_TRIES = 5;
const MAX_WAIT_MS = 15 * 60_000;
const MAX_PAGES = 100;
const TIMEOUT_MS = 30_000;
const RETRY_STEP_MS = 500;

/** GitHub's documentation asks for this wait when a rate limit names no time. */
const SECONDARY_WAIT_MS = 60_000;

export class GitHub {
  /** The path of the repository, such as `/repos/owner/name`. */
  readonly repository: string;
  readonly #base: string;
  readonly #endpoint: Endpoint;
  readonly #warn: (message: string) => void;

  constructor(env: Environment, warn: (message: string) => void) {
    const { GITHUB_TOKEN, GITHUB_REPOSITORY, GITHUB_API_URL = 'https://api.github.com' } = env;
    if (!GITHUB_TOKEN || !GITHUB_REPOSITORY)
      throw new UsageError(
        'this needs GITHUB_TOKEN and GITHUB_REPOSITORY, as a workflow has them.',
      );
    this.repository = `/repos/${GITHUB_REPOSITORY}`;
    this.#base = GITHUB_API_URL.replace(/\/$/, '');
    if (!URL.canParse(this.#base))
      throw new UsageError('GITHUB_API_URL is not a URL like https://api.github.com.');
    const url = new URL(this.#base);
    const headers = {
      accept: 'application/vnd.github+json',
      authorization: `Bearer ${GITHUB_TOKEN}`,
      'user-agent': `tokendyno/${VERSION}`,
      'x-github-api-version': '2022-11-28',
    };
    const connection = { url: url.origin, proxy: proxyFor(url, env), headers };
    this.#endpoint = { ...resolveEndpoint(connection, {}), basePath: '' };
    this.#warn = warn;
  }

  async get<Value>(path: string, shape: z.ZodType<Value>): Promise<Value> {
    return dataIn(await this.#request('GET', this.#base + path), path, shape);
  }

  async send(method: 'POST' | 'PATCH', path: string, body: object): Promise<void> {
    await this.#request(method, this.#base + path, body);
  }

  /** Posts the body, and resolves to the id of what that has made. */
  async create(path: string, body: object): Promise<number> {
    const answer = await this.#request('POST', this.#base + path, body);
    return dataIn(answer, path, z.object({ id: z.int() })).id;
  }

  /** `shape` gives the items of one page. */
  async list<Item>(path: string, shape: z.ZodType<Item[]>): Promise<Item[]> {
    const items: Item[] = [];
    let url: string | undefined =
      `${this.#base}${path}${path.includes('?') ? '&' : '?'}per_page=100`;
    for (let page = 0; url; page++) {
      if (page === MAX_PAGES || !url.startsWith(`${this.#base}/`))
        throw new ServerError(`GitHub's pages of ${path} do not end, or lead elsewhere.`);
      const answer = await this.#request('GET', url);
      items.push(...dataIn(answer, path, shape));
      url = /<([^>]+)>;\s*rel="next"/.exec(String(answer.headers?.link))?.[1];
    }
    return items;
  }

  async #request(method: string, address: string, body?: object): Promise<Answer> {
    const { signal } = new AbortController();
    let url = new URL(address);
    for (let tries = 1; ; tries++) {
      const question = { route: url.pathname + url.search, method, body, timeoutMs: TIMEOUT_MS };
      const answer = await ask(this.#endpoint, question, signal);
      const { failure, location = '' } = answer;
      const status = failure?.http_status;
      if (!failure || (status && status < 300)) return answer;
      // A renamed repository redirects writes with 307, and `ask` follows only reads.
      if (status === 307 && location.startsWith(`${this.#base}/`) && tries < MAX_TRIES) {
        url = new URL(location);
        continue;
      }

      const request = `${method} ${url.pathname}`;
      const { proxy } = this.#endpoint;
      const problem = status
        ? `GitHub answered ${request} with ${status} ${reasonIn(answer)}`.trim()
        : `cannot reach GitHub${proxy ? ` through the proxy ${proxy.url}` : ''} for ${request}: ${failure.message}`;
      // A POST that was dropped, or that failed on GitHub's side, may still have taken effect.
      const isRepeatable = (!status || status >= 500) && method !== 'POST';
      const waitMs =
        rateLimitWaitMs(answer, tries) ?? (isRepeatable ? RETRY_STEP_MS * tries : undefined);
      if (waitMs === undefined) {
        const advice = status === 403 ? ` ${permissionAdvice(request, answer)}` : '';
        throw new GitHubError(status, `${problem}.${advice}`);
      }
      if (tries === MAX_TRIES || waitMs > MAX_WAIT_MS)
        throw new ServerError(`${problem}. Try again in ${formatDuration(waitMs)}.`);
      this.#warn(`${problem}. Waiting ${formatDuration(waitMs)}.`);
      await sleep(waitMs);
    }
  }
}

function dataIn<Value>({ body }: Answer, path: string, shape: z.ZodType<Value>): Value {
  try {
    return shape.parse(JSON.parse(body));
  } catch {
    throw new ServerError(
      `the answer from ${path} is not what GitHub documents. A proxy may have answered in its place. Check GITHUB_API_URL and https_proxy.`,
    );
  }
}

function rateLimitWaitMs(answer: Answer, tries: number): number | undefined {
  const { failure, headers = {} } = answer;
  const status = failure?.http_status;
  if (status !== 403 && status !== 429) return undefined;
  if (Number(headers['retry-after']) > 0) return 1000 * Number(headers['retry-after']);
  if (headers['x-ratelimit-remaining'] === '0')
    return Math.max(1000, 1000 * Number(headers['x-ratelimit-reset'] ?? 0) - Date.now());
  return status === 429 || /rate limit/i.test(reasonIn(answer))
    ? SECONDARY_WAIT_MS * 2 ** (tries - 1)
    : undefined;
}

/** Returns a handler for `catch` that lets these statuses pass, and throws any other error again. */
export function ignoring(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof GitHubError && statuses.includes(error.status ?? 0))) throw error;
  };
}
