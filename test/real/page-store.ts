/** One store that has something for every view. The commands make it, against the simulator. */

import { execFile } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect } from 'vitest';
import { gitIn } from '../support/git.ts';
import { BUSY_MACHINE, CLI } from '../support/product.ts';
import { shared } from './llama-server.ts';

const sim = (flags) => ({ command: `tokendyno sim --port "$PORT" ${flags}` });

/** The line that matters comes first, and is far from the end that a message quotes. */
export const CRASH = {
  cause: 'torch.OutOfMemoryError: CUDA out of memory',
  start: 'Loading the weights',
  lines: 3000,
};

const request = (t, ...hash_ids) => ({ t, type: 'n', in: 64 * hash_ids.length, out: 8, hash_ids });
const subAgent = (agent_id, t, ...requests) => ({ type: 'subagent', agent_id, t, requests });

/** The first session has a main agent and two sub-agents, and the second has only a main agent. */
const SESSIONS = [
  [
    request(0, 1),
    subAgent('a', 0.1, request(0, 10), request(0.1, 10, 11)),
    subAgent('b', 0.1, request(0, 20)),
    request(0.4, 1, 2),
  ],
  [request(0, 1), request(0.1, 1, 2)],
];

const SUITES = {
  'shapes.yaml': {
    servers: { sim: { ...sim('--decode 2ms --max-batch 4'), power: 'echo 300' } },
    workloads: {
      spiky: {
        scenario: 'D(20,10)',
        load: { stages: 'calm=500ms:20,spike=500ms:200,after=1s:20' },
      },
      agents: { dataset: 'sessions.jsonl', load: { concurrency: 1 } },
      vectors: { scenario: 'D(20)', api: 'embeddings', load: { concurrency: [1, 4], requests: 8 } },
      whole: { scenario: 'D(20,8)', stream: false, load: { concurrency: [1, 4], requests: 8 } },
    },
  },
  'crash.yaml': {
    servers: {
      big: {
        command: `echo "${CRASH.start}"; echo "${CRASH.cause}"; seq ${CRASH.lines}; exit 1`,
      },
    },
    workloads: { chat: 'D(20,8)' },
    load: { concurrency: 2, requests: 2 },
  },
  'bisect.yaml': {
    servers: { s: { command: '. ./flags; exec tokendyno sim --port "$PORT" $FLAGS' } },
    workloads: { chat: 'D(20,8)' },
    load: { concurrency: 1, requests: 2 },
    repeats: 3,
    order: 'grouped',
    gates: { 'max-regression': { output_tokens_per_s: '20%' } },
  },
  'gated.yaml': {
    servers: {
      old: sim('--decode 2ms'),
      new: sim('--decode 12ms --fault quantised --fault crossed-replies=100%'),
    },
    workloads: {
      long: { scenario: 'D(1024,8)', load: { concurrency: 2, requests: 4 } },
      busy: { scenario: 'D(60,24)', verify: true, load: { concurrency: 16, requests: 16 } },
    },
    repeats: 3,
    order: 'grouped',
    baseline: 'old',
    gates: { 'max-regression': { output_tokens_per_s: '20%' } },
    parity: { record: { server: 'old', 'top-k': 20, prompts: 'prompts.txt' }, 'max-kl': 0.001 },
  },
};

/** Gives the address of the store's export, once the file's tests have begun. */
export function useStore() {
  const store = { url: '' };
  const cwd = mkdtempSync(join(tmpdir(), 'tokendyno-test-'));
  const write = (name, text) => writeFileSync(join(cwd, name), text);
  const command = (code, ...args) =>
    new Promise((resolve) => {
      execFile(process.execPath, [CLI, ...args], { cwd }, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, output: stdout + stderr }),
      );
    }).then((ended) => expect(ended.code, ended.output).toBe(code));

  beforeAll(async () => {
    for (const [name, suite] of Object.entries(SUITES))
      write(name, JSON.stringify({ audit: BUSY_MACHINE, ...suite }));
    write('prompts.txt', 'Once upon a time\nTo bake bread, you first\n');
    write(
      'sessions.jsonl',
      SESSIONS.map((requests, id) =>
        JSON.stringify({ id: `s${id}`, block_size: 64, requests }),
      ).join('\n'),
    );
    write('.gitignore', 'results\nsite\n');
    const { commit } = gitIn(cwd);
    for (const decode of ['1ms', '20ms']) {
      write('flags', `FLAGS="--decode ${decode}"`);
      store.culprit = commit();
    }

    const sweeps = shared('results/inferencex-h200-sweeps');
    const files = readdirSync(sweeps, { recursive: true })
      .filter((name) => /minimax_m25_vllm_[dt]ep8_isl(1024|2048)_osl128_/.test(name))
      .map((name) => join(sweeps, name));
    await command(0, 'import', ...files);
    // The gated run starts last, so that the store's summary is about it.
    await Promise.all([
      command(0, 'run', 'shapes.yaml'),
      command(0, 'bisect', 'bisect.yaml', '--good', 'main~1', '--bad', 'main'),
      command(3, 'run', 'crash.yaml').then(() => command(1, 'run', 'gated.yaml')),
    ]);
    await command(0, 'dashboard', '--export', 'site');
    store.url = pathToFileURL(join(cwd, 'site/index.html')).href;
  });
  afterAll(() => rmSync(cwd, { recursive: true, force: true }));
  return store;
}
