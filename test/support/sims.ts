import { onTestFinished } from 'vitest';
import { startProxy } from '../../benchmarks/proxy.ts';
import { parseOptions } from '../../src/core/options/option.ts';
import { SIM } from '../../src/sim/options.ts';
import { startSim } from '../../src/sim/server.ts';

/** Serves a fast simulator from the test's own process, and resolves to its URL. */
export async function simulate(options = {}) {
  const fast = { port: 0, decode: '200us', prefill: '0us', decodePerRequest: '0us' };
  const sim = await startSim(parseOptions(SIM, { ...fast, ...options }));
  onTestFinished(sim.close);
  return sim.url;
}

/** Resolves to the URL of a proxy that alters what passes through it. */
export async function proxy(upstream, meddling) {
  const { url, close } = await startProxy(upstream, meddling);
  onTestFinished(close);
  return url;
}
