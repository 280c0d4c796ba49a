/** Other load generators, at pinned versions, each with the settings that serve it best on one core. */

import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { globSync } from 'tinyglobby';
import type { Cell } from '../src/core/schema/run.ts';
import { readResults } from '../src/integrations/importers/read.ts';
import { tokenizerFiles } from '../src/measure/workload/tokenizer/files.ts';
import { type Client, INPUT_TOKENS, type Job } from './clients.ts';
import type { Words } from './meter.ts';

const VERSIONS = { vllm: '0.35.0', aiperf: '0.13.0', guidellm: '0.8.1', 'genai-bench': '0.0.5' };
const HOME = fileURLToPath(new URL('../.cache/peers', import.meta.url));
export const TOKENIZER = join(HOME, 'tokenizer');

/** Each has an environment of its own, since their requirements clash. Resolves to its program. */
export function install(name: keyof typeof VERSIONS, { isBare = false } = {}): string {
  const home = join(HOME, isBare ? `${name}-bare` : name);
  const stamp = join(home, `installed-${VERSIONS[name]}`);
  if (!existsSync(stamp)) {
    console.log(`Installing ${name} ${VERSIONS[name]} into ${home}`);
    execFileSync('python3', ['-m', 'venv', '--clear', home]);
    execFileSync(
      join(home, 'bin/pip'),
      ['install', '--quiet', ...(isBare ? ['--no-deps'] : []), `${name}==${VERSIONS[name]}`],
      {
        stdio: 'inherit',
      },
    );
    writeFileSync(stamp, '');
  }
  return join(home, 'bin', name);
}

/** A folder, so that no start-up waits for the hub. */
export async function downloadTokenizer(): Promise<void> {
  const read = tokenizerFiles(
    'HuggingFaceTB/SmolLM2-135M-Instruct',
    process.env,
    new AbortController().signal,
  );
  mkdirSync(TOKENIZER, { recursive: true });
  for (const name of ['tokenizer.json', 'tokenizer_config.json', 'config.json']) {
    if (!existsSync(join(TOKENIZER, name)))
      writeFileSync(join(TOKENIZER, name), String(await read(name)));
  }
}

/** The importer maps each tool's names to ours, and changes no figure. */
function reading(glob: string): Client['read'] {
  return (cwd) =>
    readResults(String(globSync(glob, { cwd, absolute: true })[0]))[0]?.cells[0] as Cell;
}

export function serving(name: string, program: Words): Client {
  return {
    name,
    env: { VLLM_NO_USAGE_STATS: '1' },
    wordsFor: ({ url, model, streams, requests, warmup, tokens }) => [
      ...[
        ...program,
        '--base-url',
        url,
        '--backend',
        'openai-chat',
        '--endpoint',
        '/v1/chat/completions',
      ],
      ...['--model', model, '--tokenizer', TOKENIZER, '--dataset-name', 'random', '--ignore-eos'],
      ...['--random-input-len', INPUT_TOKENS, '--random-output-len', tokens, '--temperature', 0],
      ...['--max-concurrency', streams, '--num-prompts', requests, '--num-warmups', warmup],
      ...[
        '--ready-check-timeout-sec',
        0,
        '--disable-tqdm',
        '--save-result',
        '--result-filename',
        'result.json',
      ],
    ],
    read: reading('result.json'),
  };
}

export function vllm(): Client {
  return serving('vllm bench serve', [install('vllm'), 'bench', 'serve']);
}

/** vLLM's wheel holds the Rust client as it is maintained. `vllm-bench` is the same as a program of its own. */
export function rustPeers(): Client[] {
  // The Rust client needs none of the wheel's requirements, which take gigabytes.
  install('vllm', { isBare: true });
  const [inWheel] = globSync('lib/*/site-packages/vllm/vllm-rs', {
    cwd: join(HOME, 'vllm-bare'),
    absolute: true,
  });
  const isOnPath = spawnSync('vllm-bench', ['--version']).error === undefined;
  if (!isOnPath) console.log('vllm-bench is not on the PATH, and is left out.');
  return [
    serving('vllm-rs bench serve', [String(inWheel), 'bench', 'serve']),
    ...(isOnPath ? [serving('vllm-bench', ['vllm-bench'])] : []),
  ];
}

/** `workOf` gives the flags that say what is sent. */
export function aiperf(workOf = streamedChatOf): Client {
  const program = install('aiperf');
  return {
    name: 'AIPerf',
    wordsFor: (job) => [
      ...[program, 'profile', '--url', job.url, '--model', job.model, '--tokenizer', TOKENIZER],
      ...['--use-server-token-count', '--concurrency', job.streams, ...workOf(job)],
      ...(job.warmup > 0 ? ['--warmup-request-count', job.warmup] : []),
      ...[
        '--workers-max',
        1,
        '--record-processors',
        1,
        '--ui',
        'none',
        '--export-level',
        'summary',
      ],
      ...['--no-server-metrics', '--no-gpu-telemetry', '--artifact-dir', 'out'],
    ],
    read: reading('out/profile_export_aiperf.json'),
  };
}

function streamedChatOf({ tokens, requests }: Job): Words {
  return [
    ...['--endpoint-type', 'chat', '--streaming'],
    ...['--isl', INPUT_TOKENS, '--osl', tokens, '--request-count', requests],
  ];
}

function guidellm(): Client {
  const program = install('guidellm');
  return {
    name: 'GuideLLM',
    env: { GUIDELLM__MAX_WORKER_PROCESSES: '1' },
    wordsFor({ url, model, streams, requests, warmup, tokens }) {
      const settings = {
        backend: { kind: 'openai_http', target: url, model, http2: false },
        profile: { kind: 'concurrent', streams, warmup: { value: warmup, mode: 'requests' } },
        constraint: { kind: 'max_requests', count: warmup + requests },
        tokenizer: { kind: 'huggingface_auto', model: TOKENIZER },
        data: { kind: 'synthetic_text', prompt_tokens: INPUT_TOKENS, output_tokens: tokens },
        metrics: { kind: 'generative', sample_size: 0 },
        output: { kind: 'json', path: 'result.json' },
      };
      const flags = Object.entries(settings).flatMap(([name, value]) => [
        `--${name}`,
        JSON.stringify(value),
      ]);
      return [program, 'run', '--disable-progress', ...flags];
    },
    read: reading('result.json'),
  };
}

function genaiBench(): Client {
  const program = install('genai-bench');
  return {
    name: 'genai-bench',
    env: { ENABLE_UI: 'false' },
    wordsFor: ({ url, model, streams, requests, warmup, tokens }) => [
      ...[program, 'benchmark', '--api-backend', 'vllm', '--api-base', url, '--api-key', 'none'],
      ...['--api-model-name', model, '--model-tokenizer', TOKENIZER, '--task', 'text-to-text'],
      ...['--traffic-scenario', `D(${INPUT_TOKENS},${tokens})`, '--num-concurrency', streams],
      ...['--max-requests-per-run', warmup + requests, '--max-time-per-run', 10],
      ...['--warmup-ratio', warmup / (warmup + requests), '--experiment-folder-name', 'out'],
    ],
    read: reading('out/D*.json'),
  };
}

export function pythonPeers(): Client[] {
  return [vllm(), aiperf(), guidellm(), genaiBench()];
}
