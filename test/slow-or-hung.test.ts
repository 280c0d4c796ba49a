/** A server that finishes no request is either too slow or hung, and only a hung one is replaced. */

import { expect, test } from 'vitest';
import { findingOf, measure } from './support/product.ts';
import { fake, outcomesOf, project } from './support/suites.ts';

const load = { duration: '100ms', drain: '100ms', requests: 1 };

test('a prefill that outlasts the duration is too slow, and the launch is kept', async () => {
  const suite = project({
    servers: { s: fake({ PREFILL_MS_PER_WORD: 2 }) },
    workloads: { long: { scenario: 'D(250,4)', load }, short: 'D(10,4)' },
  });
  const { code, json } = await suite.run();

  expect([code, ...outcomesOf(json)]).toEqual([3, 's invalid too-slow', 's valid']);
  expect(json.reason).toContain('too slow for this duration');
  expect(JSON.stringify(json)).not.toContain('stopped serving');
  expect(suite.events('start')).toHaveLength(1);
});

test('a prefill that outlasts its timeout is too slow too', async () => {
  const { json } = await project({
    servers: { s: fake({ PREFILL_MS_PER_WORD: 2 }) },
    'first-token-timeout': '400ms',
    workloads: { long: { scenario: 'D(300,4)', load: { requests: 1 } } },
  }).run();
  expect(json.reason).toContain('too slow for its timeouts');
});

test('a server that answers probes but hangs on any longer reply has stopped serving', async () => {
  const { json } = await project({
    servers: { s: fake({ HANG_AT: 1 }) },
    'stall-timeout': '150ms',
    workloads: { chat: { scenario: 'D(20,4)', load } },
  }).run();
  expect(outcomesOf(json)).toEqual(['s invalid server-unresponsive']);
  expect(json.reason).toMatch(/stopped serving.*did not finish in 600ms/);
});

test('a server that is only a URL, and gave no token, may be either', async () => {
  const { cell } = await measure(() => {}, load);
  expect(findingOf(cell, 'cut-off').message).toMatch(
    /too slow for this duration, unless it has hung/,
  );
});

test("the next workload's probes wait for a slow request that timed out", async () => {
  const rows = ['a', 'w '.repeat(700)].map((prompt) =>
    JSON.stringify({ prompt, output_tokens: 2 }),
  );
  const { json } = await project(
    {
      servers: { s: fake({ PREFILL_MS_PER_WORD: 2 }) },
      'first-token-timeout': '400ms',
      workloads: {
        a: { dataset: 'rows.jsonl', load: { requests: 2 } },
        b: { scenario: 'D(10,4)', body: { top_p: 0.5 } },
      },
    },
    { 'rows.jsonl': rows.join('\n') },
  ).run();
  expect(outcomesOf(json)).toEqual(['s invalid failed-requests', 's valid']);
});
