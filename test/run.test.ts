import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { runCommand } from './support/command.ts';
import { recordsOf } from './support/product.ts';
import { ENGINE, fake, outcomesOf, project } from './support/suites.ts';

const pair = { a: fake({ NAME: 'a' }), b: fake({ NAME: 'b' }) };
const namesOf = (events) => events.map(({ name }) => name).join('');

describe('repeats', () => {
  test('alternate between servers, which get the same lengths, and are pooled', async () => {
    const workloads = { mixed: 'U(10,90)/(2,9)', short: 'D(99,2)' };
    const suite = project({ servers: pair, workloads, repeats: 3 });
    const { code, json, store } = await suite.run();

    expect(code).toBe(0);
    expect(namesOf(suite.events('start'))).toBe('abbaab');
    const lengthsOf = (server) =>
      suite
        .events('request')
        .flatMap(({ name, input, output }) => (name === server ? [[input, output]] : []));
    expect(lengthsOf('a')).toEqual(lengthsOf('b'));
    expect(new Set(lengthsOf('a').map(String)).size).toBe(4);

    const [cell] = json.cells;
    const ttfts = cell.trials.flatMap((trial) =>
      recordsOf(store, json, trial).map((record) => record.ttft_ms),
    );
    expect(cell.trials.map((trial) => trial.round)).toEqual([1, 2, 3]);
    expect(cell.metrics.ttft_ms).toMatchObject({ n: 9, p50: ttfts.sort((x, y) => x - y)[4] });
    expect(suite.stored()).toEqual(json);
    expect(suite.read(`results/${json.id}/summary.md`)).toMatch(
      /## mixed.*\| 1 user \| a \| 3 \| 9 \|.*\| 1 user \| b \|.*## short/s,
    );
  });

  test('grouped launches each server once', async () => {
    const suite = project({ servers: pair, repeats: 3, order: 'grouped' });
    const { json } = await suite.run();
    expect(namesOf(suite.events('start'))).toBe('ab');
    expect(json.cells.map((cell) => cell.trials.length)).toEqual([3, 3]);
  });

  test('a cell that lost one of its rounds is not valid', async () => {
    const command = `[ -e once ] && exit 9; touch once; exec ${fake().command}`;
    const { json } = await project({ servers: { s: { command } }, repeats: 2 }).run();
    expect(outcomesOf(json)).toEqual(['s invalid server-exited']);
    expect(json.cells[0].findings[0].message).toMatch(/^Trial 2: The server exited with code 9/);
  });
});

describe('stopping early', () => {
  test('fail-fast keeps a row for what it did not run', async () => {
    const suite = project({ servers: { bad: { command: 'exit 1' }, good: fake() } });
    const { code, json } = await suite.run(['--fail-fast']);
    expect([code, ...outcomesOf(json)]).toEqual([
      3,
      'bad failed server-exited',
      'good skipped not-run',
    ]);
  });

  test('the canary is the cheapest cell, and only its failure stops the rest', async () => {
    const servers = {
      dear: fake({ NAME: 'dear' }, { load: { requests: 9 } }),
      cheap: fake({ DIE_AT: '$DIE' }),
    };
    const suite = project({
      servers,
      workloads: { long: 'D(90,4)', short: 'D(20,4)' },
      canary: true,
    });

    const failed = await suite.run([], { env: { DIE: '1' } });
    expect(suite.events('request').map(({ input }) => input)).toEqual([20]);
    expect(failed.json.cells.map((cell) => cell.verdict)).toEqual([
      'skipped',
      'skipped',
      'skipped',
      'failed',
    ]);
    const passed = await suite.run([], { env: { DIE: '5' } });
    expect(passed.json.cells.map((cell) => cell.verdict)).toEqual([
      'valid',
      'valid',
      'invalid',
      'valid',
    ]);
  });
});

describe('interruptions', () => {
  /** Its second cell hangs while the file `hang` has content, and its first has been saved by then. */
  const hanging = (env = {}) =>
    project(
      {
        servers: {
          a: {
            command: `[ -s hang ] && export HANG_AT=4; exec ${ENGINE}`,
            env,
            stop: 'echo stopped >> stops',
          },
          b: fake(),
        },
        workloads: { first: 'D(20,4)', second: 'D(30,4)' },
        grace: '500ms',
      },
      { hang: '4' },
    );
  const beginAndHang = async (suite) => {
    const running = suite.begin('run');
    await suite.until(() => suite.events('request').length === 4);
    suite.write('hang', '');
    return running;
  };

  test.each([
    ['SIGINT', 130],
    ['SIGTERM', 143],
  ])('%s keeps the finished cell, and stops the server', async (signal, exitCode) => {
    const suite = hanging();
    const { child, ended } = await beginAndHang(suite);
    child.kill(signal);
    const { code, json } = await ended;

    expect([code, json.status, suite.survivors()]).toEqual([exitCode, 'interrupted', []]);
    expect(outcomesOf(json)).toEqual([
      'a valid',
      'a skipped not-run',
      'b skipped not-run',
      'b skipped not-run',
    ]);
    expect(suite.read('stops')).toBe('stopped\n');
  });

  test('a run whose output is no terminal carries on after SIGHUP', async () => {
    const suite = project({ servers: { s: fake({ LOAD_MS: 300 }) } });
    const { child, ended } = suite.begin('run');
    await suite.until(() => suite.events('start').length > 0);
    child.kill('SIGHUP');
    expect(await ended).toMatchObject({ code: 0, json: { status: 'complete' } });
  });

  test('Ctrl-C while a server loads stops it', async () => {
    const suite = project({ servers: { slow: fake({ LOAD_MS: 60_000 }) } });
    const { child, ended } = suite.begin('run');
    await suite.until(() => suite.events('start').length > 0);
    child.kill('SIGINT');
    expect([(await ended).code, suite.survivors()]).toEqual([130, []]);
  });

  test('after SIGKILL nothing is left running, and --resume runs only what is missing', async () => {
    const suite = hanging({ IGNORE_TERM: 1, GRANDCHILD: 'detached' });
    const { child, ended } = await beginAndHang(suite);
    const refused = await suite.begin('run', ['--resume']).ended;
    expect([refused.code, refused.stderr]).toEqual([2, expect.stringMatching(/still going on/)]);

    child.kill('SIGKILL');
    await ended;
    await suite.until(() => suite.survivors().length === 0);
    const killed = suite.stored();
    expect([killed.status, ...outcomesOf(killed)]).toEqual(['running', 'a valid']);

    const { code, json } = await suite.run(['--resume']);
    expect([code, json.id, json.status]).toEqual([0, killed.id, 'complete']);
    expect(outcomesOf(json)).toEqual(['a valid', 'a valid', 'b valid', 'b valid']);
    expect(json.cells[0]).toEqual(killed.cells[0]);
    expect(suite.events('request')).toHaveLength(4 + 9);
    expect(suite.read('stops')).toBe('stopped\nstopped\n');
  });
});

describe('resuming', () => {
  test('tries a mended server again, and a filter drops nothing', async () => {
    const suite = project({ servers: { ...pair, b: { command: 'exit 1' } } });
    const first = await suite.run();
    suite.rewrite({ servers: pair });
    const { json } = await suite.run(['--resume', first.json.id, '--server', 'b']);

    expect([json.id, ...outcomesOf(json)]).toEqual([first.json.id, 'a valid', 'b valid']);
    expect(namesOf(suite.events('start'))).toBe('ab');
  });

  test('never mixes in a cell whose settings have changed, and leaves the earlier run whole', async () => {
    const suite = project({ servers: pair });
    const first = await suite.run();
    const { json, store } = await suite.run(['--resume', '--set', 'servers.b.env.NAME=c']);

    expect(namesOf(suite.events('start'))).toBe('abc');
    expect(json.cells.map((cell) => cell.trials[0].reused_from)).toEqual([
      first.json.id,
      undefined,
    ]);
    expect(recordsOf(store, json, json.cells[0].trials[0])).toHaveLength(3);
    expect(suite.stored(first.json.id)).toEqual(first.json);
  });

  test('trials of two versions of an engine do not pass for one cell', async () => {
    const suite = project(
      { servers: { s: fake({}, { version: 'cat version' }) } },
      { version: '1.0' },
    );
    await suite.run(['--out', 'jobs/old', '--repeats', 2]);
    suite.write('version', '2.0');
    await suite.run(['--out', 'jobs/second']);
    const merge = ['ci', 'merge', 'suite.yaml', '--from', 'jobs', '--json'];
    expect(outcomesOf((await runCommand(merge, { cwd: suite.cwd })).json)).toEqual([
      's invalid mixed-versions',
    ]);
  });
});

describe('the store', () => {
  test('is shared by two runs at once', async () => {
    const suite = project({ servers: pair });
    const results = await Promise.all([suite.begin('run').ended, suite.begin('run').ended]);
    expect(
      results.map(({ json }) => suite.stored(json.id).cells.map((cell) => cell.requests.ok)),
    ).toEqual([
      [3, 3],
      [3, 3],
    ]);
    expect(suite.runIds()).toHaveLength(2);
  });

  test('a write that fails ends the run clearly, and leaves earlier cells whole', async () => {
    const workloads = {
      small: 'D(20,4)',
      large: { scenario: 'D(20,500)', load: { requests: 300 } },
    };
    const suite = project({ servers: { s: fake() }, workloads });
    // A limit on the size of files fails a write as a full disk does, and needs no privilege.
    const { code, stderr } = await suite.begin('run', [], { shell: 'ulimit -f 200' }).ended;

    expect(code).toBe(3);
    expect(stderr).toMatch(/no room.*Cells saved before it are whole.*--resume/);
    expect(outcomesOf(suite.stored())).toEqual(['s valid']);
    expect(
      readdirSync(`${suite.cwd}/results/${suite.runIds()[0]}`).filter((name) =>
        /tmp|lock/.test(name),
      ),
    ).toEqual([]);
    expect(outcomesOf((await suite.run(['--resume'])).json)[0]).toBe('s valid');
  });
});
