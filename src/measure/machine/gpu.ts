/** Samples the clocks and throttling of the server's GPUs. */

import { spawn } from 'node:child_process';
import type { MachineReadings } from '../../core/schema/machine.ts';
import { DEVICE_FLAGS, devicesOf, type PowerSource } from '../server/power.ts';

export type GpuTool = 'nvidia-smi' | 'amd-smi';

export interface GpuSource extends Pick<PowerSource, 'env' | 'processEnvs'> {
  command: GpuTool;
}

interface GpuSample {
  usePercent?: number;
  clockMhz?: number;
  isThrottled?: boolean;
}

interface Vendor {
  script: string;
  /** Reads one run of the script, which has a sample of each device. */
  read(output: string): GpuSample[];
}

/** In nvml.h, these are SwPowerCap, HwSlowdown, SwThermalSlowdown, HwThermalSlowdown and HwPowerBrakeSlowdown. */
const NVIDIA_THROTTLING = 0x4 | 0x8 | 0x20 | 0x40 | 0x80;

const VENDORS: Record<GpuTool, Vendor> = {
  'nvidia-smi': {
    // Newer drivers say clocks_event_reasons, and take the older name too.
    script: `nvidia-smi --query-gpu=utilization.gpu,clocks.sm,clocks_throttle_reasons.active --format=csv,noheader,nounits ${DEVICE_FLAGS['nvidia-smi']}`,
    read: (output) =>
      output.split('\n').map((line) => {
        const [usePercent, clockMhz, reasons] = line.split(',').map(numberIn);
        return {
          usePercent,
          clockMhz,
          isThrottled: reasons === undefined ? undefined : (reasons & NVIDIA_THROTTLING) !== 0,
        };
      }),
  },
  'amd-smi': {
    script: `amd-smi metric --usage --power --clock ${DEVICE_FLAGS['amd-smi']}`,
    read: (output) =>
      output.split(/^GPU: /m).map((device) => {
        const status = /THROTTLE_STATUS: *((?:UN)?THROTTLED)/.exec(device)?.[1];
        return {
          usePercent: numberIn(/GFX_ACTIVITY: *(\d+)/.exec(device)?.[1]),
          clockMhz: numberIn(/GFX_0:\s+CLK: *(\d+)/.exec(device)?.[1]),
          isThrottled: status === undefined ? undefined : status === 'THROTTLED',
        };
      }),
  },
};

/** The loop prints this after each run of the script, so that a run which was cut short is not read. */
const END_OF_SAMPLE = 'tokendyno-sampled';

/** A tool prints words such as `[N/A]` for what a device does not report. */
function numberIn(text = ''): number | undefined {
  return /^\s*(\d+|0x[\da-f]+)\s*$/i.test(text) ? Number(text) : undefined;
}

/** An idle GPU lowers its clock by itself, so only the samples of working ones count. */
export function gpuReadingsIn(output: string, tool: GpuTool): MachineReadings[] {
  return VENDORS[tool]
    .read(output)
    .filter(({ usePercent, clockMhz }) => usePercent !== 0 && clockMhz)
    .map(({ clockMhz, isThrottled }) => ({
      gpu_clock_mhz: clockMhz,
      gpu_throttled_percent: isThrottled === undefined ? undefined : 100 * Number(isThrottled),
    }));
}

export interface GpuSampler {
  readings(): MachineReadings[];
  stop(): void;
}

/**
 * One shell takes all the samples, because each fork of this process would pause its load threads.
 * If this process is killed, the shell ends when it next prints.
 */
export function sampleGpus(source: GpuSource, everyMs: number): GpuSampler {
  const { command, env } = source;
  const loop = `while sleep ${everyMs / 1000}; do ${VENDORS[command].script}; echo ${END_OF_SAMPLE} || exit; done`;
  const child = spawn('/bin/sh', ['-c', loop], {
    env: { ...env, TOKENDYNO_DEVICES: devicesOf(source).join() },
    detached: true,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const readings: MachineReadings[] = [];
  let unread = '';
  // A shell that cannot start leaves the readings absent.
  child.on('error', () => {});
  child.stdout?.setEncoding('utf8').on('data', (text: string) => {
    const outputs = (unread + text).split(END_OF_SAMPLE);
    unread = outputs.pop() ?? '';
    readings.push(...outputs.flatMap((output) => gpuReadingsIn(output, command)));
  });
  return {
    readings: () => readings,
    stop() {
      // A tool that hangs in its driver may not die, so nothing waits for it.
      if (child.pid && child.exitCode === null && child.signalCode === null)
        process.kill(-child.pid, 'SIGKILL');
      child.stdout?.destroy();
      child.unref();
    },
  };
}
