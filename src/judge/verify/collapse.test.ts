import { expect, test } from 'vitest';
import { seededRandom } from '../../core/base/random.ts';
import { blameLoad, collapseIn } from './collapse.ts';

test.each([
  ['The sky!!!!!!!!', { kind: 'repetition', onset: 7 }],
  [' the'.repeat(9), { kind: 'repetition', onset: 0 }],
  ['The s\ufffdy is', { kind: 'invalid', onset: 5 }],
  ['a\0b c', { kind: 'invalid', onset: 1 }],
  ['cut in two: \ufffd\ufffd', undefined],
  ['ends in 🏃', undefined],
  ['|--------------|\n| a table\t|', undefined],
  [' ho ha'.repeat(8), { kind: 'repetition', onset: 0 }],
  [' ho ha'.repeat(7), undefined],
  ['', undefined],
])('%j collapses as %j', (text, collapse) => {
  expect(collapseIn(text)).toEqual(collapse);
});

const collapsed = (start) => {
  const text = start + '!'.repeat(20);
  return { text, ...collapseIn(text) };
};
const isBlamed = async (replies, share, idle, isGreedy = true) =>
  (
    await blameLoad(replies, { count: 2000 * share, total: 2000 }, isGreedy, async (reply) =>
      idle(reply),
    )
  ).length > 0;

test('three greedy replies that follow the idle server up to their collapse blame the load, and two do not', async () => {
  const idle = () => 'One two three four';
  expect(await isBlamed(Array(3).fill(collapsed('One two')), 0.001, idle)).toBe(true);
  expect(await isBlamed(Array(2).fill(collapsed('One two')), 0.001, idle)).toBe(false);
  expect(await isBlamed(Array(3).fill(collapsed('One two')), 0.001, idle, false)).toBe(false);
});

test('sampled replies blame the load only by their number', async () => {
  expect(await isBlamed(Array(24).fill(collapsed('A')), 0.5, () => 'B c d', false)).toBe(true);
});

test.each([0.02, 0.3, 0.9])(
  'a model that collapses by chance in %d of its replies is hardly ever blamed',
  async (share) => {
    const random = seededRandom('chance', share);
    const idle = () => (random() < share ? collapsed('Other').text : 'Other words');
    let alarms = 0;
    for (let draw = 0; draw < 1000; draw++)
      alarms += await isBlamed(Array(24).fill(collapsed('Own')), share, idle);
    expect(alarms).toBeLessThanOrEqual(5);
  },
);
