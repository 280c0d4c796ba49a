import { expect, test } from 'vitest';
import { bisectCommandOf } from './bisect-command.ts';

function commandOf({ step = {}, processes = [{}] } = {}) {
  const provenance = {
    suite: { profiles: ['nightly'], set: [] },
    servers: { 'vllm[TP=2]': { processes } },
  };
  const cell = { server: 'vllm[TP=2]', workload: 'chat', load: { concurrency: 4 } };
  const usual = { change: -0.12, from: { commit: 'aaa' }, to: { commit: 'bbb' }, regression: true };
  const entry = { run: { provenance }, cell };
  return bisectCommandOf({ ...usual, ...step }, 'output_tokens_per_s', entry, 'ci/s.yaml', '../');
}

test('the command selects the cell, and gates its metric at half of the step', () => {
  expect(commandOf()).toBe(
    "tokendyno bisect ../ci/s.yaml --good aaa --bad bbb --profile nightly --server 'vllm[TP=2]' --workload chat --where concurrency=4 --max-regression output_tokens_per_s=6%",
  );
  expect(commandOf({ step: { change: 0.5, regression: false } })).toMatch(
    / --max-improvement output_tokens_per_s=25%$/,
  );
});

test('a step within one commit, or of a server that is only a URL, has no command', () => {
  expect(commandOf({ step: { to: { commit: 'aaa' } } })).toBeUndefined();
  expect(commandOf({ processes: [] })).toBeUndefined();
});
