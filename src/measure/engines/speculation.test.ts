import { expect, test } from 'vitest';
import { ENGINES } from './engines.ts';

const CONFIG = '--speculative-config';
const launchOf = (more) => ({ command: 'serve', args: {}, env: {}, ...more });
const topK = (count, algorithm = 'EAGLE3') => ({
  args: { '--speculative-algorithm': algorithm, '--speculative-eagle-topk': String(count) },
});

test.each([
  [topK(1), 'real-draft-token'],
  [topK(4), 'fixed'],
  [topK(4, 'DFLASH'), 'real-draft-token'],
  [topK(4, 'dspark'), 'real-draft-token'],
  [{ args: { '--speculative-algorithm': 'NGRAM' } }, 'fixed'],
  [{ command: 'serve --speculative-eagle-topk=8' }, 'fixed'],
  [{ command: 'serve --speculative-eagle-topk "$K"', env: { K: '2' } }, 'fixed'],
])('SGLang with %j gets the token mode %s', (launch, mode) => {
  const { env } = ENGINES.sglang.speculation.synthetic(launchOf(launch), 2.5);
  expect(env.SGLANG_SIMULATE_ACC_TOKEN_MODE).toBe(mode);
});

const method = (name) => ({ rejection_sample_method: name });
const rates = [0.9, 0.5];

test.each([
  [{ ...method('synthetic'), synthetic_acceptance_rates: rates }, method('block')],
  [{ ...method('synthetic'), 'synthetic-acceptance-rates': rates }, method('block')],
  [{ ...method('fly'), synthetic_acceptance_rates: rates }, method('fly')],
  [{ synthetic_acceptance_length: 2 }, {}],
])("a suite's own %j reaches neither of vLLM's command lines", (config, real) => {
  const launch = launchOf({ args: { [CONFIG]: JSON.stringify(config) } });
  const { speculation } = ENGINES.vllm;
  expect(speculation.synthetic(launch, 2.5).args[CONFIG]).toEqual({
    ...method('synthetic'),
    synthetic_acceptance_length: 2.5,
  });
  expect(speculation.real(launch).args[CONFIG]).toEqual(real);
});

test.each([
  [{ [CONFIG]: { method: 'dfly', ...method('synthetic') } }, 'standard'],
  [{ [CONFIG]: method('synthetic'), '--spec-method': 'dfly' }, 'standard'],
  [{ [CONFIG]: { 'rejection-sample-method': 'synthetic' } }, 'block'],
])('the real vLLM for %j verifies by %s', (args, expected) => {
  const real = ENGINES.vllm.speculation.real(launchOf({ args })).args[CONFIG];
  expect(real).toMatchObject(method(expected));
  expect(JSON.stringify(real)).not.toContain('synthetic');
});

test('a real config that is written as text stays that text, and so keeps its fingerprint', () => {
  const args = { [CONFIG]: '{"method": "mtp", "synthetic_acceptance_rates": null}' };
  expect(ENGINES.vllm.speculation.real(launchOf({ args })).args).toEqual(args);
});
