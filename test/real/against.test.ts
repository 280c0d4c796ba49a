/** These start too many processes for `npm test`. */
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { latestOf, pointOf } from '../../src/report/site/points.ts';
import { runCommand } from '../support/command.ts';
import { scratch } from '../support/product.ts';
import { committed, expectRefusal } from '../support/revisions.ts';
import { ENGINE, fake, outcomesOf } from '../support/suites.ts';
import { PATH, shared } from './llama-server.ts';

const LOOSE = { threshold: { 'e2e_ms.mean': '100000%' } };
const engine = (release) => `#!/bin/sh\n# release ${release}\n${ENGINE}\n`;
const linesIn = (file) => (existsSync(file) ? readFileSync(file, 'utf8').trim().split('\n') : []);
const builds = async (suite, ...words) =>
  (await runCommand(['builds', ...words, '--json'], suite.within())).json;
const messageOf = (run) => run.cells[0].findings[0].message;

/** Each setup notes its revision in a file outside both trees. */
function counting(more = '', files = {}) {
  const log = join(scratch(), 'setups');
  const setup = `echo "$TOKENDYNO_REVISION" >> ${log}; : "$FLAVOUR"; mkdir -p build; cp engine build; ${more}`;
  const servers = { s: { command: 'build/engine' } };
  const suite = committed({ setup, servers }, { engine: engine(1), ...files });
  return { ...suite, count: () => linesIn(log).filter((line) => line === suite.base).length, log };
}

describe('the build cache', () => {
  test('a setup runs again only for other variables, a lost program or a cleared cache', async () => {
    const suite = counting();
    const { code, json } = await suite.against();
    expect([code, json.comparisons.length]).toEqual([0, 1]);
    expect(linesIn(suite.log)).toEqual([suite.base, 'working-tree']);
    await suite.against(['--set', 'servers.s.env.SLOTS=2']);
    expect(suite.count()).toBe(1);
    await suite.against([], { env: { FLAVOUR: 'debug' } });
    await suite.against();
    expect(suite.count()).toBe(3);

    const [{ path, state }] = (await builds(suite, 'list')).builds;
    expect(state).toBe('built');
    execFileSync('rm', [join(path, 'tree/build/engine')]);
    expect([(await suite.against()).code, suite.count()]).toEqual([0, 4]);
    expect((await builds(suite, 'clear')).removed).toHaveLength(1);
    expect(existsSync(path)).toBe(false);
  });

  test('only the latest used builds are kept', async () => {
    const suite = committed({ servers: { s: fake() } });
    const commits = [suite.base, suite.commit(), suite.commit()];
    for (const at of [0, 1, 0, 2])
      await suite.plan(['--against', commits[at]], { env: { TOKENDYNO_MAX_BUILDS: '2' } });
    const kept = (await builds(suite, 'list')).builds.map(({ commit }) => commit);
    expect(kept).toEqual([commits[2], commits[0]]);
  });

  test('a second run gets its own checkout, and a killed build is made afresh', async () => {
    const suite = counting('test ! -e half || exit 1; touch half; sleep "$PAUSE"; rm half');
    const first = suite.begin('run', ['--against', 'main'], suite.within({ env: { PAUSE: '60' } }));
    await suite.until(() => suite.count() === 1);
    expect((await builds(suite, 'clear')).kept).toHaveLength(1);
    const quick = { env: { PAUSE: '0' } };
    expect((await suite.against([], quick)).code).toBe(0);
    expect((await builds(suite, 'list')).builds).toHaveLength(2);

    first.child.kill('SIGKILL');
    await suite.until(async () => {
      await suite.plan();
      return readdirSync(join(suite.cache, 'claims')).length === 0;
    });
    expect([(await suite.against([], quick)).code, suite.count()]).toEqual([0, 3]);
    expect(suite.git('worktree', 'list').split('\n')).toHaveLength(1);
  });
});

describe('the checkout', () => {
  test("a hook's variables lead nothing to the user's repository", async () => {
    const suite = counting('test $TOKENDYNO_REVISION = working-tree || git checkout -qb other');
    suite.write('engine', engine(2));
    suite.git('add', 'engine');
    utimesSync(join(suite.cwd, '.gitignore'), 1, 1);
    const own = join(suite.cwd, '.git');
    const stateOf = () =>
      readdirSync(own, { recursive: true }).map((name) => {
        const stats = statSync(join(own, name));
        return [name, stats.isFile() && stats.mtimeMs];
      });
    const before = stateOf();
    const env = { GIT_DIR: own, GIT_INDEX_FILE: join(own, 'index'), GIT_WORK_TREE: suite.cwd };
    expect((await suite.against([], { env })).code).toBe(0);
    expect(stateOf()).toEqual(before);
  });

  test('a submodule is at its recorded commit, also after its removal, or the message says what to fetch', async () => {
    const library = committed({}, { level: 'old' });
    const suite = committed({ servers: { s: fake() } });
    const local = ['-c', 'protocol.file.allow=always'];
    suite.git(...local, 'submodule', 'add', '-q', '--name', 'named', library.cwd, 'lib');
    const old = suite.commit();
    library.write('level', 'new');
    const unfetched = library.commit();
    suite.git('update-index', '--cacheinfo', `160000,${unfetched},lib`);
    suite.git('commit', '-qm', 'move');
    await expectRefusal(suite.plan(), new RegExp(`submodule lib.*fetch origin ${unfetched}`));

    const levelAt = async () => {
      await builds(suite, 'clear');
      await suite.plan(['--against', old]);
      return linesIn(join((await builds(suite, 'list')).builds[0].path, 'tree/lib/level'));
    };
    suite.git('-C', 'lib', 'pull', '-q');
    expect(await levelAt()).toEqual(['old']);
    suite.git('rm', '-qf', 'lib');
    expect(await levelAt()).toEqual(['old']);
  });

  test('a shallow or partial clone works with what it has, and says what to fetch', async () => {
    const origin = committed({ servers: { s: fake() } }, { file: 'base' });
    origin.git('config', 'uploadpack.allowFilter', 'true');
    origin.git('branch', 'change');
    origin.write('file', 'main');
    origin.commit();
    origin.git('tag', '-am', 'release', 'v1');
    origin.git('checkout', '-q', 'change');
    origin.write('file', 'change');
    origin.commit();
    const cwd = scratch();
    origin.git('clone', '-q', '--depth=1', '--filter=blob:none', `file://${origin.cwd}`, cwd);
    const plan = (ref) => origin.plan(['--against', ref], { cwd });

    await expectRefusal(plan('main...'), /shallow clone.*git fetch origin main:main/);
    origin.git('-C', cwd, 'fetch', '-q', '--depth=1', 'origin', 'main:main');
    await expectRefusal(plan('main...'), /git fetch --unshallow/);
    expect((await plan('main')).code).toBe(0);
    const tree = join((await builds(origin, 'list')).builds[0].path, 'tree');
    expect([linesIn(join(tree, 'file')), origin.git('-C', tree, 'describe')]).toEqual([
      ['main'],
      'v1',
    ]);
    origin.git('-C', cwd, 'fetch', '-q', '--unshallow');
    expect((await plan('main...')).json.cells[0].server).toBe(origin.at('s'));
  });

  test('a suite that is new or has moved still has a baseline', async () => {
    const suite = committed({ servers: { s: fake({ SLOTS: 1 }) } });
    suite.write(
      'bench/new.yaml',
      'servers: {s: {command: serve, watch: x}}\nworkloads: {a: "D(9,9)"}',
    );
    suite.write('bench/x', '');
    const commandAt = async (file) => {
      const flags = ['plan', file, '--against', suite.base, '--json'];
      const { json } = await runCommand(flags, suite.within({ cwd: suite.cwd }));
      return json.servers[suite.at('s')].processes[0];
    };
    expect((await commandAt('bench/new.yaml')).command).toBe('serve');
    suite.git('mv', 'suite.yaml', 'bench/moved.yaml');
    suite.commit();
    suite.write('bench/moved.yaml', suite.read('bench/moved.yaml').replace('SLOTS: 1', 'SLOTS: 2'));
    expect((await commandAt('bench/moved.yaml')).env).toEqual({ SLOTS: '1' });
  });

  test('an ignored model is missed early, and found once it is shared', async () => {
    const servers = { s: { command: `test -f "$MODEL" && ${ENGINE}`, model: 'models/fake' } };
    const suite = committed({ servers }, { 'models/fake': 'weights', 'src/a': '' });
    await expectRefusal(suite.against(), /has models\/fake, which the checkout.*"shared"/);
    expect((await suite.against(['--set', 'shared=models'])).code).toBe(0);
    await expectRefusal(suite.against(['--set', 'shared=src']), /git tracks files in src/);
    await builds(suite, 'clear');
    expect(suite.read('models/fake')).toBe('weights');
  });
});

describe('both sides running the same code', () => {
  function installing(setup, server = { command: 'engine' }) {
    const bin = scratch();
    const suite = committed({ servers: { s: { setup, ...server } } }, { engine: engine(1) });
    const options = { env: { BIN: bin, PATH: `${bin}:${process.env.PATH}` } };
    return { ...suite, bin, against: (flags) => suite.against(flags, options) };
  }

  test('an install into one place is refused each time, unless both install the same', async () => {
    const suite = installing('cp engine "$BIN"');
    expect((await suite.against()).code).toBe(0);
    suite.write('engine', engine(2));
    for (const _ of [1, 2])
      await expectRefusal(suite.against(), /setup of s changed the file \S+engine, which s@/);
  });

  test("an incremental install that leaves the baseline's program is refused", async () => {
    const suite = installing('test -e build || { cp engine "$BIN"; touch build; }');
    suite.write('engine', engine(2));
    await suite.run([], { env: { BIN: suite.bin, PATH: `${suite.bin}:${process.env.PATH}` } });
    await expectRefusal(suite.against(), /setup of s@\w+ changed the file \S+engine, which s /);
  });

  test('the variable for the revision keeps installs apart', async () => {
    const path = '"$BIN/engine-$TOKENDYNO_REVISION"';
    const suite = installing(`cp engine ${path}`, { command: path });
    suite.write('engine', engine(2));
    expect((await suite.against()).code).toBe(0);
  });

  test("a setup that changes the other side's version is refused", async () => {
    const version = 'cd "$BIN"; grep release note';
    const suite = installing('cp engine "$BIN/note"', { ...fake(), version });
    suite.write('engine', engine(2));
    await expectRefusal(suite.against(), /changed the output of/);
  });

  test("a setup that rebuilds the other side's image is refused", async () => {
    const server = { command: 'serve', image: 'fixed', container: { engine: 'docker' } };
    const suite = installing('cksum < engine > "$BIN/id"', server);
    execFileSync('sh', ['-c', `printf '#!/bin/sh\ncat "$BIN/id"' > docker; chmod +x docker`], {
      cwd: suite.bin,
    });
    suite.write('engine', engine(2));
    await expectRefusal(suite.against(), /changed the image fixed/);
  });

  test('a command may name data of the working tree, but not its code', async () => {
    const servers = { s: { command: `test -f "$TREE/models/w" && ${ENGINE}` } };
    const suite = committed({ servers }, { engine: engine(1), 'models/w': '', 'src/a': '' });
    execFileSync('chmod', ['-x', join(suite.cwd, 'models/w')]);
    suite.write('src/a', 'changed');
    const against = (...flags) => suite.against(flags, { env: { TREE: suite.cwd } });
    expect((await against()).code).toBe(0);
    suite.write('build/bin/server', '');
    for (const command of [
      '$TREE/engine',
      'serve --mount $TREE/build:/opt',
      `cd ${suite.cwd}/src; ${ENGINE}`,
    ])
      await expectRefusal(against('--set', `servers.s.command=${command}`), /in the working tree/);
  });

  test('a program on PATH that is a copy of one in the working tree fails the baseline', async () => {
    const suite = installing(undefined);
    suite.write('engine', engine(2));
    execFileSync('cp', [join(suite.cwd, 'engine'), suite.bin]);
    const { code, json } = await suite.against();
    expect([code, outcomesOf(json)]).toEqual([
      3,
      [`${suite.at('s')} failed wrong-code`, 's valid'],
    ]);
    expect(messageOf(json)).toMatch(/a copy of \S+engine in the working tree/);
  });

  test("a library from the working tree's build, or from the other side's setup, fails the baseline", async () => {
    const compile = 'echo "int level;" | cc -shared -x c - -o';
    const suite = installing(`${compile} "$BIN/own.so"`, {
      command: `LD_PRELOAD=$(echo "$BIN"/*.so) ${ENGINE}`,
    });
    expect(messageOf((await suite.against()).json)).toMatch(
      /setup of s changed the file \S+own.so/,
    );

    const linking = `mkdir build; ${compile} build/own.so; ln -sf "$PWD/build/own.so" "$BIN"`;
    const { code, json } = await suite.against(['--set', `servers.s.setup=${linking}`]);
    expect(code).toBe(3);
    expect(messageOf(json)).toMatch(/runs \S+own.so in the working tree/);
  });

  test('a Python package that is installed from the working tree fails the baseline', async () => {
    const venv = scratch();
    execFileSync('python3', ['-m', 'venv', '--without-pip', venv]);
    const site = join(venv, 'lib', readdirSync(join(venv, 'lib'))[0], 'site-packages');
    const source = `import os\nos.system("${ENGINE}")\n`;
    const command = `${venv}/bin/python -B -m served`;
    const suite = committed({ servers: { s: { command } } }, { 'src/served.py': source });
    execFileSync('sh', ['-c', `echo ${suite.cwd}/src > ${site}/served.pth`]);
    suite.write('src/served.py', `${source}# changed\n`);
    expect(messageOf((await suite.against()).json)).toMatch(
      /served.pth from \S+ in the working tree/,
    );
    expect((await suite.against(['--set', 'servers.s.env.PYTHONPATH=src'])).code).toBe(0);
  });
});

describe('with the rest of a run', () => {
  test('a new server is excused beside one that is compared, and not by itself', async () => {
    const suite = committed({ servers: { s: fake() } });
    suite.rewrite({ servers: { s: fake(), added: fake() }, gates: LOOSE });
    const { code, json } = await suite.against();
    expect([code, json.gates.map(({ outcome }) => outcome)]).toEqual([
      0,
      ['passed', 'inconclusive'],
    ]);
    const alone = await suite.against(['--server', 'added', '--set', 'gates=null']);
    expect(alone.code).toBe(3);
    expect(alone.json.reason).toMatch(/Nothing could be compared/);
  });

  test("min-improvement keeps the suite's own baseline, and the other gates get the commit", async () => {
    const suite = committed({
      servers: { plain: fake({ TOKEN_MS: 150 }), fast: fake({ TOKEN_MS: 1 }) },
      baseline: 'plain',
      repeats: 1,
      gates: { ...LOOSE, 'min-improvement': { 'e2e_ms.mean': '10%' } },
    });
    const { code, json } = await suite.against();
    expect(json.comparisons.map(({ server, baseline }) => [server, baseline])).toEqual([
      ['plain', suite.at('plain')],
      ['fast', suite.at('fast')],
      ['fast', 'plain'],
    ]);
    expect([code, json.gates.map(({ server, gate }) => `${server} ${gate}`)]).toEqual([
      0,
      ['plain threshold', 'fast threshold', 'fast min-improvement'],
    ]);
  });

  test('the sides alternate despite grouped, and the canary is the candidate', async () => {
    const suite = committed({ servers: { s: fake() }, repeats: 2, order: 'grouped' });
    const { json } = await suite.against(['--canary']);
    const trials = json.cells.flatMap(({ server, trials }) =>
      trials.map(({ started_at }) => [started_at, server]),
    );
    expect(trials.sort().map(([, server]) => server)).toEqual([
      's',
      suite.at('s'),
      suite.at('s'),
      's',
    ]);
  });

  test('resume keeps a round only while both of its sides are the same', async () => {
    const suite = committed({ servers: { s: fake() } }, { file: '1' });
    const saltsOf = async (...flags) =>
      (await suite.against(flags)).json.cells.map(({ trials }) => trials[0].salt);
    const first = await saltsOf();
    expect(await saltsOf('--resume')).toEqual(first);
    suite.write('file', '2');
    const edited = await saltsOf('--resume');
    expect(edited.filter((salt) => first.includes(salt))).toEqual([]);
    const other = suite.git('commit-tree', '-m', 'other', 'main^{tree}');
    const moved = await saltsOf('--resume', '--against', other);
    expect(moved.filter((salt) => edited.includes(salt))).toEqual([]);
  });

  test('changed-since selects both sides of what changed', async () => {
    const written = { baseline: 'history', gates: LOOSE };
    const suite = committed({ ...written, servers: { s: fake(), t: fake() } });
    suite.rewrite({ ...written, servers: { s: fake({ SLOTS: 2 }), t: fake() } });
    const { json } = await suite.plan(['--changed-since', 'main']);
    expect(json.cells.map(({ server }) => server)).toEqual([suite.at('s'), 's']);
  });

  test("the baseline's cells never count as the run's own commit, and no side is reused", async () => {
    const suite = committed({ servers: { s: fake({}, { version: 'echo 1' }) } });
    const first = (await suite.against(['--publish'])).json;
    const ask = async (...words) => (await runCommand([...words, '--json'], suite)).json;
    const serversIn = (cells) => [...new Set(cells.map(({ server }) => server))];
    expect(serversIn((await ask('publish')).cells)).toEqual(['s']);

    const second = (await suite.against(['--reuse'])).json;
    expect(second.cells.map(({ trials }) => trials[0].reused_from)).toEqual([undefined, undefined]);
    expect(serversIn((await ask('history')).series)).toEqual(['s']);
    for (const baseline of ['commit:main', 'published', first.id]) {
      const compared = await ask('compare', '--baseline', baseline, '--candidate', second.id);
      expect(serversIn([...compared.comparisons, ...compared.gates])).toEqual(['s']);
    }
    const points = [second, first].flatMap((run) =>
      run.cells.map((cell, at) => pointOf(run, cell, at)),
    );
    expect(serversIn(latestOf(points))).toEqual(['s']);
    expect(serversIn(latestOf(points.slice(0, 2)))).toEqual([suite.at('s'), 's']);
  });

  test('parity takes the baseline as its reference, also from the library', async () => {
    const command = `llama-server -m ${shared('llama-cpp/tiny.gguf')} -t 1 --port $PORT $(cat flags)`;
    const suite = committed(
      { servers: { s: { command, env: { PATH } } }, parity: { record: { baseline: true } } },
      { flags: '' },
    );
    const { run } = await import('../../dist/index.js');
    const outcomes = async () => {
      const { checks } = await run(suite.file, { against: 'main', out: scratch() });
      return checks.map(({ outcome }) => outcome);
    };
    vi.stubEnv('TOKENDYNO_BUILDS', suite.cache);
    expect(await outcomes()).toEqual(['passed']);
    suite.write('flags', '--rope-freq-base 3');
    expect(await outcomes()).toEqual(['failed']);
    vi.unstubAllEnvs();
  });
});
