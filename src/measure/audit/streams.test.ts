import { sum } from 'es-toolkit';
import { describe, expect, test } from 'vitest';
import { resolveSettings } from '../../core/options/resolve.ts';
import { Assessment } from './assessment.ts';

/** Assesses four replies whose first event comes at `ttftMs`, and whose finish follows the last by `tailMs`. */
function assess({ events, gapMs = 0, ttftMs = 300, tailMs = 0, tokens = {}, gaps = undefined }) {
  const gapsMs = gaps ?? Array(events - 1).fill(gapMs);
  const [settings] = resolveSettings(
    { settings: { name: 'D(100,20)' }, turns: 1, kinds: [{ uses: [] }] },
    {},
    {},
  );
  const assessment = new Assessment({ settings, engine: { template_tokens: 8 } });
  const counts = { input: 100, output: events, source: 'usage', ...tokens };
  for (let index = 0; index < 4; index++) {
    assessment.add({
      status: 'ok',
      due_ms: 60_000 * index,
      written_ms: 60_000 * index,
      ttft_ms: ttftMs,
      e2e_ms: ttftMs + sum(gapsMs) + tailMs,
      gaps_us: gapsMs.map((ms) => 1000 * ms),
      planned: { input: 100, output: counts.output },
      tokens: counts,
    });
  }
  const { metrics, findings } = assessment.conclude();
  const alarms = findings.filter(({ severity }) => severity !== 'note').map(({ code }) => code);
  return { tpotMs: metrics.tpot_ms?.mean, alarms };
}

describe('a reply that comes all at once has no TPOT', () => {
  test.each([
    ['20 events', { events: 20, tailMs: 100 }],
    ['one event', { events: 1, tailMs: 100, tokens: { output: 20, by_last_event: 20 } }],
  ])('and is buffered although its finish is late: %s', (_, reply) => {
    expect(assess(reply)).toEqual({ tpotMs: undefined, alarms: ['buffered-stream'] });
  });

  test.each([
    ['short', { events: 8, gapMs: 0.01 }],
    ['quick', { events: 20, ttftMs: 25 }],
    ['quick but for its finish', { events: 20, ttftMs: 5, tailMs: 300 }],
  ])('also where it is too %s to call buffered', (_, reply) => {
    expect(assess(reply)).toEqual({ tpotMs: undefined, alarms: [] });
  });
});

test.each([
  ['blocks of 20 events', (event) => (event === 19 ? 200 : 0), ['buffered-stream']],
  ['speculative steps of 10 events', (event) => (event % 10 === 0 ? 50 : 0), []],
  ['a fast engine that pauses once', (event) => (event === 19 ? 200 : 1), []],
])('a stream in %s', (_, gapAfter, alarms) => {
  const gaps = Array.from({ length: 39 }, (_, event) => gapAfter(event));
  expect(assess({ events: 40, gaps }).alarms).toEqual(alarms);
});

test('a short answer after long hidden reasoning is not buffered', () => {
  const tokens = { output: 2005, by_first_event: 2001 };
  const reply = { events: 5, gapMs: 20, ttftMs: 40_000, tokens };
  expect(assess(reply)).toEqual({ tpotMs: 20, alarms: [] });
});
