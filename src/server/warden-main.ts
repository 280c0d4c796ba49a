/** The warden's own process. See `warden.ts`. */
import { spawnSync } from 'node:child_process';
import { createInterface } from 'node:readline';
import { parseObject } from '../base/json.ts';
import { tearDown } from './teardown.ts';
import { type Duty, type Order, STOP_TIMEOUT_MS } from './warden.ts';

// A scheduler signals every process of a job at once, and this one must be the last to go.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => {});

const duties = new Map<number, Duty>();
for await (const line of createInterface(process.stdin)) {
  // The last line is cut short if its writer was killed.
  const order = parseObject(line) as Order | undefined;
  if (order?.duty) duties.set(order.id, order.duty);
  else if (order) duties.delete(order.id);
}

for (const duty of [...duties.values()].reverse()) {
  if ('footprint' in duty) {
    await tearDown(duty.footprint);
  } else {
    const { stop, folder: cwd, env } = duty;
    spawnSync('/bin/sh', ['-c', stop], {
      cwd,
      env,
      stdio: 'ignore',
      timeout: STOP_TIMEOUT_MS,
      killSignal: 'SIGKILL',
    });
  }
}
