import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { ROOT, startSim, tokendyno } from '../support/product.ts';
import { project } from '../support/suites.ts';
import { shared } from './llama-server.ts';

const CONFIG = {
  image: 'engine:1',
  model: 'sim',
  'model-prefix': 'qwen3.5',
  precision: 'fp8',
  framework: 'sim',
  runner: 'cluster:local',
  multinode: false,
  scenarios: {
    'agentic-coding': [{ 'search-space': [{ tp: 2, 'kv-offloading': 'none', 'conc-list': [4] }] }],
  },
};

async function runEntry(flags) {
  const { cwd } = project('', {
    'configs/master.yaml': stringify({ agents: CONFIG }),
    'runners/launch_local.sh': `tokendyno compat inferencex agentic ${flags}`,
  });
  const { code, json } = await tokendyno(
    ['run', 'configs/master.yaml', '--only', 'cells', '--json'],
    {
      cwd,
      env: { PATH: `${join(ROOT, 'bin')}:${process.env.PATH}`, RUNNER_NAME: '' },
    },
  );
  return { cwd, code, cell: json.cells[0] };
}

test('an agentic entry is replayed, and its file brings back the figures of the replay', async () => {
  const url = await startSim('--context', 200_000, '--prefill', '1us', '--decode', '200us');
  const { cwd, cell } = await runEntry(
    `--url ${url} --traces ${shared('traces/weka')} --scale 0.1 --duration 4s --out own`,
  );
  const id = readdirSync(join(cwd, 'own')).find((name) => /^\d/.test(name));
  const [own] = JSON.parse(readFileSync(join(cwd, 'own', id, 'run.json'), 'utf8')).cells;
  const near = (value) => expect.closeTo(value, -Math.log10(value / 50));
  const { e2e_interactivity, ttft_ms, theoretical_cache_hit_percent } = own.metrics;

  expect(own.requests.ok).toBeGreaterThan(0);
  expect(cell).toMatchObject({
    server: 'agents[tp2]',
    workload: 'agentic',
    load: { concurrency: 4 },
    verdict: own.verdict,
    simulated: true,
    requests: { ok: own.requests.ok, failed: 0 },
    tokens: { input: own.tokens.input, output: own.tokens.output },
    metrics: {
      ttft_ms: { p50: near(ttft_ms.p50) },
      e2e_interactivity: { mean: near(e2e_interactivity.mean), p90: near(e2e_interactivity.p90) },
      theoretical_cache_hit_percent: near(theoretical_cache_hit_percent),
    },
  });
});

test('without a copy of the traces, the cell fails and names the dataset', async () => {
  const { code, cell } = await runEntry('');
  expect([code, cell.verdict]).toEqual([3, 'failed']);
  expect(cell.findings[0].message).toMatch(/semianalysisai\/cc-traces-weka-062126-256k.*--traces/s);
});
