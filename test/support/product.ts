/** Runs the product as a user does: through the library, or as a command. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { bench } from '../../src/index.ts';
import { serve } from './scripted.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const CLI = join(ROOT, 'dist/cli/main.js');

/**
 * Tests run side by side, which really delays their clients and changes their servers' speed. So only the tests
 * that are about those let the audit judge them.
 */
export const BUSY_MACHINE = {
  'client-bound-delay': '1m',
  'rate-missed-lag': '1m',
  drift: '10000%',
};

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'tokendyno-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function recordsOf(store, run, trial) {
  const lines = readFileSync(join(store, run.id, trial.records), 'utf8').split('\n');
  return lines
    .filter(Boolean)
    .map((line) => JSON.parse(line))
    .sort((a, b) => a.conversation - b.conversation);
}

/** Every file in a store, as one text. */
export function storedText(store) {
  return readdirSync(store, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'utf8'))
    .join('\n');
}

export const findingOf = (cell, code) => cell.findings.find((finding) => finding.code === code);
export const alarmsOf = (cell) =>
  cell.findings.filter(({ severity }) => severity !== 'note').map(({ code }) => code);

export async function benchAt(url, options = {}) {
  const out = scratch();
  const run = await bench({
    url,
    out,
    scenario: 'D(20,4)',
    requests: options.documents ? undefined : 1,
    audit: BUSY_MACHINE,
    ...options,
  });
  const [cell] = run.cells;
  const records = cell.trials.length > 0 ? recordsOf(out, run, cell.trials[0]) : [];
  return { run, out, cell, records, record: records[0] };
}

/** Measures a scripted server, by default with one request. */
export async function measure(script, options = {}, serverOptions = {}) {
  const server = await serve(script, serverOptions);
  return { server, ...(await benchAt(server.url, options)) };
}

/** Starts the command in a scratch folder. `shell` runs first, in the shell that becomes it. */
export function start(args, { env = {}, cwd = scratch(), shell = ':' } = {}) {
  const command = ['-c', `${shell}; exec "$@"`, 'sh', process.execPath, CLI, ...args.map(String)];
  const child = spawn('sh', command, { cwd, env: { ...process.env, OPENAI_API_KEY: '', ...env } });
  onTestFinished(() => child.kill('SIGKILL'));

  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (data) => {
      output[name] += data;
    });
  }
  const ended = once(child, 'close').then(([code]) => ({
    ...output,
    code,
    cwd,
    store: join(cwd, 'results'),
    get json() {
      return JSON.parse(output.stdout);
    },
  }));
  return { child, output, ended };
}

export const tokendyno = (args, options) => start(args, options).ended;

export async function startSim(...flags) {
  const { child } = start(['sim', '--port', 0, '--json', ...flags]);
  const [line] = await once(child.stdout, 'data');
  return JSON.parse(line).url;
}

export async function startDashboard(cwd, ...flags) {
  const { child } = start(['dashboard', '--port', 0, '--json', ...flags], { cwd });
  const [line] = await once(child.stdout, 'data');
  return JSON.parse(line).url;
}
