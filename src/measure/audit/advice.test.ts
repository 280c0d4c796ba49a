import { describe, expect, test } from 'vitest';
import { resolveSettings } from '../../core/options/resolve.ts';
import { Assessment } from './assessment.ts';

const [settings] = resolveSettings(
  { settings: { name: 'D(1000,4)' }, turns: 1, kinds: [{ uses: [] }] },
  {},
  {},
);

/** Audits one user's requests of 40 ms, each of which is sent `waitMs` after the one before it. */
function findingsOf(requests, engine = {}) {
  const assessment = new Assessment({ settings, engine: { template_tokens: 8, ...engine } });
  let due_ms = 0;
  for (const [conversation, { waitMs = 0, input = 1000, ...more }] of requests.entries()) {
    assessment.add({
      conversation,
      turn: 0,
      starts_user: conversation === 0 || undefined,
      status: 'ok',
      due_ms,
      written_ms: due_ms + waitMs,
      ttft_ms: 10,
      e2e_ms: 40,
      gaps_us: [10_000, 10_000, 10_000],
      planned: { input: 1000, output: 4 },
      tokens: { input, output: 4, source: 'usage' },
      ...more,
    });
    due_ms += waitMs + 40;
  }
  return assessment.conclude().findings.filter(({ code }) => code !== 'few-samples');
}

describe("a user's time between requests", () => {
  const each = (request) => [{}, ...Array(20).fill(request)];
  const afterDone = (ms) => ({ waitMs: ms + 0.5, trailer_wait_ms: ms });

  test.each([
    ['the start of a single request', [{ waitMs: 6 }], []],
    [
      'a first request that leaves 82 ms late',
      [{ waitMs: 82 }, ...Array(22).fill({ waitMs: 0.3 })],
      [],
    ],
    ['one short pause in a short trial', [{}, { waitMs: 15 }], []],
    ['that pause before every request', each({ waitMs: 15 }), ['suspect rate-missed']],
    ["a gateway's late [DONE]", each(afterDone(15)), ['note slow-trailer']],
    ['a [DONE] that is later than replies are long', each(afterDone(500)), ['suspect rate-missed']],
    [
      'a slow client behind such a gateway',
      each({ waitMs: 30, trailer_wait_ms: 15 }),
      ['suspect rate-missed', 'note slow-trailer'],
    ],
  ])('%s', (_, requests, expected) => {
    expect(findingsOf(requests).map(({ severity, code }) => `${severity} ${code}`)).toEqual(
      expected,
    );
  });
});

describe('the advice on input-drift', () => {
  test.each([
    ['ollama', 'server', 512, /OLLAMA_CONTEXT_LENGTH/, /tokenizer/],
    ['vllm', 'server', 512, /--max-model-len/, /tokenizer/],
    ['generic', 'server', 512, /a longer context/, /tokenizer/],
    ['ollama', 'server', 970, /OLLAMA_CONTEXT_LENGTH.*tokenizer/, /calibrate/],
    ['ollama', 'tokenizer', 512, /OLLAMA_CONTEXT_LENGTH.*tokenizer/, /rewriting/],
    ['ollama', 'server', 1500, /rewriting/, /context/],
  ])('fits %s with lengths from the %s and %i of 1,000 tokens', (...row) => {
    const [dialect, prompt_lengths, input, named, unnamed] = row;
    const [{ message }] = findingsOf([{ input }], { dialect, prompt_lengths });
    expect(message).toMatch(named);
    expect(message).not.toMatch(unnamed);
  });
});
