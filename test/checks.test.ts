/** Parity, evals and speculative decoding in suites. */

import { describe, expect, test } from 'vitest';
import { plan } from '../src/index.ts';
import { storedText } from './support/product.ts';
import { fake, project } from './support/suites.ts';

const FAST = { decode: '0ms', 'decode-per-request': '0ms', prefill: '0ms' };
const sim = (args = {}, more = {}) => ({
  command: 'echo "$*" >> launches; exec tokendyno sim --port "$PORT" "$@"',
  args,
  ...more,
});
const resultsOf = ({ checks }) =>
  checks.map(({ server, kind, outcome }) => `${server} ${kind} ${outcome}`);

test('a suite records a fresh reference, checks each server, and needs no workload', async () => {
  const servers = {
    same: sim(FAST),
    golden: sim(FAST),
    wrong: sim({ ...FAST, fault: 'runner-up' }),
    dead: { command: 'exit 1' },
  };
  const suite = project({
    servers,
    workloads: undefined,
    parity: { record: { server: 'golden', 'max-tokens': 5 } },
  });
  const { code, json, stderr } = await suite.run();

  expect([code, ...resultsOf(json)]).toEqual([
    1,
    'same parity passed',
    'wrong parity failed',
    'dead parity error',
  ]);
  expect(stderr.indexOf('Stopping golden')).toBeLessThan(stderr.indexOf('Starting same'));
  expect(suite.read(`results/${json.id}/summary.md`)).toMatch(
    /\| same \| batch of 1 \| 40 .*\| same \| batch of 2 \| 40 .*\| wrong \| 8 at once/s,
  );

  await suite.run(['--resume']);
  expect(suite.read('launches').trim().split('\n')).toHaveLength(3);
});

describe('an eval', () => {
  const results = (strict) => ({
    results: {
      gsm8k: {
        'exact_match,strict': strict,
        'exact_match_stderr,strict': 0.008,
        'exact_match,flexible': 0.95,
      },
    },
    'n-samples': { gsm8k: { effective: 1319 } },
  });
  const files = {
    'thresholds.yaml': 'default: { gsm8k: 0.90, other: 0.5 }\nmodels: { big: { gsm8k: 0.94 } }',
    'scored.json': JSON.stringify(results(0.92)),
    'nan.json': JSON.stringify(results(0.92)).replace('0.92', 'NaN'),
  };
  const copying = (file, more) => ({
    command: `cp ${file} "$RESULTS/results_1.json"`,
    thresholds: 'thresholds.yaml',
    ...more,
  });

  test("is held to its model's threshold, in the launch that the trials had", async () => {
    const servers = { small: fake(), big: fake({}, { labels: { 'model-prefix': 'big' } }) };
    const command = 'echo "$URL $MODEL" > seen; cp scored.json "$RESULTS/results.json"';
    const suite = project({ servers, evals: { math: copying('', { command }) } }, files);
    const { code, json } = await suite.run();

    expect([code, ...resultsOf(json)]).toEqual([1, 'small eval passed', 'big eval failed']);
    expect(json.checks[1].scores[0]).toMatchObject({
      value: 0.92,
      stderr: 0.008,
      samples: 1319,
      minimum: 0.94,
      minimum_for: 'big',
    });
    expect(json.checks[1].message).toBe('gsm8k exact_match,strict is 0.920 ± 0.008, below 0.94.');
    expect(suite.read('seen')).toBe(
      `http://127.0.0.1:${suite.events('start')[1].env.PORT}/v1 fake\n`,
    );
    expect(suite.events('start')).toHaveLength(2);
  });

  test('that crashed is tried again by --resume, and its results lose the key', async () => {
    const command =
      'cp later.json "$RESULTS/results.json" && echo "key=$OPENAI_API_KEY" > "$RESULTS/config.txt"';
    const suite = project(
      {
        servers: { s: fake({}, { 'api-key-env': 'OPENAI_API_KEY' }) },
        workloads: undefined,
        evals: { gsm8k: copying('', { command }) },
      },
      files,
    );
    const env = { OPENAI_API_KEY: 'SEKRET' };
    expect((await suite.run([], { env })).code).toBe(1);
    suite.write('later.json', files['scored.json']);
    const { code, store } = await suite.run(['--resume'], { env });
    expect([code, storedText(store).includes('key=[redacted]')]).toEqual([0, true]);
  });

  test('fails without a score, whatever the reason', async () => {
    const evals = {
      crashed: copying('nothing'),
      silent: copying('', { command: 'true' }),
      nan: copying('nan.json'),
      absent: copying('scored.json', { tasks: ['other'] }),
      metric: copying('scored.json', { metric: 'acc' }),
    };
    const { code, json } = await project(
      { servers: { s: fake() }, workloads: undefined, evals },
      files,
    ).run();
    expect([code, ...json.checks.map(({ outcome }) => outcome)]).toEqual([
      1,
      ...Array(5).fill('failed'),
    ]);
  });

  test.each([
    [{}, /cannot read .*thresholds.yaml/],
    [
      { 'thresholds.yaml': 'default: { gsm8k: high }' },
      /thresholds.yaml:1:19: "high" is not a number/,
    ],
    [{ 'thresholds.yaml': 'gsm8K: 0.9' }, /"gsm8k" has no threshold. Did you mean "gsm8K"/],
  ])('does not start with the thresholds %j', async (written, message) => {
    const { file } = project(
      { servers: { s: fake() }, evals: { gsm8k: { thresholds: 'thresholds.yaml' } } },
      written,
    );
    await expect(plan(file)).rejects.toThrow(message);
  });
});

describe('speculative decoding', () => {
  const golden = {
    'golden.yaml':
      'source_run: 1\nm:\n  thinking_on: { 1: 2.5, 3: 2.87 }\n  thinking_off: { 3: 2.5 }',
  };
  const speculative = { golden: 'golden.yaml', thinking: true };
  const processesOf = async (server) => {
    const { servers } = await plan(
      project({ servers: { s: { speculative, ...server } } }, golden).file,
    );
    return [servers.s, servers.s.for_checks].map((recipe) => recipe?.processes[0]);
  };

  test('vLLM gets it inside its config and loses its parsers, while checks get the real server', async () => {
    const config = {
      method: 'mtp',
      num_speculative_tokens: '$K',
      rejection_sample_method: 'synthetic',
      synthetic_acceptance_length: 4,
    };
    const args = { 'speculative-config': config, 'reasoning-parser': 'kimi' };
    const [throughput, real] = await processesOf({
      command: 'vllm serve',
      args,
      matrix: undefined,
      env: { K: 3 },
    });

    const usual = { method: 'mtp', num_speculative_tokens: 3 };
    expect(throughput.args).toEqual({
      '--speculative-config': {
        ...usual,
        rejection_sample_method: 'synthetic',
        synthetic_acceptance_length: 2.87,
      },
    });
    expect(real.args).toEqual({
      '--speculative-config': { ...usual, rejection_sample_method: 'block' },
      '--reasoning-parser': 'kimi',
    });
  });

  describe('with parsers', () => {
    const mtp = { 'speculative-config': { method: 'mtp', num_speculative_tokens: 3 } };
    const parsers = {
      'enable-auto-tool-choice': true,
      tool_call_parser: 'kimi_k2',
      'reasoning-parser': 'kimi_k2',
    };
    const vllm = { command: 'vllm serve', args: { ...mtp, ...parsers } };
    const three = { speculative: { ...speculative, 'draft-tokens': 3 } };
    const parsersOf = ({ args }) => Object.keys(args).filter((flag) => /parser|tool/.test(flag));

    test.each([
      ['vLLM', vllm, 0, 3],
      [
        'SGLang behind Dynamo',
        { command: 'python -m dynamo.sglang', args: { 'dyn-reasoning-parser': 'a' }, ...three },
        0,
        1,
      ],
      [
        'TensorRT-LLM',
        { command: 'trtllm-serve', args: { tool_parser: 'a', reasoning_parser: 'a' }, ...three },
        0,
        2,
      ],
      ['a server that keeps them', { ...vllm, throughput: { 'keep-parsers': true } }, 3, 3],
      [
        'a server that adds one back',
        { ...vllm, throughput: { args: { 'reasoning-parser': 'kimi_k2' } } },
        1,
        3,
      ],
    ])('%s has the right ones for throughput and for checks', async (_, server, ...counts) => {
      expect((await processesOf(server)).map((one) => parsersOf(one).length)).toEqual(counts);
    });

    test('real acceptance keeps them', async () => {
      const [only] = await processesOf({
        ...vllm,
        speculative: { ...speculative, synthetic: false },
      });
      expect(parsersOf(only)).toHaveLength(3);
    });

    test("they leave a command's text too, and a router's", async () => {
      const command =
        'vllm serve --enable-auto-tool-choice org/m --tool-call-parser "$P" \\\n  --reasoning_parser=kimi_k2 --tool-parser-plugin p.py';
      const processes = {
        worker: { command, args: mtp },
        router: { command: 'smg --reasoning-parser kimi --port "$PORT"' },
      };
      const { servers } = await plan(
        project({ servers: { s: { speculative, processes } } }, golden).file,
      );
      expect(servers.s.processes.map((process) => process.command)).toEqual([
        'vllm serve org/m --tool-parser-plugin p.py',
        'smg --port "$PORT"',
      ]);
      expect(servers.s.for_checks.processes[0].command).toBe(command);
    });

    test('the same launch has one fingerprint, whether drop-args names them, an absent flag or none', async () => {
      const dropping = (names) => ({ ...vllm, speculative, throughput: { 'drop-args': names } });
      const servers = {
        silent: { ...vllm, speculative },
        named: dropping(Object.keys(parsers)),
        absent: dropping(['chat-template']),
        without: { ...vllm, args: mtp, speculative },
      };
      const { cells } = await plan(project({ servers }, golden).file);
      expect(cells.map((cell) => cell.fingerprint)).toEqual(Array(4).fill(cells[3].fingerprint));
    });
  });

  const sglang = {
    SGLANG_SIMULATE_ACC_LEN: '2.87',
    SGLANG_SIMULATE_ACC_METHOD: 'match-expected',
    SGLANG_SIMULATE_ACC_TOKEN_MODE: 'real-draft-token',
  };
  test.each([
    ['python -m sglang.launch_server', { 'speculative-num-steps': 3 }, { env: sglang }],
    [
      'python -m sglang.launch_server',
      { 'speculative-algorithm': 'DFLASH', 'speculative-num-draft-tokens': 4 },
      { env: sglang },
    ],
    [
      'python -m atom.entrypoints',
      { 'num-speculative-tokens': 3 },
      { args: { '--spec-decode-acceptance-length': '2.87' } },
    ],
    ['trtllm-serve', undefined, { env: { TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS: '1.87' } }],
    [
      'tilert',
      undefined,
      { env: { TILERT_SIMULATE_ACC_LEN: '2.87', TILERT_SIMULATE_ACC_METHOD: 'match-expected' } },
    ],
    [
      'tokenspeed',
      undefined,
      { args: { '--synthetic-acceptance-length': '2.87', '--sampling-backend': 'greedy' } },
    ],
  ])('%s gets it in its own way', async (command, args, expected) => {
    const [throughput, real] = await processesOf({
      command,
      args,
      speculative: { ...speculative, 'draft-tokens': args ? undefined : 3 },
    });
    expect(throughput).toMatchObject(expected);
    expect(JSON.stringify(real)).not.toMatch(/[12]\.87/);
  });

  test.each([
    [{ args: { 'draft-tokens': 2 } }, /no length for 2 draft tokens/],
    [{ args: { 'draft-tokens': 1 } }, /2.5 is impossible with 1 draft/],
    [
      { args: { 'draft-tokens': 3 }, speculative: { golden: 'golden.yaml' } },
      /with and without thinking/,
    ],
    [
      {
        command: 'tokendyno sim --seed 1',
        args: { 'draft-tokens': 3 },
        throughput: { 'drop-args': 'seed' },
      },
      /"seed" is in the command, so it cannot be dropped/,
    ],
    [
      {
        command: 'tokendyno sim $MORE',
        env: { MORE: '--tool-call-parser greedy' },
        args: { 'draft-tokens': 3 },
      },
      /--tool-call-parser cuts streams short .* Write it under args/,
    ],
    [
      { command: 'tokendyno sim --tool-call-parser $(cat parser)', args: { 'draft-tokens': 3 } },
      /cannot be taken out of this command/,
    ],
  ])('%j is a mistake', async (server, message) => {
    await expect(processesOf({ command: 'tokendyno sim', ...server })).rejects.toThrow(message);
  });

  test('the gate measures the real server, which has one launch if nothing differs', async () => {
    const gate = { 'max-tokens': 50 };
    const speculating = (length, synthetic) =>
      sim(
        { ...FAST, 'draft-tokens': 3, 'acceptance-length': length },
        { speculative: { ...speculative, gate, synthetic } },
      );
    const suite = project(
      { servers: { near: speculating(2.75, false), far: speculating(2.7, true) } },
      golden,
    );
    const { code, json } = await suite.run();

    expect([code, ...resultsOf(json)]).toEqual([
      1,
      'near acceptance passed',
      'far acceptance failed',
    ]);
    expect(json.checks.map(({ measured }) => Number(measured.toFixed(2)))).toEqual([2.75, 2.7]);
    expect(json.cells.map((cell) => cell.synthetic_acceptance)).toEqual([undefined, 2.87]);
    expect(
      suite
        .read('launches')
        .trim()
        .split('\n')
        .map((line) => line.includes('synthetic')),
    ).toEqual([false, true, false]);
  });
});
