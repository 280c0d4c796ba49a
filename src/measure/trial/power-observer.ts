/** Samples the accelerators' power during a trial, and derives the energy per token. */

import { sum } from 'es-toolkit';
import { now } from '../../core/base/clock.ts';
import { messageOf } from '../../core/base/errors.ts';
import { plural } from '../../core/format/numbers.ts';
import type { Finding } from '../../core/schema/run.ts';
import { joulesBetween, powerMetrics, type Sampled } from '../metrics/observed.ts';
import { devicesOf, isVendorCommand, type PowerSource, readPower } from '../server/power.ts';
import { poll, type TrialObserver } from './observer.ts';

const SAMPLE_EVERY_MS = 500;

const CHOOSE_DEVICES =
  "Set CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES to the server's devices, or give a power command that prints their total.";

/** `gpus` is the server's label of that name. */
export function powerObserver(
  source: PowerSource,
  gpus: number | undefined,
  secrets: readonly string[],
): TrialObserver {
  const watts: Sampled<number>[] = [];
  let devices = 0;
  let problem = '';
  let stopPolling = async (): Promise<void> => {};

  const sample = async (): Promise<void> => {
    try {
      const readings = await readPower(source, secrets);
      devices = readings.length;
      watts.push({ value: sum(readings), atMs: now() });
    } catch (error) {
      problem = ` Once, ${messageOf(error)}`;
    }
  };

  return {
    async start() {
      await sample();
      stopPolling = poll(SAMPLE_EVERY_MS, sample);
    },
    stop: () => stopPolling(),
    async finish(figures, { originAt, firstRequestAt }) {
      await sample();
      // One line from the user's own command is the total of however many devices.
      const isCounted = devices > (isVendorCommand(source) ? 0 : 1);
      if (isCounted && gpus !== undefined && devices !== gpus)
        return { metrics: {}, findings: [otherDevices(devices, gpus)], samples: [] };

      const isUnchosen = isVendorCommand(source) && devicesOf(source).length === 0;
      const doubts = isUnchosen && gpus === undefined && devices > 1 ? [wholeHost(devices)] : [];
      const endAt = firstRequestAt + 1000 * (figures.duration_s ?? 0);
      const joules = joulesBetween(watts, firstRequestAt, endAt);
      const message = `The samples of power have gaps, so there are no figures for energy.${problem}`;
      const unknown: Finding = { code: 'power-unknown', severity: 'note', message };
      return {
        metrics: joules ? powerMetrics(joules, figures) : {},
        findings: joules === undefined && figures.requests.ok > 0 ? [unknown] : doubts,
        samples: watts.map(({ atMs, value }) => ({
          at_ms: Math.round(atMs - originAt),
          power_w: value,
        })),
      };
    },
  };
}

function otherDevices(devices: number, gpus: number): Finding {
  return {
    code: 'power-devices',
    severity: 'note',
    message: `Power was read from ${plural(devices, 'device')}, and the label gpus says ${gpus}, so there are no figures for power or energy. The server may use a part of this host, or other hosts too. ${CHOOSE_DEVICES}`,
  };
}

function wholeHost(devices: number): Finding {
  return {
    code: 'power-devices',
    severity: 'note',
    message: `Power is the sum of all ${devices} devices of this host, and the server may use fewer. If it uses all, give it the label gpus=${devices}. ${CHOOSE_DEVICES}`,
  };
}
