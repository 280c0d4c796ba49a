/** Ending real child processes. Every `run` here also checks that none is left. */

import { describe, expect, test } from 'vitest';
import { findingOf } from './support/product.ts';
import { fake, outcomesOf, project } from './support/suites.ts';

const twoWorkloads = { workloads: { a: 'D(20,4)', b: 'D(30,4)' } };

describe('ending', () => {
  test('a server that dies in a cell is noticed, and restarted for the next', async () => {
    const workloads = {
      a: { scenario: 'D(20,4)', load: { duration: '1h', requests: 9999 } },
      b: 'D(30,4)',
    };
    const suite = project({ servers: { s: fake({ DIE_AT: 5 }) }, workloads });
    const { code, json } = await suite.run();

    expect([code, ...outcomesOf(json)]).toEqual([3, 's invalid server-exited', 's valid']);
    expect(json.cells[0].requests.ok).toBe(4);
    expect(findingOf(json.cells[0], 'server-exited').message).toMatch(/code 7.*out of memory/s);
    expect(json.reason).toMatch(/code 7\. See logs\/\S+\.log\.$/);
    expect(suite.events('start')).toHaveLength(2);
  });

  test('a server that hangs is replaced for the next cell', async () => {
    const suite = project({
      servers: { s: fake({ HANG_AT: 4 }) },
      'first-token-timeout': '300ms',
      workloads: { ...twoWorkloads.workloads, c: 'D(40,4)' },
    });
    const { json } = await suite.run();
    expect(outcomesOf(json)).toEqual(['s valid', 's invalid server-unresponsive', 's valid']);
  });

  test('one that ignores TERM gets it once, and then KILL', async () => {
    const suite = project({ servers: { s: fake({ IGNORE_TERM: 1 }, { grace: '300ms' }) } });
    expect((await suite.run()).code).toBe(0);
    expect(suite.events('term')).toHaveLength(1);
  });

  test.each([
    ['stays in the group without its environment', 'bare'],
    ['leaves the group', 'detached'],
  ])('a grandchild that ignores TERM and %s is ended', async (_, GRANDCHILD) => {
    const suite = project({ servers: { s: fake({ GRANDCHILD }) }, grace: '200ms' });
    expect((await suite.run()).code).toBe(0);
    expect(suite.events('grandchild')).toHaveLength(1);
  });

  test('a stop command that fails is reported', async () => {
    const { code, json } = await project({
      servers: { s: fake({}, { stop: 'echo busy; false' }) },
    }).run(['--strict']);
    expect(code).toBe(3);
    expect(json.findings).toEqual([
      { code: 'teardown-failed', severity: 'suspect', message: expect.stringMatching(/busy/) },
    ]);
  });
});

// A script stands in for the engine's client. This pins the words that it gets, and no more.
test('with an image, the command goes to the container engine, and is removed by label', async () => {
  const docker = `#!/bin/sh
printf '%s\\n' "$*" >> "$CALLS"
case $1 in
  image) echo sha256:1 ;;
  ps) [ -e "$CALLS.removed" ] || echo c0ffee ;;
  rm) touch "$CALLS.removed" ;;
  run) while [ "$1" != -c ]; do shift; done; exec sh "$@" ;;
esac`;
  const container = { args: { gpus: 'all', volume: ['/a:/a', '/b:/b'] } };
  const suite = project(
    { servers: { s: fake({ HF_TOKEN: 'SEKRET' }, { image: 'engine:1', container }) } },
    { 'bin/docker': docker },
  );
  const { code } = await suite.run([], {
    env: { PATH: `${suite.cwd}/bin:${process.env.PATH}`, CALLS: `${suite.cwd}/calls` },
  });

  const [run, list, remove] = suite
    .read('calls')
    .split('\n')
    .filter((call) => !call.startsWith('image'));
  const [, label] = /--label (\S+)/.exec(run);
  expect(code).toBe(0);
  expect(run).toMatch(
    /^run --rm --init .*--network host .*--env HF_TOKEN .*--env PORT .*--gpus all --volume \/a:\/a --volume \/b:\/b --entrypoint sh -- engine:1 -c .* sh -c node/,
  );
  expect(run).not.toContain('SEKRET');
  expect([list, remove]).toEqual([`ps --all --quiet --filter label=${label}`, 'rm --force c0ffee']);
});
