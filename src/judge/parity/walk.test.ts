import { expect, test } from 'vitest';
import { Walk } from './walk.ts';

const step = (text, others = {}) => {
  const top = Object.entries({ [text]: -0.5, ...others }).map(([own, logprob]) => ({
    text: own,
    logprob,
  }));
  return { ...top[0], top };
};
const STEPS = [
  step('Look', { See: -0.6, Go: -3 }),
  step(' the', { ' there': -0.7, '\n': -4 }),
  step(' sky', { ' sea': -2 }),
  step(' now', { '\n': -0.6, ' soon': -3 }),
];

function verdictOf(text, recorded = { text: 'Look the sky now', steps: STEPS }, hasEnded = false) {
  const walk = new Walk({ prompt: '', ...recorded }, { name: 'near-tie', tie: 0.3, topK: 5 }, {});
  walk.take({ text, content: text, reasoning: '', toolCalls: [], steps: [], hasEnded }, false);
  return walk.verdict;
}

test.each([
  [' Look the sky now\n', 'EXACT'],
  ['See you soon then', 'TOP_K_MATCH'],
  ['Look there it is', 'TOP_K_MATCH'],
  ['Look the sky\n', 'TOP_K_MATCH'],
  ['Go the sky now', 'FAIL'],
  ['Look the sea now', 'FAIL'],
  ['Look theory of it', 'FAIL'],
  ['Look the', 'FAIL'],
  ['Look the sky now and more', 'FAIL'],
  ['', 'FAIL'],
])("a reply of only %j is %s by the reference's candidates", (text, verdict) => {
  expect(verdictOf(text)).toBe(verdict);
});

test('a reply that ends where the reference went on fails', () => {
  expect(verdictOf('Look the', undefined, true)).toBe('FAIL');
});

test.each([
  ['Look the sky now', 'EXACT'],
  ['Look the sea now', 'TOP_K_MATCH'],
  ['Look the sky nowhere', 'TOP_K_MATCH'],
  ['Look', 'FAIL'],
])('without logprobs on either side, %j is %s', (text, verdict) => {
  expect(verdictOf(text, { text: 'Look the sky now', steps: [] })).toBe(verdict);
});

test('a character that the limit cut in two is no wrong text', () => {
  const walk = new Walk(
    { prompt: '', text: 'Look', steps: STEPS.slice(0, 1) },
    { name: 'near-tie', tie: 0.3, topK: 5 },
    {},
  );
  walk.advance({ text: 'Look 🎉\ufffd', steps: [STEPS[0], step(' 🎉')], hasEnded: false });
  expect(walk.verdict).toBe('EXACT');
});

test('a reference that has a character only in pieces is followed by the rest of the text', () => {
  const recorded = {
    text: 'Look東 sky',
    steps: [STEPS[0], step('\ufffd'), step('\ufffd'), STEPS[2]],
  };
  expect(['Look東 sky', 'Look東 sea'].map((text) => verdictOf(text, recorded))).toEqual([
    'EXACT',
    'FAIL',
  ]);
});
