/** Sends untimed requests. They use the same proxy, certificates and headers as measured ones. */

import { once } from 'node:events';
import { type IncomingHttpHeaders, type IncomingMessage, request } from 'node:http';
import { messageOf } from '../../core/base/errors.ts';
import { redact } from '../../core/base/redact.ts';
import { formatDuration } from '../../core/format/numbers.ts';
import { excerpt } from '../../core/format/text.ts';
import type { Failure } from '../../core/schema/record.ts';
import { type Endpoint, routeTo } from './endpoint.ts';
import { connectFailure } from './exchange.ts';
import { serverMessage } from './server-message.ts';
import { openSocket } from './socket.ts';

export interface Question {
  /** The route is relative to `/v1`, as `/models` is. */
  route: string;
  /** The route is beside `/v1`, like `/metrics`. */
  isAtRoot?: boolean;
  /** A request with a body is a POST, unless `method` is given. */
  body?: object;
  method?: string;
  timeoutMs: number;
}

export interface Answer {
  body: string;
  serverHeader: string;
  /** These are absent if no whole answer came. */
  headers?: IncomingHttpHeaders;
  /** Any status but 200 also counts as a failure. */
  failure?: Failure;
  /** Where a redirect that was not followed leads. */
  location?: string;
}

const MAX_BODY_MIB = 64;
const MAX_REDIRECTS = 5;

/**
 * Reports a failure in the answer, and throws only if `signal` aborts. A GET follows redirects, but
 * only within the endpoint's origin, since its headers and query may hold keys.
 */
export async function ask(
  endpoint: Endpoint,
  question: Question,
  signal: AbortSignal,
  redirectsLeft = MAX_REDIRECTS,
): Promise<Answer> {
  const answer = await send(endpoint, question, signal);
  signal.throwIfAborted();
  if ('cause' in answer) return { body: '', serverHeader: '', failure: answer };

  const { location } = answer;
  if (location === undefined || question.body || redirectsLeft === 0) return answer;
  const { origin } = new URL(endpoint.url);
  const asked = new URL(routeTo(endpoint, question.route, question.isAtRoot).target, origin).href;
  const next = URL.canParse(location, asked) ? new URL(location, asked) : undefined;
  if (next?.origin !== origin) return answer;

  const moved = { ...endpoint, basePath: '', query: next.search || endpoint.query };
  return ask(moved, { ...question, route: next.pathname }, signal, redirectsLeft - 1);
}

async function send(
  endpoint: Endpoint,
  question: Question,
  signal: AbortSignal,
): Promise<Answer | Failure> {
  const { secrets } = endpoint;
  const socket = await openSocket(endpoint, signal).catch((error) =>
    connectFailure(error, secrets),
  );
  if ('cause' in socket) return socket;

  const timeout = AbortSignal.timeout(question.timeoutMs);
  try {
    const { target: path, headers } = routeTo(endpoint, question.route, question.isAtRoot);
    const asking = request({
      path,
      method: question.method ?? (question.body ? 'POST' : 'GET'),
      headers: { ...(question.body && { 'content-type': 'application/json' }), ...headers },
      createConnection: () => socket,
      // Node's strict parser refuses a folded header. The socket carries only this one answer.
      insecureHTTPParser: true,
      signal: AbortSignal.any([signal, timeout]),
    });
    asking.on('error', () => {}).end(JSON.stringify(question.body));
    const [response] = (await once(asking, 'response')) as [IncomingMessage];

    let body = '';
    for await (const text of response.setEncoding('utf8')) {
      body += text;
      if (body.length > MAX_BODY_MIB * 2 ** 20)
        throw new Error(`the answer is over ${MAX_BODY_MIB} MiB`);
    }
    const status = response.statusCode ?? 0;
    const serverHeader = String(response.headers.server ?? '');
    if (status === 200) return { body, serverHeader, headers: response.headers };

    const message = `HTTP ${status} ${excerpt(redact(serverMessage(body), secrets), 200)}`.trim();
    return {
      body,
      serverHeader,
      headers: response.headers,
      failure: { cause: 'http-error', http_status: status, message },
      location: status >= 300 && status < 400 ? response.headers.location : undefined,
    };
  } catch (error) {
    return timeout.aborted
      ? { cause: 'request-timeout', message: `no answer in ${formatDuration(question.timeoutMs)}` }
      : { cause: 'disconnected', message: messageOf(error) };
  } finally {
    socket.destroy();
  }
}
