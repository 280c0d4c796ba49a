import { expect, test } from 'vitest';
import { KnownSecrets } from '../../core/base/known-secrets.ts';
import { describeReason } from '../../core/format/reasons.ts';
import { settingsChanged } from './script-changes.ts';

function linesFor(before: string, after: string, file = 's.sh'): string[] {
  const { changes } = settingsChanged(file, before, after, new KnownSecrets());
  return changes.map((reason) => describeReason(reason).slice(file.length + 1));
}

test.each([
  ['export A=1 B=2', 'export A=1', ['B: 2 → unset']],
  ['A=1 serve --x=1', 'A="1" serve \\\n  --x 2 # --y 3', ['--x: 1 → 2']],
  [
    'serve --eager --sizes 1 2',
    'serve --sizes 1 2 4',
    ['--sizes: 1 2 → 1 2 4', '--eager: true → unset'],
  ],
  ['serve -ngl 0 --seed -1', 'serve -ngl 99 --seed -2', ['-ngl: 0 → 99', '--seed: -1 → -2']],
  ['ARGS=(\n --a 1\n)', 'ARGS=(\n --a 1\n --b "x y"\n)', ['--b: unset → x y']],
  ['MORE="--a 1 --b 2"', 'MORE="--a 1 --b 3"', ['--b: 2 → 3']],
  ['', 'ARGS=()\nARGS+=(--a 1)\n[[ -f x && -n y ]]', ['--a: unset → 1']],
  ['SIZES=(1 2)', 'SIZES=(1 2 4)', ['SIZES: 1 2 → 1 2 4']],
  ['JOB=$(sbatch --nodes 1 j)', 'JOB=$(sbatch --nodes 2 j)', ['--nodes: 1 → 2']],
  ['s --a 1', 's --a 1\ns --a 2', ['--a: … → …, 2']],
  ['MORE="--eager"', 'MORE="--lazy"', ['--lazy: unset → true', '--eager: true → unset']],
  ['docker run -e A=1 i', 'docker run -e A=2 -e B=1 i', ['A: 1 → 2', 'B: unset → 1']],
  [
    `bash -c "s --j '{\\"n\\": 1}'"`,
    `bash -c "s --j '{\\"n\\": 3}'"`,
    ['--j: {"n": 1} → {"n": 3}'],
  ],
  ['if x; then N=1; else N=2; fi', 'if x; then N=1; else N=4; fi', ['N: 2 → 4']],
  [
    "cat >c <<E\n# it's\nk: 1\nE\ns --a 1",
    "cat >c <<E\n# it's\nk: 2\nE\ns --a 2",
    ['--a: 1 → 2', 'k: 1 → 2'],
  ],
  ['s --eager > log 2>&1 &', 's --eager --n $((N * 2)) > log 2>&1 &', ['--n: unset → $((N * 2))']],
  ['set -e\nmkdir x', 'set -eu\nmkdir -p x\necho "use --fast"\n[ -n "$A" ]', []],
  ['s --a 1 --b 2\n', 's --b 2 \\\r\n --a 1\r\n', []],
])('from %j to %j', (before, after, lines) => {
  expect(linesFor(before, after)).toEqual(lines);
});

test("a recipe's settings are named by their keys", () => {
  const recipe = (dtype: string): string => `decode:\n  kv-cache-dtype: ${dtype}\n  tp: 4\n`;
  expect(linesFor(recipe('auto'), recipe('fp8'), 'r.yaml')).toEqual([
    'decode kv-cache-dtype: auto → fp8',
  ]);
});

test.each([
  ['s.sh', 'export HF_TOKEN=SECRET'],
  ['s.sh', `export HF_TOKEN="\${HF_TOKEN:-SECRET}"`],
  ['s.sh', 'serve --api-key SECRET'],
  ['s.sh', 'K=SECRET\nserve --api-key "$K"'],
  ['s.sh', 'K=SECRET\ncurl -H "Authorization: Bearer $K" host'],
  ['s.sh', 'docker login -u me -p SECRET'],
  ['s.sh', 'curl -u me:SECRET host'],
  ['s.sh', 'URL=https://me:SECRET@host/x'],
  ['s.sh', `serve --config '{"password": "SECRET"}'`],
  ['s.sh', 'cat >c <<E\napi_key: SECRET\nE'],
  ['r.yaml', 'backend:\n  environment:\n    HF_TOKEN: SECRET'],
  ['r.yaml', 'backend:\n  token: SECRET'],
  ['r.yaml', 'secrets:\n  hub: SECRET'],
  ['r.yaml', 'env:\n  - { name: HF_TOKEN, value: SECRET }'],
  ['r.yaml', 'args: [--api-key, SECRET]'],
])('the secret in %s with %j is not shown', (file, written) => {
  const [old = '', now = ''] = ['hunter', 'swordfish'].map((word) =>
    written.replace('SECRET', word),
  );
  const added = linesFor(file === 's.sh' ? '' : '{}', now, file);
  expect(added.join()).toContain('[redacted]');
  expect([...added, ...linesFor(old, now, file)].join()).not.toMatch(/hunter|swordfish/);
});
