/** Agents' sessions: one pass beside AIPerf's, and a thousand sessions on one core. */

import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { memoize, range, sumBy } from 'es-toolkit';
import { readTextFile } from '../src/core/base/text-file.ts';
import type { Cell } from '../src/core/schema/run.ts';
import type { Words } from './meter.ts';
import { aiperf, downloadTokenizer, TOKENIZER } from './peer-clients.ts';
import { startRecorder } from './recorder.ts';
import { CLI, type Rig, target } from './rig.ts';

const TRACES = resolve(process.env.TOKENDYNO_SHARED ?? '../shared', 'data/traces/weka');
const SESSIONS = 1000;
const SHORT_S = 20;

export async function sessionsBeside({ run, scratch }: Rig): Promise<boolean> {
  await downloadTokenizer();
  const { Tokenizer } = await import('@huggingface/tokenizers');
  const [definition, config] = ['tokenizer.json', 'tokenizer_config.json'].map((name) =>
    JSON.parse(readTextFile(join(TOKENIZER, name), 64)),
  );
  const encoder: { encode(text: string, options: object): { ids: number[] } } = new Tokenizer(
    definition,
    config,
  );
  const tokensOf = memoize(
    (text: string) => encoder.encode(text, { add_special_tokens: false }).ids,
  );

  const peer = aiperf(() => [
    ...[
      '--endpoint-type',
      'chat',
      '--streaming',
      '--custom-dataset-type',
      'weka_trace',
      '--input-file',
      TRACES,
    ],
    ...[
      '--random-seed',
      42,
      '--no-fixed-schedule',
      '--ignore-trace-delays',
      '--num-conversations',
      6,
    ],
  ]);
  const clients: Record<string, (url: string) => Words> = {
    tokendyno: (url) => [
      process.execPath,
      CLI,
      'bench',
      '--url',
      url,
      '--dataset',
      TRACES,
      '--think',
      '0s',
      '--concurrency',
      2,
      '--warmup',
      0,
    ],
    AIPerf: (url) =>
      peer.wordsFor({ url, model: 'recorder', streams: 2, requests: 0, warmup: 0, tokens: 0 }),
  };
  const rows = [];
  for (const [client, wordsFor] of Object.entries(clients)) {
    const { url, recorded, close } = await startRecorder({ tokensOf });
    const { cpuS, memoryMb } = await run(wordsFor(url), { folder: scratch }).finally(close);
    const sent = recorded.filter(({ isProbe }) => !isProbe);
    const input = sumBy(sent, ({ inputTokens }) => inputTokens);
    const output = sumBy(sent, ({ maxTokens }) => maxTokens);
    const hitPercent = (100 * sumBy(sent, ({ cachedTokens }) => cachedTokens)) / input;
    rows.push({ client, requests: sent.length, input, output, hitPercent, cpuS, memoryMb });
  }
  console.table(rows);

  const [own, other] = rows as [(typeof rows)[number], (typeof rows)[number]];
  return [
    ...(['requests', 'input', 'output', 'hitPercent'] as const).map((figure) => {
      const gap = own[figure] / other[figure] - 1;
      return target(
        `${figure} within 1% of AIPerf's`,
        `${(100 * gap).toFixed(2)}%`,
        Math.abs(gap) <= 0.01,
      );
    }),
    ...(['cpuS', 'memoryMb'] as const).map((figure) =>
      target(
        `${figure} at most a fifth of AIPerf's`,
        (own[figure] / other[figure]).toFixed(3),
        own[figure] <= other[figure] / 5,
      ),
    ),
  ].every(Boolean);
}

/** Each session has 200 requests with over 100,000 tokens each, whose replies take 1 s and are 9 s apart. */
function writeTraces(file: string): void {
  const lines = range(20).map((id) => {
    const requests = range(200).map((turn) => {
      const blocks = 1563 + 3 * turn;
      return {
        type: 's',
        t: 10 * turn,
        api_time: 1,
        model: 'm',
        in: 64 * blocks + 7,
        out: 100,
        hash_ids: range(blocks),
      };
    });
    return JSON.stringify({ id: `s${id}`, block_size: 64, system_tokens: 10_000, requests });
  });
  writeFileSync(file, lines.join('\n'));
}

export async function sessionsAtScale({ run, url, scratch }: Rig): Promise<boolean> {
  const dataset = join(scratch, 'traces.jsonl');
  writeTraces(dataset);
  const measure = async (seconds: number) => {
    const load = ['--concurrency', SESSIONS, '--duration', `${seconds}s`, '--session-warmup', 0];
    const { stdout, memoryMb, cpuS } = await run([
      process.execPath,
      CLI,
      'bench',
      '--json',
      '--url',
      url,
      '--dataset',
      dataset,
      ...load,
    ]);
    const { requests, metrics, verdict, findings, tokens }: Cell = JSON.parse(stdout).cells[0];
    const lagMs = metrics.wait_ms?.p99 ?? Number.NaN;
    const codes = findings.map(({ code }) => code);
    console.log(
      `${seconds} s: ${requests.ok} of ${requests.sent} requests with ${Math.round((tokens.input ?? 0) / requests.ok)} tokens, p99 lag ${lagMs} ms, ${memoryMb.toFixed(0)} MB, ${cpuS.toFixed(1)} s of CPU, ${verdict} ${codes.join(' ')}`,
    );
    return {
      sent: requests.sent,
      memoryMb,
      lagMs,
      isOnTime: requests.ok === requests.sent && !codes.includes('rate-missed'),
    };
  };
  const [short, long] = [await measure(SHORT_S), await measure(10 * SHORT_S)];
  const bytesEach = (1e6 * (long.memoryMb - short.memoryMb)) / (long.sent - short.sent);
  return [
    target(
      'on schedule',
      `p99 lag ${long.lagMs.toFixed(1)} ms`,
      short.isOnTime && long.isOnTime && long.lagMs < 50,
    ),
    target('under 1 GB', `${long.memoryMb.toFixed(0)} MB`, long.memoryMb < 1000),
    target(
      'under 1 kB more for each further request',
      `${bytesEach.toFixed(0)} bytes`,
      bytesEach < 1000,
    ),
  ].every(Boolean);
}
