/**
 * Runs llama.cpp under rootless Podman, in an image that is made here from this machine's files.
 * It needs `.ci/install-podman`, and the llama.cpp of `.ci/install-engines`.
 */

import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { shared } from '../real/llama-server.ts';
import { BUSY_MACHINE, CLI, ROOT } from '../support/product.ts';
import { isRunning, outcomesOf } from '../support/suites.ts';

const IMAGE = 'localhost/tokendyno-test';
const LLAMA = realpathSync(join(ROOT, '.cache/llama.cpp'));
const NOBODY = 65534;

/** Root runs everything as nobody, so that Podman is rootless for every user. */
const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
const home = mkdtempSync(join(tmpdir(), 'tokendyno-podman-'));
const env = { PATH: process.env.PATH, HOME: home, XDG_RUNTIME_DIR: join(home, 'run') };
/** Only the suite names this store, so a clean-up without the suite's variables would look in another. */
const STORE = { CONTAINERS_STORAGE_CONF: join(home, 'storage.conf') };

const podman = (...args) =>
  execFileSync('podman', args, {
    ...user,
    cwd: home,
    env: { ...env, ...STORE },
    encoding: 'utf8',
    stdio: 'pipe',
  }).trim();
const containers = () => podman('ps', '--all', '--quiet').split('\n').filter(Boolean);

function write(path, content) {
  mkdirSync(join(home, path, '..'), { recursive: true });
  writeFileSync(join(home, path), content);
}

/** The image has BusyBox, bash and the system's libraries that they and llama.cpp need. */
function packImage() {
  const root = join(home, 'image');
  const linked = execFileSync('ldd', ['/bin/bash', join(LLAMA, 'bin/llama-server')], {
    encoding: 'utf8',
  });
  const libraries = linked.match(/(?<=\s)\/(usr\/)?lib\S+/g);
  for (const file of ['/bin/busybox', '/bin/bash', ...libraries])
    cpSync(realpathSync(file), join(root, file));
  for (const name of ['sh', 'sleep']) symlinkSync('busybox', join(root, 'bin', name));
  // As in TensorRT-LLM's image, the engine is found only through BASH_ENV.
  write('image/etc/bash.bashrc', `export PATH=${LLAMA}/bin:$PATH\n`);
  execFileSync('tar', ['-C', root, '-cf', join(home, 'image.tar'), '.']);
}

beforeAll(() => {
  packImage();
  mkdirSync(env.XDG_RUNTIME_DIR, { mode: 0o700 });
  write(
    '.config/containers/containers.conf',
    '[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\n',
  );
  // The vfs driver needs neither /dev/fuse nor a kernel that lets users mount overlays.
  write(
    'storage.conf',
    `[storage]\ndriver = "vfs"\ngraphroot = "${home}/store"\nrunroot = "${home}/run/store"\n`,
  );
  cpSync(shared('llama-cpp/tiny.gguf'), join(home, 'tiny.gguf'));
  if (user.uid) execFileSync('chown', ['-R', `${NOBODY}:${NOBODY}`, home]);
  podman(
    'import',
    '--change',
    'ENV BASH_ENV=/etc/bash.bashrc',
    '--change',
    'ENV PATH=/bin',
    'image.tar',
    IMAGE,
  );
});

afterAll(() => {
  podman('rm', '--all', '--force');
  podman('rmi', '--all');
  // This ends the process that holds Podman's user namespace.
  podman('system', 'migrate');
  rmSync(home, { recursive: true, force: true });
});

const SERVE =
  'llama-server -m tiny.gguf --host 127.0.0.1 --port "$PORT" -t 1 -tb 1 --offline -c 512';

function startSuite(load, command = SERVE) {
  const server = {
    command,
    version: 'llama-server --version',
    image: IMAGE,
    container: { engine: 'podman', args: { pull: 'never', volume: `${LLAMA}:${LLAMA}:ro` } },
    env: STORE,
    grace: '2s',
  };
  write(
    'suite.yaml',
    stringify({
      servers: { llama: server },
      workloads: { chat: 'D(20,8)' },
      load,
      audit: BUSY_MACHINE,
    }),
  );
  const child = spawn(process.execPath, [CLI, 'run', 'suite.yaml', '--json'], {
    ...user,
    cwd: home,
    env,
  });
  onTestFinished(() => child.kill('SIGKILL'));
  const run = { child, progress: '', stdout: text(child.stdout), exited: once(child, 'exit') };
  child.stderr.on('data', (data) => {
    run.progress += data;
  });
  return run;
}

test('Podman is rootless', () => {
  expect(podman('info', '--format', '{{.Host.Security.Rootless}}')).toBe('true');
});

test('a suite with an image is valid, and leaves no container', async () => {
  const run = startSuite({ requests: 5 });
  expect(await run.exited, run.progress).toEqual([0, null]);

  const json = JSON.parse(await run.stdout);
  const { launch } = json.cells[0].trials[0];
  expect(outcomesOf(json)).toEqual(['llama valid']);
  expect(launch.version).toMatch(/^version: \d+/m);
  expect(launch.images).toEqual([podman('image', 'inspect', '--format', '{{.Id}}', IMAGE)]);
  expect(containers()).toEqual([]);
});

test.each([
  ['SIGTERM', 'the server', SERVE, [143, null]],
  ['SIGKILL', 'the server', SERVE, [null, 'SIGKILL']],
  ['SIGKILL', 'a script that ignores TERM', `trap '' TERM; ${SERVE}; sleep 600`, [null, 'SIGKILL']],
])('after %s of tokendyno, the container of %s is gone', async (signal, _, command, ending) => {
  const run = startSuite({ duration: '10m' }, command);
  await vi.waitUntil(() => run.progress.includes('is ready'), { timeout: 60_000 });
  const [id, ...others] = containers();
  const pid = Number(podman('inspect', '--format', '{{.State.Pid}}', id));
  expect([others, isRunning(pid)]).toEqual([[], true]);

  run.child.kill(signal);
  expect(await run.exited).toEqual(ending);
  // After SIGKILL, the cleanup process does the work in its own time.
  if (signal === 'SIGKILL')
    await vi.waitUntil(() => containers().length === 0, { timeout: 60_000, interval: 500 });
  expect([containers(), isRunning(pid)]).toEqual([[], false]);
});
