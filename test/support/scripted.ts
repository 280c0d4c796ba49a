/** A server that writes exactly the bytes that a test gives it. It imports nothing from src. */

import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { createServer as createTlsServer } from 'node:tls';
import { onTestFinished } from 'vitest';

export const event = (data) => `data: ${JSON.stringify(data)}\n\n`;
export const text = (text, more = {}) => event({ choices: [{ index: 0, text }], ...more });
export const delta = (delta) => event({ choices: [{ index: 0, delta }] });
export const finish = (reason = 'length', more = {}) =>
  event({ choices: [{ index: 0, text: '', finish_reason: reason }], ...more });
export const counts = (input, output, more = {}) => ({
  usage: { prompt_tokens: input, completion_tokens: output, ...more },
});
export const usage = (...args) => event({ choices: [], ...counts(...args) });
export const FIN = finish();
export const DONE = 'data: [DONE]\n\n';

/** One request, and the means to answer it. A token is a word. */
class Call {
  arrivedAt = performance.now();
  #hasHead = false;

  constructor(socket, head, body, isHttp10) {
    const [requestLine, ...lines] = head.split('\r\n');
    [this.method, this.target] = requestLine.split(' ');
    this.headers = Object.fromEntries(lines.map((line) => line.split(/: (.*)/, 2)));
    this.socket = socket;
    this.isHttp10 = isHttp10;
    this.body = body ? JSON.parse(body) : {};
    this.prompt = this.body.prompt ?? this.body.messages?.map(({ content }) => content).join(' ');
    this.inputTokens = this.prompt?.trim?.().split(/\s+/).length;
    const { max_tokens, max_completion_tokens, max_output_tokens } = this.body;
    this.maxTokens = max_tokens ?? max_completion_tokens ?? max_output_tokens ?? 1;
  }

  /** Waits until this long after the request arrived. */
  async at(ms) {
    while (performance.now() < this.arrivedAt + ms) {
      await setTimeout(Math.max(0, this.arrivedAt + ms - performance.now()));
    }
  }

  head() {
    if (this.#hasHead) return;
    this.#hasHead = true;
    const start = this.isHttp10
      ? 'HTTP/1.0 200 OK'
      : 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked';
    this.socket.write(`${start}\r\nContent-Type: text/event-stream\r\n\r\n`);
  }

  send(...parts) {
    this.head();
    const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
    const framed = this.isHttp10 ? [bytes] : [`${bytes.length.toString(16)}\r\n`, bytes, '\r\n'];
    this.socket.write(Buffer.concat(framed.map((part) => Buffer.from(part))));
  }

  /** Sends each piece for a read of its own. */
  async trickle(pieces, gapMs = 15) {
    for (const piece of pieces) {
      this.send(piece);
      await setTimeout(gapMs);
    }
  }

  end(...parts) {
    if (parts.length > 0) this.send(...parts);
    if (this.isHttp10) this.socket.end();
    else this.socket.write('0\r\n\r\n');
  }

  json(status, data, headers = '') {
    const body = typeof data === 'string' ? data : JSON.stringify(data);
    const length = Buffer.byteLength(body);
    this.socket.write(`HTTP/1.1 ${status} X\r\n${headers}Content-Length: ${length}\r\n\r\n${body}`);
  }

  /** A healthy reply. */
  async stream({ ttftMs = 0, gapMs = 0, input = this.inputTokens, more = {} } = {}) {
    for (let token = 0; token < this.maxTokens; token++) {
      await this.at(ttftMs + token * gapMs);
      this.send(text(' w'));
    }
    this.end(FIN, usage(input, this.maxTokens, more), DONE);
  }
}

/**
 * `script` answers measured requests, `probe` those for one token, `warm` those that warm the server,
 * and `get` the rest.
 * The server closes when the test ends.
 */
export async function serve(script = (call) => call.stream(), options = {}) {
  const {
    probe = (call) => call.stream(),
    warm = (call) => call.stream(),
    models = [{ id: 'scripted' }],
    get = (call) => call.json(call.target.includes('/v1/models') ? 200 : 404, { data: models }),
  } = options;
  const seen = { calls: [], probes: [], warming: [], gets: [], peak: 0 };
  const sockets = new Set();
  let active = 0;

  const answer = async (call) => {
    if (call.method === 'GET') return seen.gets.push(call) && get(call);
    if (call.headers['x-tokendyno-warm-up']) return seen.warming.push(call) && warm(call);
    if (call.maxTokens === 1 && !options.scriptsProbes)
      return seen.probes.push(call) && probe(call);
    call.nth = seen.calls.push(call);
    seen.peak = Math.max(seen.peak, ++active);
    await script(call);
    active--;
  };

  const onSocket = (socket) => {
    sockets.add(socket.setNoDelay().on('error', () => {}));
    let pending = '';
    let served = 0;
    socket.setEncoding('latin1').on('data', (data) => {
      pending += data;
      const headEnd = pending.indexOf('\r\n\r\n');
      const head = pending.slice(0, headEnd);
      const end = headEnd + 4 + Number(/content-length: (\d+)/i.exec(head)?.[1] ?? 0);
      if (!/^[A-Z]/.test(pending)) socket.destroy();
      if (headEnd < 0 || pending.length < end) return;

      const body = Buffer.from(pending.slice(headEnd + 4, end), 'latin1').toString();
      pending = pending.slice(end);
      answer(Object.assign(new Call(socket, head, body, options.http10), { served: served++ }));
    });
  };

  const server = options.tls ? createTlsServer(options.tls, onSocket) : createServer(onSocket);
  await once(server.listen(options.port ?? 0, '127.0.0.1'), 'listening');
  const close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(close);

  const { port } = server.address();
  return Object.assign(seen, {
    port,
    close,
    url: `${options.tls ? 'https' : 'http'}://127.0.0.1:${port}`,
  });
}

/** A port that was free a moment ago. */
export async function freePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}
