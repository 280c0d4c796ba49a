// Tokens that print nothing are timed like any other, as vLLM's own client times them.
import { range } from 'es-toolkit';
import { describe, expect, test } from 'vitest';
import { assess, INPUT, replay } from './support/replay.ts';
import { counts, DONE, event, FIN, finish, text, usage } from './support/scripted.ts';

const chat = (content, more) => event({ choices: [{ index: 0, delta: { content } }], ...more });
const role = (more) => event({ choices: [{ delta: { role: 'assistant', content: '' } }], ...more });

/** Twenty events, 50 ms apart. */
function events(isSilent, { write = text, step = 1, isCounted = true } = {}) {
  return range(20).map((at) => [
    50 * (at + 1),
    write(isSilent(at) ? '' : ` w${at}`, isCounted ? counts(INPUT, step * (at + 1)) : {}),
  ]);
}

async function judge(reads, tokens = 20, ending = FIN) {
  const last = [reads.at(-1)[0], ending + usage(INPUT, tokens) + DONE];
  const record = await replay([...reads, last], { limit: tokens });
  const { verdict, metrics } = assess([record], { isForced: true });
  return { verdict, record, ttftMs: record.ttft_ms, tpotMs: metrics.tpot_ms?.mean };
}

const TRUE = { verdict: 'valid', ttftMs: 50, tpotMs: 50 };
const GAPS = Array(19).fill(50_000);

describe.each([
  ['completions', text],
  ['chat', chat],
])('in %s, an empty event that raises the count is output', (_, write) => {
  test.each([
    ['the first ten', (at) => at < 10],
    ['all', () => true],
    ['only the first', (at) => at === 0],
    ['every other one', (at) => at % 2 === 1],
    ['the last ten', (at) => at >= 10],
  ])('where %s are empty', async (_, isSilent) => {
    const result = await judge([[5, role(counts(INPUT, 0))], ...events(isSilent, { write })]);
    expect(result).toMatchObject({ ...TRUE, record: { gaps_us: GAPS } });
  });
});

test('the first answer is still the first text', async () => {
  expect((await judge(events((at) => at < 10))).record.first_answer_ms).toBe(550);
});

test('an empty event may hold several tokens', async () => {
  const result = await judge(
    events(() => true, { step: 5 }),
    100,
  );
  expect(result).toMatchObject({ ...TRUE, tpotMs: 10 });
});

test('the last token may come empty with the finish', async () => {
  const last = [1000, finish('length', counts(INPUT, 20))];
  const result = await judge([...events(() => false).slice(0, 19), last], 20, '');
  expect(result).toMatchObject({ ...TRUE, record: { gaps_us: GAPS } });
});

test('a finish that adds many tokens is still a silent tail', async () => {
  const last = [1000, finish('length', counts(INPUT, 20))];
  const { verdict, record } = await judge([...events(() => false).slice(0, 10), last], 20, '');
  expect([verdict, record.gaps_us.length]).toEqual(['suspect', 9]);
});

test('without a running count, empty events are output if the total needs exactly them', async () => {
  const reads = [[5, role()], ...events((at) => at < 10, { isCounted: false })];
  expect(await judge(reads)).toMatchObject({ ...TRUE, record: { gaps_us: GAPS } });
});

test('empty events without a count are output although the text has one', async () => {
  const uncounted = events(() => true, { isCounted: false }).slice(0, 10);
  expect(await judge([...uncounted, ...events(() => false).slice(10)])).toMatchObject(TRUE);
});

test.each([
  ['empty events that the total does not need', [chat(''), chat('')], false],
  ['an opening count that no event continues', [role(counts(INPUT, 1))], false],
  ['an opening count that the first text repeats', [role(counts(INPUT, 1))], true],
  ['a total that comes ahead', [role(counts(INPUT, 20))], false],
])('the first token is not in %s', async (_, opening, isCounted) => {
  const reads = [[5, opening.join('')], ...events(() => false, { isCounted })];
  expect(await judge(reads)).toMatchObject({ ...TRUE, record: { gaps_us: GAPS } });
});

test('a reply whose only sign of tokens is its total is empty', async () => {
  const { record } = await judge([[5, role()]], 20, finish('length', counts(INPUT, 20)));
  expect(record.error.cause).toBe('empty');
});
