/**
 * Made-up secrets are planted in every place where a user can put one. Each must reach the server or
 * the command that it is for, and nothing that tokendyno stores or prints.
 */

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { runCommand } from '../support/command.ts';
import { gitIn } from '../support/git.ts';
import { oracle } from '../support/oracle.ts';
import { ROOT, scratch } from '../support/product.ts';
import { serve } from '../support/scripted.ts';
import { project } from '../support/suites.ts';
import { wordTokenizerFolder } from '../support/tokenizer.ts';

const ECHO = `node ${join(ROOT, 'test/support/echo-engine.mjs')}`;
const MARK = /mAde\d{3}/g;

/** Every secret holds a numbered mark, which no encoding but base64 changes. */
function planter() {
  const marks: string[] = [];
  const plant = (before = '', after = 'x'): string => {
    marks.push(`mAde${100 + marks.length}`);
    return before + marks.at(-1) + after;
  };
  const shaped = (prefix: string): string => plant(prefix, 'Ab1'.repeat(10));
  return { marks, plant, shaped };
}

/** Runs commands in a folder, and keeps all that they print. */
function terminalIn(cwd: string, env = {}) {
  const printed: string[] = [];
  const command = async (code: number, ...args: unknown[]) => {
    const result = await runCommand(args, { cwd, env });
    printed.push(`${args[0]} ${args[1]}: ${result.stdout}${result.stderr}`);
    expect(result.code, printed.at(-1)).toBe(code);
    return result;
  };
  const leaks = (): string[] => {
    const written = readdirSync(cwd, { recursive: true, withFileTypes: true })
      .map((entry) => ({ entry, path: join(entry.parentPath, entry.name) }))
      .filter(({ entry, path }) => entry.isFile() && /\/(results|shared)/.test(path))
      .map(({ entry, path }) => `${entry.name}: ${path} ${readFileSync(path, 'utf8')}`);
    return [...printed, ...written].flatMap((text) =>
      [...new Set(text.match(MARK))].map((mark) => `${mark} in ${text.split(':', 1)[0]}`),
    );
  };
  return { command, leaks };
}

/** A command that shows its words and variables to the test, and prints them too. */
const SHOW = '#!/bin/sh\n{ echo "$@"; env | grep mAde; } | tee -a seen.txt\n';

test("a suite's secrets reach its commands and servers, and nothing else", async () => {
  const { marks, plant, shaped } = planter();
  const prefixes = 'sk- sk-ant- hf_ ghp_ github_pat_ glpat- AIza xoxb- nvapi- gsk_'.split(' ');
  const env = {
    HF_TOKEN: plant(),
    CI_DEPLOY_TOKEN_RO: plant(),
    PIP_INDEX_URL: `https://me:${plant()}@pypi.invalid/`,
    NAMED: plant(),
    TENANT: plant(),
    GITHUB_STEP_SUMMARY: 'shared.md',
  };
  const echo = {
    command: `${ECHO} --config '{"api_key":"${plant()}"}' --api-key ${plant()} ${plant()} --password=${plant()}`,
    url: `http://127.0.0.1:$PORT/v1?key=${plant()}&code=${plant('', '%2Fx')}`,
    'api-key-env': 'NAMED',
    headers: {
      'X-Tenant': plant(),
      'X-Api-Key': plant(),
      Cookie: `a=${plant()}`,
      'X-Org': '$TENANT',
    },
    body: { extra: `{"api_key":"${plant()}"}`, auth: { user: plant() }, user_token: plant() },
    args: {
      'hf-token': plant(),
      'api-keys': [plant(), plant()],
      'admin-key': '$PLAIN',
      loader: { s3: { secret_access_key: plant() }, source: `s3://me:${plant()}@bucket` },
      extra: ['--client-secret', plant()],
      header: `X-Tenant: ${plant()}`,
    },
    env: { PLAIN: plant(), DB_PASSWORD: plant('p "&/', ' é+'), EXTRA_ARGS: `--token ${plant()}` },
    setup: `./show curl -u deploy:${plant()} -H 'X-Api-Key: ${plant()}' -H 'X-Team: ${plant()}'`,
    version: `./show --license-key ${plant()} >/dev/null; echo "1.0 $HF_TOKEN $PLAIN"`,
    stop: `./show -H 'Authorization: Bearer ${plant()}'`,
    power: `./show --auth-token ${plant()} >/dev/null; echo 100`,
    'metrics-url': `http://127.0.0.1:$PORT/metrics?t=${plant()}`,
    ready: { http: `/health?access=${plant()}` },
  };
  const suiteWith = (changed: object) => ({
    load: { requests: 4 },
    env: {
      GITHUB_TOKEN_RO: plant(),
      AWS_SECRET_ACCESS_KEY: plant(),
      WANDB_API_KEY: plant(),
      SENTRY_DSN: `https://${plant()}@sentry.invalid/1`,
      SETTINGS: `{"nested":{"password":"${plant()}"}}`,
      ...Object.fromEntries(prefixes.map((prefix, at) => [`SHAPE_${at}`, shaped(prefix)])),
    },
    setup: [
      `./show git clone https://${plant()}@git.invalid/x https://me:${plant()}@git.invalid/y`,
      `./show docker login -u me -p ${plant()}; NPM_TOKEN=${plant()} ./show`,
      `./show "https://bucket.invalid/x?X-Amz-Signature=${plant()}&sig=${plant()}"`,
      `./show aws configure set aws_secret_access_key ${plant('', 'x1234567')}`,
    ].join('\n'),
    body: { api_key: plant() },
    workloads: { chat: { scenario: 'D(20,4)', body: { metadata: { sessionToken: plant() } } } },
    evals: {
      own: {
        servers: 'echo',
        command: `./show --judge-key ${plant()} "$@" | tee "$RESULTS/samples.html"`,
        args: { model_args: `model=m,api_key=${plant()}` },
        env: { JUDGE_API_KEY: plant() },
        thresholds: { task: 0.5 },
      },
    },
    profiles: {
      night: {
        env: { NIGHT_SECRET: plant() },
        servers: { echo: { headers: { 'X-Night': plant() } } },
      },
    },
    servers: {
      echo,
      rows: {
        command: './show --api-key "$K" $MORE; exit 1',
        matrix: { K: [plant(), plant()], MORE: [`--hf-token ${plant()}`], HUB_TOKEN_RW: [plant()] },
      },
      pair: {
        processes: {
          worker: {
            command: `./show --redis-password ${plant()}; exit 1`,
            env: { WORKER_PAT: plant() },
            ready: { log: 'never' },
          },
          router: { command: ECHO },
        },
      },
      boxed: {
        image: 'engine:1',
        command: `serve --api-key ${plant()}`,
        container: { engine: 'docker', args: { e: `NGC_API_KEY=${plant()}` } },
      },
    },
    ...changed,
  });
  const written = suiteWith({});
  const suite = project(written, {
    show: SHOW,
    'bin/docker': '#!/bin/sh\n[ "$1" = run ] && ./show "$@" && exit 1\nexit 0\n',
    '.gitignore': 'results\nshared*\nseen.txt\n',
  });
  const { cwd, read } = suite;
  const sha = gitIn(cwd).commit();
  const { command, leaks } = terminalIn(cwd, { ...env, PATH: `${cwd}/bin:${process.env.PATH}` });
  const flags = [
    ...['--profile', 'night'],
    ...['--set', `env.SET_TOKEN_RO=${plant()}`],
    ...['--set', `servers.echo.headers.X-Set=${plant()}`],
    ...['--set', `servers.echo.args.set-config={ api_key: ${plant()} }`],
  ];

  const { json } = await command(1, 'run', 'suite.yaml', '--json', ...flags);
  expect(json.cells.map(({ server, requests }) => [server, requests.ok])).toEqual([
    ['echo', 2],
    ['rows[HUB_TOKEN_RW=[redacted],K=[redacted],MORE=--hf-token [redacted]]', 0],
    ['rows[HUB_TOKEN_RW=[redacted],K=[redacted]#2,MORE=--hf-token [redacted]]', 0],
    ['pair', 0],
    ['boxed', 0],
  ]);
  expect(json.provenance.servers.echo.version).toBe('1.0 [redacted] [redacted]');
  expect(marks.filter((mark) => !read('seen.txt').includes(mark))).toEqual([]);

  await command(0, 'plan', 'suite.yaml', ...flags);
  await command(0, 'plan', 'suite.yaml', '--json', ...flags);
  await command(0, 'run', 'suite.yaml', '--on', 'slurm', '--dry-run', '--profile', 'night');
  await command(2, 'run', 'suite.yaml', '--on', 'slurm', '--dry-run', ...flags);
  await command(
    2,
    'run',
    'suite.yaml',
    '--on',
    'slurm',
    '--dry-run',
    '--set',
    'slurm.args.comment=$CI_DEPLOY_TOKEN_RO',
  );
  await command(0, 'report', 'results', '--format', 'csv');
  await command(0, 'dashboard', '--export', 'shared');
  await command(1, 'ci', 'report', 'results', '--sha', sha, '--no-post');

  // New secrets are differences, and one in the wrong place is a mistake. Both are described.
  const text = read('suite.yaml');
  suite.write('suite.yaml', text.replaceAll('mAde1', 'mAde9').replace('1.0', '2.0'));
  await command(0, 'plan', 'suite.yaml', '--changed-since', 'HEAD', '--json');
  await command(0, 'changelog', 'suite.yaml', '--changed-since', 'HEAD');
  suite.rewrite({ ...written, timeout: echo.env.PLAIN, order: env.HF_TOKEN });
  await command(2, 'check', 'suite.yaml', '--json');

  expect(leaks()).toEqual([]);
  expect(marks).toHaveLength(75);
});

test('the secrets in flags reach the server, and nothing else', async () => {
  const { marks, plant, shaped } = planter();
  const env = { MINE: plant(), OPENAI_API_KEY: plant(), OTHER_SECRET: plant() };
  const seen: string[] = [];
  const echoOf = ({ target, headers, body = {} }): string => {
    const logins = [headers.authorization, headers['proxy-authorization']].map((value = '') =>
      atob(/^Basic (.*)/.exec(value)?.[1] ?? ''),
    );
    const { messages, prompt, ...rest } = body;
    const parts = JSON.stringify([target, headers, logins, rest]).match(/[^"]*mAde[^"]*/g) ?? [];
    seen.push(...parts);
    return parts.join(' ');
  };
  const { url } = await serve((call) =>
    echoOf(call) && call.nth % 2 ? call.json(500, echoOf(call)) : call.stream(),
  );
  const withLogin = (address: string): string =>
    address.replace('//', `//me:${plant('', '%40x')}@`);
  const cwd = scratch();
  const { command, leaks } = terminalIn(cwd, env);

  const bench = ['bench', '--scenario', 'D(20,4)', '--requests', 2];
  await command(
    3,
    ...bench,
    '--json',
    '--url',
    `${withLogin(url)}/v1?key=${plant()}&t=${plant()}`,
    '--proxy',
    withLogin(url),
    '--header',
    `X-Tenant: ${plant()}`,
    '--header',
    `X-Trace: ${shaped('')}`,
    '--body',
    JSON.stringify({
      extra: `{"api_key":"${plant()}"}`,
      password: plant(),
      note: shaped('sk-'),
      user: env.OTHER_SECRET,
    }),
  );
  await command(
    3,
    ...bench,
    '--url',
    url,
    '--api-key-env',
    'MINE',
    '--header',
    `Cookie: a=${plant()}; b=${plant()}`,
  );
  const [first, second] = readdirSync(join(cwd, 'results'))
    .filter((name) => name !== '.gitignore')
    .map((id) => `results/${id}`);
  await command(0, 'report', first, second, '--format', 'markdown');
  await command(3, 'compare', '--baseline', first, '--candidate', second, '--json');

  await command(
    3,
    'compat',
    'vllm',
    '--base-url',
    url,
    '--model',
    'scripted',
    '--num-prompts',
    2,
    '--random-input-len',
    20,
    '--random-output-len',
    4,
    '--header',
    `X-Tenant=${plant()}`,
    '--extra-body',
    `{"access_token":"${plant()}"}`,
    '--save-result',
    '--save-detailed',
    '--result-dir',
    'shared',
    '--out',
    'results',
  );
  await command(
    3,
    'compat',
    'genai-bench',
    '--api-backend',
    'vllm',
    '--api-base',
    url,
    '--api-key',
    plant(),
    '--api-model-name',
    'scripted',
    '--model-tokenizer',
    wordTokenizerFolder(),
    '--task',
    'text-to-text',
    '--max-time-per-run',
    1,
    '--max-requests-per-run',
    2,
    '--traffic-scenario',
    'D(20,4)',
    '--num-concurrency',
    1,
    '--additional-request-params',
    `{"extra":"token=${plant()}"}`,
    '--experiment-folder-name',
    'shared-genai',
    '--out',
    'results',
  );

  const checked = await oracle({});
  const parity = (): string[] => [
    '--url',
    `${checked.url}?key=${plant()}`,
    '--header',
    `X-Tenant: ${plant()}`,
    '--reference',
    'shared.json',
    '--json',
  ];
  await command(0, 'parity', 'record', ...parity(), '--max-tokens', 2);
  await command(0, 'parity', 'check', ...parity(), '--batch-sizes', 1);
  [...checked.calls, ...checked.probes, ...checked.gets].forEach(echoOf);

  const refusing = await serve(undefined, { probe: (call) => call.json(401, echoOf(call)) });
  await command(
    2,
    ...bench,
    '--json',
    '--url',
    withLogin(refusing.url),
    '--header',
    `X-Tenant: ${plant()}`,
  );

  expect(marks.filter((mark) => !seen.join().includes(mark))).toEqual([]);
  expect(leaks()).toEqual([]);
  expect(marks).toHaveLength(24);
});

test("an InferenceX config's secrets reach its launcher, and nothing else", async () => {
  const { marks, plant, shaped } = planter();
  const settings = [`HF_TOKEN=${plant()}`, `HUB_TOKEN_RO=${plant()}`, `OTHER=${shaped('hf_')}`];
  const worker = { 'num-worker': 1, tp: 1, ep: 1, 'dp-attn': false };
  const row = {
    'conc-list': [4],
    prefill: { ...worker, 'additional-settings': settings },
    decode: worker,
  };
  const config = {
    image: 'engine:1',
    model: 'org/m',
    'model-prefix': 'm',
    precision: 'fp8',
    framework: 'dynamo-vllm',
    runner: 'h200',
    multinode: true,
    disagg: true,
    'kv-p2p-transfer': 'nixl',
    scenarios: { 'fixed-seq-len': [{ isl: 1024, osl: 1024, 'search-space': [row] }] },
  };
  const launcher = `./show\necho '{"completed":4,"output_throughput":8,"max_concurrency":4,"note":"'$HF_TOKEN $SITE_PASSWORD'"}' > "$RESULT_FILENAME.json"`;
  const file = 'configs/nvidia-master.yaml';
  const { cwd, read, write } = project('', {
    [file]: stringify({ m: config }),
    'runners/launch_h200.sh': launcher,
    show: SHOW,
  });
  gitIn(cwd).commit();
  const { command, leaks } = terminalIn(cwd, { RUNNER_NAME: '', SITE_PASSWORD: plant() });

  await command(0, 'run', file, '--json');
  write(file, read(file).replaceAll('mAde1', 'mAde9'));
  await command(0, 'plan', file, '--changed-since', 'HEAD', '--json');

  expect(marks.filter((mark) => !read('seen.txt').includes(mark))).toEqual([]);
  expect(leaks()).toEqual([]);
  expect(marks).toHaveLength(4);
});
