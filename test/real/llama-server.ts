import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { ROOT } from '../support/product.ts';
import { freePort } from '../support/scripted.ts';

/** A file of the outside data that these tests need. A missing one fails the test. */
export function shared(path) {
  const file = resolve(ROOT, process.env.TOKENDYNO_SHARED ?? '../shared', 'data', path);
  if (!existsSync(file)) throw new Error(`${file} is missing. See docs/architecture.md.`);
  return file;
}

/** The Python that .ci/run installs. */
export const PYTHON = join(ROOT, '.cache/python/bin/python');

/** With the engine that .ci/run installs. */
export const PATH = `${join(ROOT, '.cache/llama.cpp/bin')}:${process.env.PATH}`;

export async function startLlama(model = shared('llama-cpp/tiny.gguf'), flags = []) {
  const port = await freePort();
  const args = `--host 127.0.0.1 --port ${port} -t 1 -tb 1 --offline -c 2048 -np 4 --metrics`;
  const env = { ...process.env, PATH };
  const server = spawn('llama-server', ['-m', model, ...args.split(' '), ...flags], {
    env,
    stdio: 'ignore',
  });
  await once(server, 'spawn');
  onTestFinished(() => server.kill('SIGKILL'));

  const url = `http://127.0.0.1:${port}`;
  const isHealthy = () =>
    fetch(`${url}/health`).then(
      (answer) => answer.ok,
      () => false,
    );
  await vi.waitUntil(isHealthy, { timeout: 60_000 });
  return url;
}
