import { describe, expect, test } from 'vitest';
import { resolveSettings } from '../../core/options/resolve.ts';
import { Assessment } from './assessment.ts';

/** One second long: the first token at 100 ms, and 90 more 10 ms apart. */
const healthy = (index) => ({
  status: 'ok',
  due_ms: 1000 * index,
  written_ms: 1000 * index,
  ttft_ms: 100,
  e2e_ms: 1000,
  gaps_us: Array(90).fill(10_000),
  client_delay_ms: 0.1,
  planned: { input: 200, output: 91 },
  tokens: { input: 200, output: 91, source: 'usage' },
});

/** Assesses 1,000 requests in a row, of which the first `count` have `change`. */
function assess(count = 0, change = {}, options = {}) {
  const [settings] = resolveSettings(
    { settings: { name: 'D(200,91)' }, turns: 1, kinds: [{ uses: [] }] },
    {},
    options,
  );
  const assessment = new Assessment({ settings, engine: { ignore_eos: true, template_tokens: 8 } });
  for (let index = 0; index < 1000; index++) {
    const record = healthy(index);
    const tokens = { ...record.tokens, ...change.tokens };
    assessment.add(index < count ? { ...record, ...change, tokens } : record);
  }
  return assessment.conclude();
}

const failure = { status: 'failed', error: { cause: 'http-error', message: 'HTTP 500' } };

test('a healthy trial is valid, with figures that can be worked out by hand', () => {
  expect(assess()).toMatchObject({
    verdict: 'valid',
    findings: [],
    requests: { sent: 1000, ok: 1000, peak_in_flight: 1 },
    duration_s: 1000,
    steady_s: 998,
    metrics: {
      ttft_ms: { mean: 100 },
      tpot_ms: { p99: 10 },
      itl_ms: { n: 90_000, p50: 10 },
      user_tokens_per_s: { p50: 100 },
      requests_per_s: 1,
      output_tokens_per_s: 91,
      steady_output_tokens_per_s: 91,
      total_tokens_per_s: 291,
    },
  });
});

test('failed requests take time, but add no tokens', () => {
  expect(assess(500, failure).metrics).toMatchObject({
    requests_per_s: 0.5,
    output_tokens_per_s: 45.5,
  });
});

test('goodput counts the requests that meet every SLO', () => {
  const slow = { ttft_ms: 300, e2e_ms: 1000, gaps_us: Array(70).fill(10_000) };
  const { metrics } = assess(250, slow, { slo: { ttft: 200, tpot: 20 } });
  expect(metrics).toMatchObject({ goodput_per_s: 0.75, slo_met_percent: 75 });
});

describe('each finding starts at its limit', () => {
  const codesOf = ({ findings }) => findings.map(({ code }) => code);
  const tail = (gaps) => ({ gaps_us: Array(gaps).fill(10_000) });
  const bunched = { ttft_ms: 999.9, gaps_us: Array(90).fill(1) };

  test.each([
    ['silent-tail', [10, tail(60)], [11, tail(60)]],
    ['silent-tail', [1000, tail(82)], [1000, tail(80)]],
    ['buffered-stream', [100, bunched], [101, bunched]],
    ['short-output', [900, { tokens: { output: 90 } }], [920, { tokens: { output: 90 } }]],
    ['input-drift', [1000, { tokens: { input: 202 } }], [1000, { tokens: { input: 203 } }]],
    ['input-drift', [1000, { tokens: { input: 198 } }], [1000, { tokens: { input: 197 } }]],
    ['cache-hits', [1000, { tokens: { cached: 18 } }], [1000, { tokens: { cached: 21 } }]],
    ['client-bound', [1000, { client_delay_ms: 4.9 }], [1000, { client_delay_ms: 5.1 }]],
  ])('%s', (code, within, beyond) => {
    expect(codesOf(assess(...within))).toEqual([]);
    expect(assess(...beyond)).toMatchObject({ verdict: 'suspect', findings: [{ code }] });
  });

  test('one long stall of the client is client-bound, however many requests there are', () => {
    expect(codesOf(assess(1, { client_stall_ms: 100 }))).toEqual([]);
    expect(codesOf(assess(1, { client_stall_ms: 900 }))).toEqual(['client-bound']);
  });

  test("start-up is not a user's idle time, but the same wait between requests is", () => {
    const codesWithLate = (late) => {
      const [settings] = resolveSettings(
        { settings: { name: 'D(200,91)' }, turns: 1, kinds: [{ uses: [] }] },
        {},
        {},
      );
      const assessment = new Assessment({ settings, engine: { template_tokens: 8 } });
      for (const index of [0, 1]) {
        const record = {
          ...healthy(2 * index),
          conversation: index,
          turn: 0,
          starts_user: index === 0,
        };
        assessment.add({ ...record, written_ms: record.due_ms + (index === late ? 200 : 0) });
      }
      return codesOf(assessment.conclude()).filter((code) => code !== 'few-samples');
    };
    expect([codesWithLate(0), codesWithLate(1)]).toEqual([[], ['rate-missed']]);
  });

  test('client-bound also needs 5% of the TTFT', () => {
    const slow = { ttft_ms: 400, gaps_us: Array(60).fill(10_000), tokens: { by_first_event: 1 } };
    expect(codesOf(assess(1000, { ...slow, client_delay_ms: 19 }))).toEqual([]);
    expect(codesOf(assess(1000, { ...slow, client_delay_ms: 21 }))).toEqual(['client-bound']);
  });

  test.each([
    [1, 'valid'],
    [2, 'suspect'],
    [50, 'suspect'],
    [51, 'invalid'],
  ])('%i failures in 1,000 are %s', (count, verdict) => {
    expect(assess(count, failure)).toMatchObject({
      verdict,
      findings: [{ code: 'failed-requests' }],
    });
  });
});
