import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { scratch } from '../../../test/support/product.ts';
import { gpuReadingsIn, sampleGpus } from './gpu.ts';

test("NVIDIA's idle GPUs are skipped, and only power and heat count as throttling", () => {
  const output = [
    '0, 345, 0x0000000000000001',
    '97, 1980, 0x0000000000000002',
    '100, 1410, 0x0000000000000004',
    '100, 1200, 0x0000000000000048',
    '[N/A], 1755, [N/A]',
    '50, [N/A], [N/A]',
    'No devices were found',
  ];
  expect(gpuReadingsIn(output.join('\n'), 'nvidia-smi')).toEqual([
    { gpu_clock_mhz: 1980, gpu_throttled_percent: 0 },
    { gpu_clock_mhz: 1410, gpu_throttled_percent: 100 },
    { gpu_clock_mhz: 1200, gpu_throttled_percent: 100 },
    { gpu_clock_mhz: 1755 },
  ]);
});

test("AMD's clock is that of each GPU's first engine, and an unknown status is absent", () => {
  const device = (use, status, clock) => `GPU: 0
    USAGE:
        GFX_ACTIVITY: ${use} %
    POWER:
        THROTTLE_STATUS: ${status}
    CLOCK:
        GFX_0:
            CLK: ${clock} MHz
            MIN_CLK: 500 MHz
        MEM_0:
            CLK: 900 MHz
`;
  const output = [
    device(0, 'UNTHROTTLED', 113),
    device(90, 'UNTHROTTLED', 2100),
    device(90, 'THROTTLED', 1600),
    device(90, 'N/A', 1900),
  ];
  expect(gpuReadingsIn(output.join('\n'), 'amd-smi')).toEqual([
    { gpu_clock_mhz: 2100, gpu_throttled_percent: 0 },
    { gpu_clock_mhz: 1600, gpu_throttled_percent: 100 },
    { gpu_clock_mhz: 1900 },
  ]);
});

test("only the server's devices are sampled, again and again", async () => {
  const bin = scratch();
  const standIn = '#!/bin/sh\n[ "$3" = --id=2 ] && echo "90, 1500, 0x0000000000000020"\n';
  writeFileSync(join(bin, 'nvidia-smi'), standIn, { mode: 0o755 });
  const env = { PATH: `${bin}:${process.env.PATH}`, CUDA_VISIBLE_DEVICES: '2' };
  const sampler = sampleGpus({ command: 'nvidia-smi', env }, 20);
  onTestFinished(sampler.stop);
  await vi.waitUntil(() => sampler.readings().length >= 2, { timeout: 20_000, interval: 20 });
  expect(sampler.readings()[1]).toEqual({ gpu_clock_mhz: 1500, gpu_throttled_percent: 100 });
});
