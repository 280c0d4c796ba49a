import { expect, test } from 'vitest';
import { isSameVersion, versionIn } from './version.ts';

/** The CPU build of vLLM 0.36.0 prints these on stderr. */
const warnings = (time, pid) => [
  "Optional module torchcodec.decoders is installed but failed to import: No module named 'torchcodec'",
  `W1229 ${time}.520000 ${pid} torch/utils/flop_counter.py:113] triton not found`,
];
const LOGGED = 'INFO 12-29 16:58:54 [__init__.py:216] Automatically detected platform cuda.';
const COMMIT = '2026-01-02 03:04:05 +0000 abc1234';
const LLAMA = ['version: 9222 (9a532ae)', 'built with GNU 14.3.0 for Linux x86_64'];

test.each([
  ['warnings on stderr', ['0.36.0'], warnings('16:58:54', 1), '0.36.0'],
  ['a log record on stdout', [LOGGED, '0.11.0'], [], '0.11.0'],
  ['nothing on stdout', [], [LOGGED, ...LLAMA], LLAMA.join('\n')],
  ['the time of a commit', [COMMIT], [], COMMIT],
  ['nothing but a log record', [], ['I1229 16:58:54.5 77 main.cc:9] engine 1.2'], 'engine 1.2'],
])('the version is read from a command that prints %s', (_, stdout, stderr, version) => {
  expect(versionIn(stdout, [...stderr, ...stdout])).toBe(version);
});

test('a version that was stored with its warnings is the same as one without', () => {
  const stored = (version, time, pid) => [...warnings(time, pid), version].join('\n');
  const earlier = stored('0.36.0', '16:58:54', 1);
  const later = [
    '0.36.0',
    stored('0.36.0', '17:00:00', 2),
    '0.36.1',
    stored('0.36.1', '17:00:00', 2),
    '0.36',
    undefined,
  ];
  expect(later.map((version) => isSameVersion(earlier, version))).toEqual([
    true,
    true,
    false,
    false,
    false,
    false,
  ]);
});

test('a version that has lost a line is another version', () => {
  expect(isSameVersion('1.0\npatched', '1.0')).toBe(false);
});
