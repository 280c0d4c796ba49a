import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, vi } from 'vitest';
import { stringify } from 'yaml';
import { runCommand } from './command.ts';
import { BUSY_MACHINE, ROOT, scratch, start } from './product.ts';

export const ENGINE = `node ${join(ROOT, 'test/support/fake-engine.mjs')}`;

/** A server that runs the fake engine with these variables. */
export const fake = (env = {}, more = {}) => ({ command: ENGINE, env, ...more });

/** A zombie has ended. It stays listed in a container whose first process reaps nothing. */
export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch (error) {
    if (['ESRCH', 'ENOENT'].includes(error.code)) return false;
    throw error;
  }
}

/** A folder with `suite.yaml` in it. `suite` is its text, or what to lay over a small suite. */
export function project(suite, files = {}) {
  const cwd = scratch();
  const write = (name, content) => {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), content, { mode: 0o755 });
  };
  const rewrite = (next) => {
    const usual = { workloads: { chat: 'D(20,4)' }, load: { requests: 3 }, audit: BUSY_MACHINE };
    write('suite.yaml', typeof next === 'string' ? next : stringify({ ...usual, ...next }));
  };
  rewrite(suite);
  for (const [name, content] of Object.entries(files)) write(name, content);

  const read = (name) => readFileSync(join(cwd, name), 'utf8');
  // The last piece is empty, or a line that is still being written.
  const events = (kind) =>
    (existsSync(join(cwd, 'events.jsonl')) ? read('events.jsonl').split('\n').slice(0, -1) : [])
      .map((line) => JSON.parse(line))
      .filter(({ event }) => kind === undefined || event === kind);
  const begin = (command, flags = [], options = {}) =>
    start([command, 'suite.yaml', '--json', ...flags], { cwd, ...options });
  const ask = (command, flags = [], options = {}) =>
    runCommand([command, 'suite.yaml', '--json', ...flags], { cwd, ...options });
  const survivors = () => [...new Set(events().map(({ pid }) => pid))].filter(isRunning);
  const runIds = () =>
    readdirSync(join(cwd, 'results'))
      .filter((name) => name !== '.gitignore')
      .sort();

  return {
    cwd,
    write,
    rewrite,
    read,
    events,
    begin,
    ask,
    survivors,
    runIds,
    file: join(cwd, 'suite.yaml'),
    stored: (id = runIds().at(-1)) => JSON.parse(read(`results/${id}/run.json`)),
    until: (condition) => vi.waitUntil(condition, { timeout: 20_000, interval: 20 }),
    /** Runs the suite, and fails if a server's process is left behind. */
    async run(flags, options) {
      const result = await ask('run', flags, options);
      expect(survivors()).toEqual([]);
      return result;
    },
  };
}

/** Each cell as `server verdict first-finding`. */
export const outcomesOf = (run) =>
  run.cells.map(({ server, verdict, findings }) =>
    [server, verdict, ...(verdict === 'valid' ? [] : [findings[0].code])].join(' '),
  );
