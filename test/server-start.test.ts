/** Starting real child processes. Every `run` here also checks that none is left. */

import { describe, expect, test } from 'vitest';
import { summariseError } from '../src/integrations/github/summary.ts';
import { storedText } from './support/product.ts';
import { serve } from './support/scripted.ts';
import { ENGINE, fake, outcomesOf, project } from './support/suites.ts';

const twoWorkloads = { workloads: { a: 'D(20,4)', b: 'D(30,4)' } };

describe('starting', () => {
  test('variables may name a port, and each other, beside a setup and a version', async () => {
    const env = {
      BASE: 'http://127.0.0.1:$PORT',
      HEALTH: '$BASE/health',
      ROOT: '/EXPORT',
      CACHE: '$ROOT/c',
    };
    const suite = project({ servers: { a: fake(env, { setup: ':', version: 'echo "$CACHE"' }) } });
    const { json } = await suite.run();
    expect([...outcomesOf(json), json.cells[0].trials[0].launch.version]).toEqual([
      'a valid',
      '/EXPORT/c',
    ]);
  });

  test('a server that exits at once keeps its rows with its log, and the rest go on', async () => {
    const broken = { command: 'echo x >> tries; echo "no CUDA device" >&2; exit 3' };
    const suite = project({ servers: { broken, good: fake() }, repeats: 2, ...twoWorkloads });
    const { code, json } = await suite.run();

    expect(code).toBe(3);
    expect(outcomesOf(json)).toEqual([
      'broken failed server-exited',
      'broken failed server-exited',
      'good valid',
      'good valid',
    ]);
    expect(json.cells[0].findings[0].message).toMatch(/exited with code 3.*\nno CUDA device$/);
    expect(suite.read('tries')).toBe('x\n');
  });

  test.each([
    ['a token', undefined, /generated no token within .*503 loading/],
    ['a log line', { log: 'model loaded' }, /waiting for "model loaded" in its log/],
    ['an HTTP path', { http: '/health' }, /health to answer/],
  ])('one that is never ready by %s is given up on in time', async (_, ready, message) => {
    const suite = project({
      servers: { slow: fake({ LOAD_MS: 60_000 }, { ready }) },
      'startup-timeout': '1s',
    });
    const { code, json } = await suite.run();
    expect([code, ...outcomesOf(json)]).toEqual([3, 'slow failed server-not-ready']);
    expect(json.cells[0].findings[0].message).toMatch(message);
  });

  test.each([503, 404])(
    'one that is ready too early, answering %d, is waited for',
    async (EARLY_STATUS) => {
      const suite = project({
        servers: { early: fake({ LOAD_MS: 700, EARLY_STATUS }, { ready: { port: true } }) },
      });
      const { json } = await suite.run();
      expect(json.cells[0].requests).toMatchObject({ sent: 3, ok: 3 });
    },
  );

  test('an occupied port is refused, and what holds it gets no request', async () => {
    const squatter = await serve();
    const suite = project({ servers: { fixed: fake({}, { port: squatter.port }), free: fake() } });
    const { json } = await suite.run();

    expect(outcomesOf(json)).toEqual(['fixed failed port-taken', 'free valid']);
    expect([...squatter.calls, ...squatter.probes]).toEqual([]);
    expect(suite.events('start')).toHaveLength(1);
  });

  test('processes start in order, each once the one before is ready, and stop in reverse', async () => {
    const processes = {
      worker: fake(
        { NAME: 'worker', LISTEN: '$PORT_WORKER', LOAD_MS: 400 },
        { ready: { port: true, log: '/^model \\w+$/' } },
      ),
      router: fake({ NAME: 'router' }, { args: { 'worker-url': 'grpc://127.0.0.1:$PORT_WORKER' } }),
    };
    const suite = project({ servers: { routed: { processes } } });
    await suite.run();

    const story = suite.events().filter(({ event }) => event !== 'request');
    expect(story.map(({ name, event }) => `${name} ${event}`)).toEqual([
      'worker start',
      'worker loaded',
      'router start',
      'router loaded',
      'router term',
      'worker term',
    ]);
    const [worker, router] = suite.events('start');
    expect(router.args).toEqual(['--worker-url', `grpc://127.0.0.1:${worker.env.LISTEN}`]);
    expect(router.env.PORT).not.toBe(worker.env.LISTEN);
  });

  test('values reach a command as words and variables, and never as shell code', async () => {
    const nasty = `a b'; touch hacked; "$$(touch hacked)" \`touch hacked\``;
    const args = {
      text: nasty,
      t: 1,
      eager: '$EAGER',
      off: false,
      sizes: [1, 2],
      spec: { k: '$K', on: true },
    };
    const suite = project({
      servers: { s: fake({ TEXT: nasty }, { args, matrix: { K: 3, EAGER: true } }) },
    });
    await suite.run();

    const [{ args: words, env }] = suite.events('start');
    const plain = nasty.replace('$$', () => '$');
    expect(words).toEqual([
      '--text',
      plain,
      '-t',
      '1',
      '--eager',
      '--sizes',
      '1',
      '2',
      '--spec',
      '{"k":3,"on":true}',
    ]);
    expect(env).toMatchObject({ TEXT: plain, K: '3' });
    expect(() => suite.read('hacked')).toThrow(/ENOENT/);
  });

  test('setup runs once, stop after each launch, and the version is recorded', async () => {
    const steps = {
      setup: 'echo own >> steps',
      stop: 'echo stop >> steps',
      version: 'echo "fake $V"',
    };
    const suite = project({
      servers: { s: fake({ V: '1.10' }, steps) },
      setup: 'echo all >> steps',
      repeats: 2,
    });
    const { json } = await suite.run();

    expect(suite.read('steps')).toBe('all\nown\nstop\nstop\n');
    expect(json.provenance.servers.s).toMatchObject({
      version: 'fake 1.10',
      processes: [{ command: ENGINE, env: { V: '1.10' } }],
    });
  });

  test('a setup that fails or does not end fails its server', async () => {
    const failing = fake({}, { setup: 'echo no disk; false' });
    const endless = fake({}, { setup: `${ENGINE}`, env: { PORT: 0 }, 'setup-timeout': '500ms' });
    const { json } = await project({ servers: { failing, endless } }).run();
    expect(outcomesOf(json)).toEqual([
      'failing failed setup-failed',
      'endless failed setup-failed',
    ]);
    expect(json.cells.map((cell) => cell.findings[0].message)).toEqual([
      expect.stringMatching(/no disk/),
      expect.stringMatching(/within 500ms/),
    ]);
    const closing = /exited with code 1\. See logs\/failing\.setup-1\.log\.$/;
    expect(json.reason).toMatch(closing);
    expect(summariseError(json.cells[0].findings[0].message).title).toMatch(closing);
  });

  test('an optional server is skipped only if it is not installed', async () => {
    const absent = { command: 'no-such-engine --port "$PORT"', optional: true };
    const suite = project({ servers: { absent, good: fake() } });
    const { code, json } = await suite.run();
    expect([code, ...outcomesOf(json)]).toEqual([0, 'absent skipped not-installed', 'good valid']);

    expect((await suite.run(['--server', 'absent'])).code).toBe(3);
    const crashed = await suite.run([
      '--server',
      'absent',
      '--set',
      'servers.absent.command=exit 1',
    ]);
    expect(outcomesOf(crashed.json)).toEqual(['absent failed server-exited']);
  });

  test('log patterns catch a fall-back at the start, and in a cell', async () => {
    const servers = {
      required: fake({}, { logs: { require: ['model loaded', 'using CUDA'] } }),
      early: fake({}, { logs: { forbid: 'model loaded' } }),
      late: fake(
        { SAY_AT: 2, TOKEN_MS: 20 },
        { logs: { require: 'loaded', forbid: '/falling back/' } },
      ),
    };
    const { json } = await project({ servers }).run();
    expect(outcomesOf(json)).toEqual([
      'required failed required-log',
      'early failed forbidden-log',
      'late invalid forbidden-log',
    ]);
  });

  test('a URL is measured as it is, and one that is down is a row', async () => {
    const [up, down] = [await serve(), await serve()];
    down.close();
    const servers = {
      down: { url: down.url },
      up: { url: '$STAGING', headers: { 'X-Team': '$TEAM' } },
    };
    const { json } = await project({ servers }).run([], {
      env: { STAGING: up.url, TEAM: 'search' },
    });

    expect(outcomesOf(json)).toEqual(['down failed server-not-ready', 'up valid']);
    expect(up.calls[0].headers['x-team']).toBe('search');
  });

  test('a variable that is not set stops the run before anything starts', async () => {
    const suite = project({ servers: { a: fake(), b: fake({ HF_TOKEN: '$UNSET_TOKEN' }) } });
    const { code, stderr } = await suite.run();
    expect([code, suite.events()]).toEqual([2, []]);
    expect(stderr).toMatch(/server b: \$UNSET_TOKEN is not set/);
  });

  test('no secret reaches the store, even if the server logs it', async () => {
    const server = {
      command: `echo "$HF_TOKEN $OUTER_API_KEY $*" --password SEKRET-4 "$@"; exit 1`,
      env: { HF_TOKEN: 'SEKRET-1' },
      args: { 'api-key': ['SEKRET-2'] },
    };
    const suite = project({ servers: { leaky: server } });
    const flags = [
      '--set',
      'env.DB_PASSWORD=sekret5',
      '--set',
      'setup=true --api-key SEKRET-6 --tries=3',
    ];
    const { store, stdout, stderr } = await suite.run(flags, {
      env: { OUTER_API_KEY: 'SEKRET-3' },
    });
    const planned = await suite.ask('plan', flags);

    expect(storedText(store)).toContain('[redacted] [redacted] --api-key [redacted]');
    expect(storedText(store) + stdout + stderr + planned.stdout).not.toMatch(/sekret/i);
  });
});
