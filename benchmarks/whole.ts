/** Replies that come whole: how many a client takes on one core, and how exactly it times them. */

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Cell } from '../src/core/schema/run.ts';
import { meanOf } from '../src/core/stats/moments.ts';
import { type Client, INPUT_TOKENS } from './clients.ts';
import type { Words } from './meter.ts';
import { aiperf, downloadTokenizer, rustPeers, TOKENIZER } from './peer-clients.ts';
import { CLI, median, type Rig, target } from './rig.ts';

const USERS = 64;
const ROUNDS = Number(process.env.TOKENDYNO_ROUNDS ?? 3);
const REQUESTS = { own: 30_000, aiperf: 2000 };
const OPEN_LOOP_S = 5;

const WORK = {
  'unstreamed chat': {
    own: ['--no-stream', '--scenario', `D(${INPUT_TOKENS},100)`],
    aiperf: ['--endpoint-type', 'chat', '--isl', INPUT_TOKENS, '--osl', 100],
  },
  embeddings: {
    own: ['--api', 'embeddings', '--scenario', `D(${INPUT_TOKENS})`],
    aiperf: ['--endpoint-type', 'embeddings', '--isl', INPUT_TOKENS],
  },
};

function tokendyno(work: Words): Client {
  return {
    name: 'tokendyno',
    wordsFor: ({ url, requests }) => [
      process.execPath,
      CLI,
      'bench',
      '--json',
      '--url',
      url,
      '--requests',
      requests,
      ...work,
    ],
    read: (_, stdout) => JSON.parse(stdout).cells[0],
  };
}

/** It stops its clock at the headers, and checks no vector. */
function rust(): Client {
  const { name, env, wordsFor } = rustPeers()[0] as Client;
  return {
    name,
    env,
    wordsFor: (job) => [
      ...wordsFor(job).slice(0, 3),
      ...['--base-url', job.url, '--backend', 'openai-embeddings', '--endpoint', '/v1/embeddings'],
      ...['--model', job.model, '--tokenizer', TOKENIZER, '--dataset-name', 'random'],
      ...[
        '--random-input-len',
        INPUT_TOKENS,
        '--max-concurrency',
        job.streams,
        '--num-prompts',
        job.requests,
      ],
      ...[
        '--ready-check-timeout-sec',
        0,
        '--disable-tqdm',
        '--save-result',
        '--result-filename',
        'result.json',
      ],
    ],
    read: (folder) => ({
      metrics: {
        requests_per_s: JSON.parse(readFileSync(join(folder, 'result.json'), 'utf8'))
          .request_throughput,
      },
    }),
  };
}

export async function whole(rig: Rig): Promise<boolean> {
  await downloadTokenizer();
  const met: boolean[] = [];
  for (const [name, work] of Object.entries(WORK)) {
    const clients: [Client, number][] = [
      [tokendyno([...work.own, '--concurrency', USERS]), REQUESTS.own],
      [aiperf(({ requests }) => [...work.aiperf, '--request-count', requests]), REQUESTS.aiperf],
    ];
    if (name === 'embeddings') clients.push([rust(), REQUESTS.own]);
    const rates = clients.map((): number[] => []);
    for (let round = 0; round < ROUNDS; round++)
      for (const [at, [client, requests]] of clients.entries())
        rates[at]?.push(
          (await rig.ask(client, { streams: USERS, requests })).cell.metrics.requests_per_s ?? 0,
        );
    const [own = 0, peer = 0] = rates.map(median);
    console.log(
      `${name}: ${clients.map(([client], at) => `${client.name} ${median(rates[at] ?? []).toFixed(0)}/s`).join(', ')}`,
    );
    met.push(
      target(
        "at least five times AIPerf's rate",
        `${(own / peer).toFixed(1)} times`,
        own >= 5 * peer,
      ),
    );

    const errors: number[] = [];
    for (let round = 0; round < ROUNDS; round++)
      errors.push(await errorAt(Math.round(own / 2), work.own, rig));
    met.push(
      target(
        'error in mean E2E under 0.2 ms at half of that',
        `${median(errors).toFixed(3)} ms`,
        Math.abs(median(errors)) < 0.2,
      ),
    );
  }
  return met.every(Boolean);
}

/** The pacer cannot tell probes for embeddings from the load, so only its last replies count. */
async function errorAt(rate: number, work: Words, { ask, url }: Rig): Promise<number> {
  const requests = rate * OPEN_LOOP_S;
  await fetch(`${url}/truth`);
  const { cell } = await ask(tokendyno([...work, '--rate', rate]), { streams: 0, requests });
  const replies = (await (await fetch(`${url}/replies`)).text()).trim().split('\n');
  const trueMs = meanOf(replies.slice(-requests).map((line) => Number(line.split(' ')[1])));
  const { metrics, verdict, findings } = cell as Cell;
  console.log(
    `  ${metrics.sent_per_s?.toFixed(0)}/s: ${metrics.e2e_ms?.mean} ms, truly ${trueMs.toFixed(4)}; ${verdict} ${findings.map(({ code }) => code).join(' ')}`,
  );
  return (metrics.e2e_ms?.mean ?? Number.NaN) - trueMs;
}
