/** tokendyno and `vllm bench serve` in turn, against one llama.cpp with a real model. It needs `.ci/install-engines`. */

import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { resolve } from 'node:path';
import { sleep } from '../src/core/base/clock.ts';
import { formatChange } from '../src/core/format/numbers.ts';
import { valueAt } from '../src/core/schema/metrics.ts';
import { marginOf, type Noise, pairedDifference } from '../src/core/stats/difference.ts';
import { meanOf } from '../src/core/stats/moments.ts';
import { INPUT_TOKENS, tokendyno } from './clients.ts';
import { SERVER_CORE } from './meter.ts';
import { downloadTokenizer, vllm } from './peer-clients.ts';
import { pinned, type Reading, type Rig, target } from './rig.ts';

const LLAMA = resolve('.cache/llama.cpp/bin/llama-server');
const WEIGHTS = resolve('examples/llama-cpp/.cache/HuggingFaceTB/SmolLM2-135M-Instruct/q8_0.gguf');
const ROUNDS = 6;
/** vLLM's input length leaves out the chat template, and ours counts it. */
export const TEMPLATE_TOKENS = 30;

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

export async function untilHealthy(
  url: string,
  server: ChildProcess,
  installer: string,
): Promise<void> {
  while (!(await fetch(`${url}/health`).catch(() => undefined))?.ok) {
    if (server.exitCode !== null) throw new Error(`The server did not start. Run ${installer}.`);
    await sleep(100);
  }
}

/** Compares two readings of the same rounds. */
export function difference(
  first: number[],
  second: number[],
): { isWithinNoise: boolean; figure: string } {
  const [before = [], after = []] = [first, second].map((values) => values.map(Math.log));
  const { estimate, noise } = pairedDifference(before, after);
  const margin = marginOf(noise as Noise, 0.025);
  const means = [before, after].map((logs) => Math.exp(meanOf(logs)).toFixed(2)).join(' and ');
  const interval = [-margin, margin]
    .map((side) => formatChange(Math.expm1(estimate + side)))
    .join(' to ');
  return {
    isWithinNoise: Math.abs(estimate) <= margin,
    figure: `${means}; 95% interval ${interval}`,
  };
}

export async function agreement(rig: Rig): Promise<boolean> {
  await downloadTokenizer();
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const flags = `--host 127.0.0.1 --port ${port} -t 1 -tb 1 -c 2048 -np 2 --no-cache-prompt --cache-ram 0`;
  const server = pinned(SERVER_CORE, [LLAMA, '-m', WEIGHTS, ...flags.split(' ')]);
  const load = { url, streams: 2, requests: 8, warmup: 2, tokens: 64 };
  const sides = [
    { client: vllm(), cells: [] as Reading['cell'][] },
    {
      client: tokendyno(),
      inputTokens: INPUT_TOKENS + TEMPLATE_TOKENS,
      cells: [] as Reading['cell'][],
    },
  ];

  try {
    await untilHealthy(url, server, '.ci/install-engines');
    for (let round = 0; round < ROUNDS; round++) {
      for (const { client, inputTokens, cells } of round % 2 ? sides.toReversed() : sides)
        cells.push((await rig.ask(client, { ...load, inputTokens })).cell);
    }
  } finally {
    server.kill();
  }

  for (const { client, cells } of sides) console.log(client.name, cells[0]?.tokens);
  const agrees = (metric: string): boolean => {
    const [theirs = [], ours = []] = sides.map(({ cells }) =>
      cells.map(({ metrics }) => Number(valueAt({ metrics }, metric))),
    );
    const { isWithinNoise, figure } = difference(theirs, ours);
    return target(`${metric} agrees within the noise`, figure, isWithinNoise);
  };
  return ['output_tokens_per_s', 'tpot_ms.mean', 'ttft_ms.mean'].map(agrees).every(Boolean);
}
