import { expect, test } from 'vitest';
import { parseScenario } from '../../core/options/scenario.ts';
import { lengthsOf } from './lengths.ts';

const draw = (scenario) => Array.from({ length: 20_000 }, lengthsOf(parseScenario(scenario), 0));

test('U(min,max)/(min,max) draws each length from min up to, but without, max', () => {
  const lengths = draw('u(10, 13) / (5, 7)');
  expect(new Set(lengths.map((drawn) => drawn.inputTokens))).toEqual(new Set([10, 11, 12]));
  expect(new Set(lengths.map((drawn) => drawn.outputTokens))).toEqual(new Set([5, 6]));
});

test('N(mean,sd)/(mean,sd) has 68% of its lengths within a deviation, and none below 1', () => {
  const lengths = draw('N(1000,200)/(2,50)');
  const within = lengths.filter(({ inputTokens }) => Math.abs(inputTokens - 1000) <= 200);
  expect(within.length / lengths.length).toBeCloseTo(0.683, 1.7);
  expect(Math.min(...lengths.map((drawn) => drawn.outputTokens))).toBe(1);
});

test.each(['D(0,5)', 'U(5)', 'U(9,3)/(1,2)', 'N(1)', 'D(99999999,1)'])('%s is refused', (text) => {
  expect(() => parseScenario(text)).toThrow(text);
});
