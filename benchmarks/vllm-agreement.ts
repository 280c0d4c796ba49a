/** tokendyno and `vllm bench serve` in turn against a real vLLM, each beside the server's own histograms. */

import { resolve } from 'node:path';
import { mapValues } from 'es-toolkit';
import { difference, freePort, TEMPLATE_TOKENS, untilHealthy } from './agreement.ts';
import { type Client, INPUT_TOKENS, tokendyno } from './clients.ts';
import { SERVER_CORE } from './meter.ts';
import { downloadTokenizer, serving } from './peer-clients.ts';
import { pinned, type Reading, type Rig, target } from './rig.ts';

const VLLM = resolve('examples/engines/bin/vllm');
const MODEL = resolve('examples/engines/.cache/model/SmolLM2-135M-Instruct');
const ROUNDS = 6;

const SERIES = {
  ttftS: 'vllm:time_to_first_token_seconds_sum',
  tpotS: 'vllm:request_time_per_output_token_seconds_sum',
  requests: 'vllm:time_to_first_token_seconds_count',
  input: 'vllm:prompt_tokens_total',
  output: 'vllm:generation_tokens_total',
};

type Counts = Record<keyof typeof SERIES, number>;
type Figures = Record<'ttft' | 'tpot' | 'input' | 'output', number>;
type Round = Record<'client' | 'server', Figures>;

async function countsOf(url: string): Promise<Counts> {
  const text = await (await fetch(`${url}/metrics`)).text();
  return mapValues(SERIES, (name) =>
    Number(new RegExp(`^${name}\\{.*\\} (\\S+)`, 'm').exec(text)?.[1]),
  );
}

function roundOf({ metrics, tokens }: Reading['cell'], grown: Counts): Round {
  const { ttftS, tpotS, requests, input, output } = grown;
  return {
    client: {
      ttft: Number(metrics.ttft_ms?.mean),
      tpot: Number(metrics.tpot_ms?.mean),
      input: Number(tokens?.input),
      output: Number(tokens?.output),
    },
    server: { ttft: (1000 * ttftS) / requests, tpot: (1000 * tpotS) / requests, input, output },
  };
}

/** tokendyno sends probes before its load, so a gate has it read the series around the load alone. */
function readingSeries(client: Client): Client {
  const gates = Object.values(SERIES).flatMap((name) => ['--max', `counter.${name}=1000000`]);
  return { ...client, wordsFor: (job) => [...client.wordsFor(job), ...gates] };
}

export async function vllmAgreement(rig: Rig): Promise<boolean> {
  await downloadTokenizer();
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  // vLLM's client sends the same prompts in every round, so the prefix cache is off.
  const flags = `--served-model-name smol --host 127.0.0.1 --port ${port} --dtype float32 --enforce-eager --max-model-len 2048 --kv-cache-memory-bytes 1G --no-enable-prefix-caching`;
  const server = pinned(SERVER_CORE, [VLLM, 'serve', MODEL, ...flags.split(' ')]);
  // vLLM logs each request, and would stop once the pipe was full.
  server.stdout?.resume();
  const load = { url, model: 'smol', streams: 2, requests: 6, tokens: 16 };
  const theirs: Round[] = [];
  const ours: Round[] = [];

  const askTheirs = async (): Promise<void> => {
    const before = await countsOf(url);
    const { cell } = await rig.ask(serving('vllm bench serve', [VLLM, 'bench', 'serve']), load);
    const after = await countsOf(url);
    theirs.push(
      roundOf(
        cell,
        mapValues(after, (count, name) => count - before[name]),
      ),
    );
  };
  const askOurs = async (): Promise<void> => {
    const inputTokens = INPUT_TOKENS + TEMPLATE_TOKENS;
    const { cell } = await rig.ask(readingSeries(tokendyno()), { ...load, inputTokens });
    ours.push(
      roundOf(
        cell,
        mapValues(SERIES, (name) => Number(cell.metrics.counter?.[name])),
      ),
    );
  };
  try {
    await untilHealthy(url, server, 'examples/engines/install.sh vllm model');
    // The first requests of a launch are slower, so they count for neither client.
    await rig.ask(tokendyno(), load);
    for (let round = 0; round < ROUNDS; round++)
      for (const ask of round % 2 ? [askOurs, askTheirs] : [askTheirs, askOurs]) await ask();
  } finally {
    server.kill();
  }

  const read = (rounds: Round[], by: keyof Round, name: keyof Figures): number[] =>
    rounds.map((round) => round[by][name]);
  const latencies = (['ttft', 'tpot'] as const).map((name) => {
    for (const [client, rounds] of Object.entries({
      'vllm bench serve': theirs,
      tokendyno: ours,
    })) {
      const { figure } = difference(read(rounds, 'server', name), read(rounds, 'client', name));
      console.log(`${name} by the server and by ${client}: ${figure}`);
    }
    const { isWithinNoise, figure } = difference(
      read(theirs, 'client', name),
      read(ours, 'client', name),
    );
    return target(`${name} by vllm bench serve and by tokendyno agrees`, figure, isWithinNoise);
  });
  const totals = (['input', 'output'] as const).map((name) => {
    const [counted, reported] = [read(ours, 'server', name), read(ours, 'client', name)];
    const figure = `ours ${reported}, the server's ${counted}; vllm bench serve's ${read(theirs, 'client', name)}, the server's ${read(theirs, 'server', name)}`;
    return target(
      `${name} tokens equal the server's`,
      figure,
      String(counted) === String(reported),
    );
  });
  return [...latencies, ...totals].every(Boolean);
}
