import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findingOf, measure, scratch } from '../../../test/support/product.ts';
import { now } from '../../core/base/clock.ts';
import { devicesOf } from '../server/power.ts';
import { powerObserver } from './power-observer.ts';

/** This stands for a host with eight GPUs that draw 100 W each. */
const NVIDIA_SMI = `#!/bin/sh
IFS=,
ids=\${3#--id=}
for id in \${ids:-0,1,2,3,4,5,6,7}; do echo 100; done
`;

async function observe(source, gpus) {
  const PATH = scratch();
  writeFileSync(join(PATH, 'nvidia-smi'), NVIDIA_SMI, { mode: 0o755 });
  const whole = { command: 'nvidia-smi', ...source, env: { PATH, ...source.env } };
  const observer = powerObserver(whole, gpus, []);
  await observer.start();
  const firstRequestAt = now();
  await observer.stop();
  const figures = { duration_s: 0.0001, tokens: { input: 1, output: 1 }, requests: { ok: 1 } };
  const { metrics, findings } = await observer.finish(figures, { originAt: 0, firstRequestAt });
  return [
    metrics.power_w && Math.round(metrics.power_w),
    ...findings.map(({ message }) => message),
  ];
}

const on = (devices) => ({ CUDA_VISIBLE_DEVICES: devices });
const saying = (pattern) => expect.stringMatching(pattern);

test.each([
  [{}, 1, [undefined, saying(/8 devices, and the label gpus says 1/)]],
  [{}, 16, [undefined, saying(/8 devices, and the label gpus says 16/)]],
  [{}, undefined, [800, saying(/all 8 devices of this host/)]],
  [{}, 8, [800]],
  [{ env: on('3') }, 1, [100]],
  [{ env: on('3,4') }, undefined, [200]],
  [{ processEnvs: [on('0,1'), on('1,2'), {}] }, 3, [300]],
  [{ command: 'echo 300' }, 8, [300]],
])(
  'power from %j with the label gpus=%s covers the server or says why not',
  async (source, gpus, expected) => {
    expect(await observe(source, gpus)).toEqual(expected);
  },
);

test("AMD's devices may also be chosen through HIP", () => {
  expect(devicesOf({ command: 'amd-smi', env: { HIP_VISIBLE_DEVICES: '2,3' } })).toEqual([
    '2',
    '3',
  ]);
});

test('a cell whose power covers other devices has no energy, and stays valid', async () => {
  const { cell } = await measure(undefined, { power: 'echo 100; echo 100', labels: { gpus: 1 } });
  expect(Object.keys(cell.metrics).filter((name) => /power|joules/.test(name))).toEqual([]);
  expect(findingOf(cell, 'power-devices').message).toMatch(/2 devices/);
  expect(cell.verdict).toBe('valid');
});
