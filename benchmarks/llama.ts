/** Starts the llama.cpp that `.ci/install-engines` installs, with the models that it converts. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';

export const LLAMA_BIN = resolve('.cache/llama.cpp/bin');
export const SMOL = resolve('examples/llama-cpp/.cache/HuggingFaceTB/SmolLM2-135M-Instruct');
export const TINY = resolve(
  process.env.TOKENDYNO_SHARED ?? '../shared',
  'data/llama-cpp/tiny.gguf',
);

export async function withLlama<Result>(
  model: string,
  flags: string,
  use: (url: string) => Promise<Result>,
): Promise<Result> {
  const holder = createServer().listen(0, '127.0.0.1');
  await once(holder, 'listening');
  const { port } = holder.address() as AddressInfo;
  await once(holder.close(), 'close');

  const args = [
    '-m',
    model,
    ...`--host 127.0.0.1 --port ${port} --offline --metrics ${flags}`.split(' '),
  ];
  const server = spawn(`${LLAMA_BIN}/llama-server`, args, { stdio: 'ignore' });
  const url = `http://127.0.0.1:${port}`;
  try {
    while (!(await fetch(`${url}/health`).catch(() => undefined))?.ok) {
      if (server.exitCode !== null)
        throw new Error(`llama-server ended with code ${server.exitCode}.`);
      await setTimeout(100);
    }
    return await use(url);
  } finally {
    server.kill('SIGKILL');
  }
}
