import { spawn } from 'node:child_process';
import { availableParallelism, cpus } from 'node:os';
import { expect, onTestFinished, test } from 'vitest';
import { startSim, tokendyno } from '../support/product.ts';
import { ENGINE, fake, project } from '../support/suites.ts';

/** This GPU's clock is low while the file `hot` exists. */
const NVIDIA_SMI = `#!/bin/sh
[ "$1" = --query-gpu=name ] && { echo 'NVIDIA H100'; exit; }
[ -e "$(dirname "$0")/../hot" ] && echo '99, 1200, 0x0000000000000020' || echo '99, 1980, 0x0'
`;
const LOAD = { requests: 1, warmup: 0 };
const withTools = ({ cwd }) => ({ env: { PATH: `${cwd}/bin:${process.env.PATH}` } });

test('a round with a hot GPU is measured again for both sides, and no cell is suspect', async () => {
  const hotOnce = `rm -f hot; [ -e was-hot ] || touch hot was-hot; exec ${ENGINE}`;
  const suite = project(
    {
      servers: {
        a: fake({ TOKEN_MS: 100 }, { command: `rm -f hot; exec ${ENGINE}` }),
        b: fake({ TOKEN_MS: 100 }, { command: hotOnce }),
      },
      workloads: { chat: 'D(20,20)' },
      load: LOAD,
      baseline: 'a',
      repeats: '3..4',
      gates: { 'max-regression': { 'tpot_ms.mean': '50%' } },
    },
    { 'bin/nvidia-smi': NVIDIA_SMI },
  );
  const { code, json } = await suite.begin('run', [], withTools(suite)).ended;
  const clocks = json.cells.map(({ trials }) => trials.map(({ machine }) => machine.gpu_clock_mhz));
  expect(clocks).toEqual([
    [1980, 1980, 1980, 1980],
    [1200, 1980, 1980, 1980],
  ]);
  expect(json.comparisons[0].notes.join()).toMatch(/In round 1, .*1,980 MHz .* 1,200 MHz/);
  expect([code, ...json.cells.map(({ verdict }) => verdict)]).toEqual([0, 'valid', 'valid']);
}, 120_000);

test("a busy loop outside the server counts as another process's", async () => {
  const suite = project({ servers: { s: fake({ TOKEN_MS: 300 }) }, load: LOAD });
  for (let core = 0; core < availableParallelism(); core++) {
    const loop = spawn('sh', ['-c', 'while :; do :; done']);
    onTestFinished(() => loop.kill('SIGKILL'));
  }
  const { json } = await suite.begin('run').ended;
  const usable = availableParallelism() / cpus().length;
  expect(json.cells[0].trials[0].machine.other_cpu_percent).toBeGreaterThan(50 * usable);
});

test("a busy loop that the server starts counts as the server's own", async () => {
  const loops = 'while :; do :; done & '.repeat(8 * availableParallelism());
  const server = fake({ TOKEN_MS: 300 }, { command: `${loops}exec ${ENGINE}` });
  const { json } = await project({ servers: { s: server }, load: LOAD }).begin('run').ended;
  expect(json.cells[0].trials[0].machine.other_cpu_percent).toBeLessThan(80);
});

test("a server that is only a URL gets no reading of others' CPU use", async () => {
  const url = await startSim('--decode', '200ms');
  const flags = ['--scenario', 'D(20,5)', '--requests', 1, '--json'];
  const { json } = await tokendyno(['bench', '--url', url, ...flags]);
  const { machine = {} } = json.cells[0].trials[0];
  expect(machine).not.toHaveProperty('other_cpu_percent');
  expect('steal_percent' in machine).toBe(process.platform === 'linux');
});
