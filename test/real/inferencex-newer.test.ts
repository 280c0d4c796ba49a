/** InferenceX's newer tooling has left no output to compare with, so the expected values are worked out from its rules. */
import { mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { runCommand } from '../support/command.ts';
import { gitIn } from '../support/git.ts';
import { project } from '../support/suites.ts';

const E2E = 'inferencex-e2e';
const FILE = `${E2E}/configs/nvidia-master.yaml`;
const RECIPES = 'benchmarks/multi_node/srt-slurm-recipes';
const WORKER = { tp: 16, ep: 1, 'dp-attn': false };
const PAIR = { prefill: { ...WORKER, 'num-worker': 2 }, decode: { ...WORKER, 'num-worker': 1 } };
const SPLIT = { disagg: true, 'kv-p2p-transfer': 'nixl' };
const SOLE = { worker: WORKER, 'num-nodes': 2, 'conc-list': [2, 4], 'srt-recipe': 'agentic.yaml' };
const ENTRY = { 'config-keys': ['a'], description: ['Again'], 'pr-link': 'XXX' };

const keyOf = (rows, more = {}) => ({
  image: 'engine:1',
  model: 'org/m',
  'model-prefix': 'm',
  precision: 'fp8',
  framework: 'vllm',
  runner: 'cluster:h200-site',
  multinode: true,
  'srt-recipe-dir': 'a',
  scenarios: { 'agentic-coding': [{ 'dram-utilization': 0.5, 'search-space': rows }] },
  ...more,
});

function checkout(keys, files = {}, root = E2E) {
  const all = {
    'configs/nvidia-master.yaml': stringify(keys, { aliasDuplicateObjects: false }),
    'configs/runners.yaml': stringify({
      labels: { 'cluster:h200-site': ['h200-site_00'] },
      clusters: { 'h200-site': { 'gpus-per-node': 8, 'available-cpu-dram-mib': 1_000_000 } },
    }),
    'infx/launch/__main__.py': '',
    ...files,
  };
  const made = project(
    '',
    Object.fromEntries(Object.entries(all).map(([path, text]) => [join(root, path), text])),
  );
  const call = (...args) =>
    runCommand([...args, '--json'], {
      cwd: made.cwd,
      env: { RUNNER_NAME: '', GITHUB_WORKSPACE: made.cwd, INFERENCEX_LAUNCH_PYTHON: '' },
    });
  const sweep = async (...flags) =>
    (await call('compat', 'inferencex', 'full-sweep', '--config-files', FILE, ...flags)).json;
  return { ...made, call, sweep };
}

test('a sole worker becomes a pair, with the path of its recipe', async () => {
  const [entry] = await checkout({ a: keyOf([SOLE]) }).sweep('--no-evals');
  const sizes = { ...WORKER, pp: 1, 'dcp-size': 1, 'pcp-size': 1 };
  expect(entry).toEqual({
    image: 'engine:1',
    model: 'org/m',
    'model-prefix': 'm',
    precision: 'fp8',
    framework: 'vllm',
    runner: 'cluster:h200-site',
    'spec-decoding': 'none',
    prefill: { ...sizes, 'num-worker': 1 },
    decode: { ...sizes, 'num-worker': 0 },
    conc: [2],
    'srt-recipe': `${RECIPES}/a/agentic.yaml`,
    'node-count': 2,
    'kv-offloading': 'none',
    'total-cpu-dram-gb': 0,
    duration: 3600,
    'exp-name': 'm_p1x16_d0x16_conc2',
    disagg: false,
    'scenario-type': 'agentic-coding',
  });
});

test('nodes are counted from the recipe, or else from the GPUs', async () => {
  const bundle = {
    schema: 2,
    base: {
      roles: { prefill: { nodes: 4 }, decode: { nodes: 2 } },
      frontend: { placement: { node: 'dedicated' } },
    },
    override_small: { roles: { decode: { nodes: 'colocate' } }, frontend: null },
    zip_override_all: { name: ['x'] },
  };
  const dwdp = { prefill: { ...WORKER, 'num-worker': 3, tp: 1, 'dwdp-size': 4 } };
  const rows = [
    ['base'],
    ['override_small'],
    ['zip_override_all[0]'],
    ['zip_override_all[0]', dwdp],
  ].map(([variant, more]) => ({
    ...PAIR,
    'conc-list': [1],
    'srt-recipe': `b.yaml:${variant}`,
    ...more,
  }));
  const { sweep } = checkout(
    { a: keyOf(rows, SPLIT) },
    { [`${RECIPES}/a/b.yaml`]: stringify(bundle) },
  );
  const entries = await sweep();
  expect(entries.map((entry) => entry['node-count'])).toEqual([7, 4, 6, 4]);
  expect(entries[3]['exp-name']).toBe('m_p3x1dwdp4_d1x16_conc1');
});

test("every agentic deployment gets GSM8K, and some also their vendor's suite", async () => {
  const row = { tp: 8, 'kv-offloading': 'none', 'conc-list': [1, 4], 'srt-recipe': 'r.yaml' };
  const offloading = { 'kv-offloading': 'dram', 'kv-offload-backend': { name: 'hicache' } };
  const { sweep } = checkout({
    a: keyOf([SOLE]),
    b: keyOf([row, { ...row, ...offloading, 'conc-list': [4, 8] }], {
      multinode: false,
      model: 'org/k',
      'model-prefix': 'kimik3',
    }),
  });
  const evalsIn = (entries) =>
    entries
      .filter((entry) => entry['run-eval'])
      .map((entry) => `${entry['exp-name']} ${entry['eval-framework']} ${entry['eval-only']}`);
  expect(evalsIn(await sweep())).toEqual([
    'm_p1x16_d0x16_conc4 lm-eval undefined',
    'kimik3_tp8_conc1_kvnone kimi-vendor undefined',
    'kimik3_tp8_conc4_kvnone kimi-vendor undefined',
    'kimik3_tp8_conc8_kvdram-hicache kimi-vendor undefined',
    'kimik3_tp8_conc8_kvdram-hicache lm-eval true',
  ]);
  expect(evalsIn(await sweep('--all-evals'))).toHaveLength(7);
});

test('a recipe selects only the key of its folder, and shared code selects all', async () => {
  const { cwd, write, call } = checkout(
    { a: keyOf([SOLE]), b: keyOf([SOLE], { 'srt-recipe-dir': 'b' }) },
    { [`${RECIPES}/a/agentic.yaml`]: 'x: 1', [`${RECIPES}/b/agentic.yaml`]: 'x: 1' },
  );
  gitIn(cwd).commit();
  const selected = async () => {
    const { json } = await call('plan', FILE, '--changed-since', 'HEAD');
    return [...new Set(json.cells.map(({ server }) => server))];
  };
  write(`${E2E}/${RECIPES}/b/agentic.yaml`, 'x: 2');
  expect(await selected()).toEqual(['b[w1x16]']);
  write(`${E2E}/infx/launch/__main__.py`, '# edited');
  expect(await selected()).toEqual(['a[w1x16]', 'b[w1x16]']);
});

test('the changelog is followed when the project moves', async () => {
  const first = stringify([{ ...ENTRY, description: ['Add it'] }]);
  const { cwd, write, call } = checkout(
    { a: keyOf([SOLE]) },
    { 'perf-changelog.yaml': first },
    '.',
  );
  const { git, commit } = gitIn(cwd);
  commit();
  mkdirSync(join(cwd, E2E));
  git('mv', 'configs', 'infx', 'perf-changelog.yaml', E2E);
  write(`${E2E}/perf-changelog.yaml`, `${first}\n${stringify([ENTRY])}`);
  commit();
  const refs = ['--base-ref', 'HEAD~', '--head-ref', 'HEAD'];
  const { json } = await call('compat', 'inferencex', 'changelog', ...refs, '--trim-conc');
  expect(json).toMatchObject({
    changelog_metadata: { entries: [ENTRY] },
    multi_node: { agentic: [{ conc: [2], 'node-count': 2 }] },
    multinode_agentic_evals: [{ 'eval-conc': 4, 'eval-framework': 'lm-eval' }],
  });
  expect((await call('check', FILE, '--changed-since', 'HEAD~')).json).toMatchObject({
    mistakes: [],
    warnings: [
      { message: expect.stringContaining(`${RECIPES}/a/agentic.yaml does not exist`) },
      { message: expect.stringContaining('does not mention infx/launch/__main__.py: added') },
    ],
  });
});

test('infx.launch gets the newer variables, and its eval the thresholds in infx/evals', async () => {
  const launcher = `import json, os, sys
json.dump({**os.environ, "ARGS": sys.argv[1:]}, open("env.json", "w"))
json.dump({"results": {"gsm8k": {"exact_match,strict-match": 0.9}}}, open("results_1.json", "w"))
`;
  const { cwd, call, read } = checkout(
    { a: keyOf([SOLE]) },
    {
      'infx/launch/__main__.py': launcher,
      'infx/evals/thresholds.yaml': 'default: { gsm8k: 0.95 }',
      'benchmarks/multi_node/runtime_settings.sh': 'export SITE=ours',
    },
  );
  const { code, json } = await call('run', FILE, '--only', 'checks');
  expect([code, json.checks]).toMatchObject([1, [{ message: expect.stringContaining('0.95') }]]);
  expect(JSON.parse(read(`${E2E}/env.json`))).toMatchObject({
    ARGS: ['run'],
    SITE: 'ours',
    GITHUB_WORKSPACE: realpathSync(join(cwd, E2E)),
    SRT_RECIPE: `${RECIPES}/a/agentic.yaml`,
    NODE_COUNT: '2',
    ISL: '0',
    PREFILL_TP: '16',
    DECODE_NUM_WORKERS: '0',
    EVAL_FRAMEWORK: 'lm-eval',
  });
});

test.each([
  [{ 'srt-recipe': '../a.yaml' }, 'write a relative path'],
  [{ 'srt-recipe': 'a.yaml:other' }, ':override_NAME'],
  [{ 'srt-recipe': undefined }, 'every row needs srt-recipe'],
  [{ worker: { ...WORKER, 'additional-settings': ['CONFIG_FILE=a'] } }, 'name a recipe in'],
  [{ worker: { ...WORKER, 'dwdp-size': 2 } }, 'only a prefill worker'],
])('the row %j is refused', async (change, message) => {
  const { code, stderr } = await checkout({ a: keyOf([{ ...SOLE, ...change }]) }).call(
    'check',
    FILE,
  );
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});
