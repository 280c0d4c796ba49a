import { expect, test } from 'vitest';
import { gitIn } from '../support/git.ts';
import { scratch } from '../support/product.ts';
import { project } from '../support/suites.ts';
import { PATH, shared } from './llama-server.ts';

test('--against shows the commit, the setting, the new log line and the time', async () => {
  const suite = project(
    {
      servers: {
        s: { command: '. ./settings.sh; exec tokendyno sim --port "$PORT" --prefill "$PREFILL"' },
      },
      gates: { threshold: { 'ttft_ms.mean': '50%' } },
    },
    { 'settings.sh': 'PREFILL=50us', '.gitignore': 'results\n' },
  );
  const { git, commit } = gitIn(suite.cwd);
  const good = commit();
  suite.write('settings.sh', 'PREFILL=15ms; echo "slow path for $$ in $PWD"');
  git('commit', '-qam', 'Take the slow path');

  const { json } = await suite.run(['--against', good], { env: { XDG_CACHE_HOME: scratch() } });
  const { commits, differences, new_log_lines, phases } = json.gates[0].explanation;
  expect(commits).toMatchObject({
    ahead: 1,
    behind: 0,
    newest: [{ subject: 'Take the slow path' }],
  });
  expect(differences.filter(({ kind }) => kind === 'setting')).toEqual([
    { kind: 'setting', name: 'prefill', baseline: '0.05', candidate: '15' },
  ]);
  expect(new_log_lines).toEqual(['slow path for # in PATH']);
  // Most of the 20 prompt tokens are not cached, and take 15 ms each.
  const prefill = phases.find(({ phase }) => phase === 'prefill');
  expect(prefill.candidate).toBeGreaterThan(200);
  expect(suite.read(`results/${json.id}/summary.md`)).toContain('setting prefill: 0.05 → 15');
});

test('on llama.cpp, a micro-batch of one shows in prefill, and one slot in the queue', async () => {
  const server = (flags) => ({
    command: `exec llama-server -m ${shared('llama-cpp/tiny.gguf')} --host 127.0.0.1 --port "$PORT" --metrics -t 1 ${flags}`,
  });
  const suite = project({
    servers: {
      base: server('--parallel 4'),
      ubatch: server('--parallel 4 --ubatch-size 1'),
      slot: server('--parallel 1'),
    },
    baseline: 'base',
    // With one slot, a request waits for the others' whole replies, so those must be long beside their prefill.
    workloads: { chat: 'D(400,100)' },
    load: { concurrency: 4, requests: 16 },
    repeats: 5,
    gates: { threshold: { 'ttft_ms.mean': '20%' } },
  });
  const { json } = await suite.run([], { env: { PATH } });
  const [ubatch, slot] = json.gates.map(({ explanation }) => explanation);
  expect([ubatch.phase, slot.phase]).toEqual(['prefill', 'before-prefill']);
  expect(ubatch.differences).toEqual([{ kind: 'command', candidate: '--ubatch-size 1' }]);
  expect(slot.differences).toContainEqual({
    kind: 'setting',
    name: 'total_slots',
    baseline: '4',
    candidate: '1',
  });
  expect(slot.moved.map(({ figure }) => figure)).toContain('batch_size');
}, 300_000);
