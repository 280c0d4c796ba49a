/** One job, as tokendyno and the C floor are told to do it. `peer-clients.ts` has the other tools. */

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { RequestRecord } from '../src/core/schema/record.ts';
import type { Words } from './meter.ts';
import { CLI, type Reading, type Rig } from './rig.ts';

export const INPUT_TOKENS = 100;

/** A closed loop on the chat API. */
export interface Job {
  url: string;
  model: string;
  streams: number;
  requests: number;
  /** Requests before those. */
  warmup: number;
  inputTokens?: number;
  /** Of each reply. */
  tokens: number;
}

export interface Client {
  name: string;
  env?: Record<string, string>;
  wordsFor(job: Job): Words;
  /** `folder` is the one that it ran in. */
  read(folder: string, stdout: string): Reading['cell'];
  /** Gives each measured request's TTFT, in the order of their sending. */
  readTtftsMs?(folder: string, stdout: string): number[];
}

/** `prefix` is a command to run it under. */
export function tokendyno(prefix: Words = []): Client {
  return {
    name: 'tokendyno',
    wordsFor: ({ url, streams, requests, warmup, tokens, inputTokens = INPUT_TOKENS }) => [
      ...[...prefix, process.execPath, CLI, 'bench', '--json', '--url', url],
      ...['--scenario', `D(${inputTokens},${tokens})`],
      ...['--concurrency', streams, '--requests', requests, '--warmup', warmup],
    ],
    read: (_, stdout) => JSON.parse(stdout).cells[0],
    readTtftsMs(folder, stdout) {
      const { id, cells } = JSON.parse(stdout);
      return readFileSync(join(folder, 'results', id, cells[0].trials[0].records), 'utf8')
        .trim()
        .split('\n')
        .map((line): RequestRecord => JSON.parse(line))
        .sort((a, b) => a.written_ms - b.written_ms)
        .map(({ ttft_ms = Number.NaN }) => ttft_ms);
    },
  };
}

export function floorOf({ floor }: Rig): Client {
  return {
    name: 'C floor',
    wordsFor: ({ url, streams, requests, tokens }) => [
      floor,
      new URL(url).port,
      streams,
      requests,
      tokens,
    ],
    read: (_, stdout) => ({ metrics: { ttft_ms: { mean: JSON.parse(stdout) } } }),
  };
}
