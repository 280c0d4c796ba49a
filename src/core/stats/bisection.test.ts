import { expect, test } from 'vitest';
import { seededRandom } from '../base/random.ts';
import { bisectLevel } from './bisect-level.ts';
import { bisectOutcome } from './bisect-outcome.ts';
import { drawNormal } from './draws.ts';

function drive(search, observe) {
  let next = search.next();
  while (!next.done) next = search.next(observe(next.value));
  return next.value;
}

/** Bisects 32 commits against a limit of 5%. `errorOf` is added to what a probe measures. */
function locate(levelAt, { broken = [], errorOf = () => 0 } = {}) {
  const random = seededRandom('bisection');
  const measure = (commit, baseline, error = 0) =>
    [1, 2, 3].map(() => levelAt(commit) - levelAt(baseline) + error + 0.005 * drawNormal(random));
  return drive(bisectLevel(32, measure(32, 0), 0.05), (probe) =>
    broken.includes(probe.commit) ? [] : measure(probe.commit, probe.baseline, errorOf(probe)),
  );
}

const stepAt =
  (cause, size = 0.1) =>
  (commit) =>
    commit >= cause ? size : 0;

test.each([1, 16, 21, 32])('a step at commit %i is found', (cause) => {
  expect(locate(stepAt(cause))).toMatchObject({
    culprit: { from: cause - 1, to: cause },
    steps: { length: 1 },
    unresolved: [],
  });
});

test('skipped commits leave a range only where they touch the step', () => {
  const broken = [8, 16, 19, 20];
  expect(locate(stepAt(20), { broken }).culprit).toMatchObject({ from: 18, to: 21 });
  expect(locate(stepAt(11), { broken }).culprit).toMatchObject({ from: 10, to: 11 });
});

test('a wrong turn of the search is found out by the confirmation, and mended', () => {
  let misleads = 1;
  const errorOf = ({ commit }) => (commit === 16 && misleads-- > 0 ? 0.1 : 0);
  expect(locate(stepAt(25), { errorOf }).steps).toMatchObject([{ from: 24, to: 25 }]);
});

test('of two steps, the first that passes the limit is the culprit, even if it is the smaller', () => {
  const twoSteps = (first) =>
    locate((commit) => stepAt(5, first)(commit) + stepAt(27, 0.2)(commit));
  expect(twoSteps(0.08)).toMatchObject({ steps: [{ to: 5 }, { to: 27 }], culprit: { to: 5 } });
  expect(twoSteps(0.04)).toMatchObject({ steps: [{ to: 5 }, { to: 27 }], culprit: { to: 27 } });
});

test('a slope has no culprit, and its parts add up to the whole change', () => {
  const { culprit, steps, unresolved } = locate((commit) => 0.005 * commit);
  expect([culprit, steps]).toEqual([undefined, []]);
  expect(unresolved.reduce((sum, { size }) => sum + size, 0)).toBeCloseTo(0.16, 1);
});

test('ends that differ only by noise lead to no search', () => {
  const tried = new Set();
  const found = drive(bisectLevel(32, [0.2, -0.1, 0.1], 0.05), ({ commit }) => {
    tried.add(commit);
    return [0.1, -0.1];
  });
  expect([found.steps, [...tried]]).toEqual([[], [32]]);
});

function locateFailure(fails) {
  const probes = [];
  const span = drive(bisectOutcome(32, 2), (probe) => {
    probes.push(probe);
    const sides = [probe.commit, probe.baseline ?? []].flat();
    return new Map(sides.map((side) => [side, fails(side, probes.length)]));
  });
  return { span, probes };
}

test('a check that never errs takes five probes for 32 commits, and one to confirm', () => {
  const { span, probes } = locateFailure((commit) => commit >= 11);
  expect([span, probes.length]).toEqual([{ from: 10, to: 11 }, 6]);
  expect(probes.at(-1)).toEqual({ purpose: 'confirm', baseline: 10, commit: 11 });
});

test('a check that fails once by chance does not make a culprit', () => {
  const { span } = locateFailure((commit, probe) => probe === 1 || commit >= 25);
  expect(span).toEqual({ from: 24, to: 25 });
});

test('a failure that never comes back names no commit', () => {
  expect(locateFailure(() => false).span).toBeUndefined();
});
