/** Servers that crash, stop and give their versions as the real engines do. */

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stoppingOf } from '../src/measure/engines/engines.ts';
import { ROOT } from './support/product.ts';
import { outcomesOf, project } from './support/suites.ts';

const ENGINE = `node ${join(ROOT, 'test/support/crashing-engine.mjs')}`;
const fatal = (top_p) => ({ scenario: 'D(20,4)', body: { top_p } });

test('a crash in a probe fails only the cell whose request caused it, and names the cause', async () => {
  const suite = project({
    servers: {
      s: { command: ENGINE, env: { EXIT_MS: 800 }, version: 'echo "pid $$" >&2; echo 0.36.0' },
    },
    workloads: { a: fatal(0.5), b: 'D(20,4)', c: fatal(0.6), d: 'D(30,4)' },
  });
  const { json } = await suite.run();

  const failed = 's failed server-exited';
  expect(outcomesOf(json)).toEqual([failed, 's valid', failed, 's valid']);
  for (const { findings } of [json.cells[0], json.cells[2]]) {
    expect(findings[0].message).toMatch(
      /^The server stopped by itself, and exited with code 0\. The first error in \S+:\nAttributeError: no top_p\n/,
    );
  }
  expect(json.cells[1].trials[0].launch.version).toBe('0.36.0');
});

test('a command that puts its server in the background is told to stay in the foreground', async () => {
  const { json } = await project({ servers: { s: { command: 'sleep 60 & : $PORT' } } }).run();
  expect(json.cells[0].findings[0].message).toMatch(/must stay in the foreground/);
});

test('SGLang behind a wrapper script gets one TERM, and its worker none while it is up', async () => {
  const suite = project(
    { servers: { s: { command: './serve.sh', env: { OWNER: 'sglang' } } }, grace: '10ms' },
    { 'serve.sh': `#!/bin/sh\n${ENGINE}\necho ended\n` },
  );
  expect((await suite.run()).code).toBe(0);
  expect(suite.events().map(({ event }) => event)).toEqual(['start', 'worker', 'term']);
});

test('SGLang is known by its command or its image before it has answered', () => {
  const commands = ['python -m sglang.launch_server', './serve lmsysorg/sglang:v1', 'vllm serve'];
  expect(commands.map((command) => stoppingOf(command)?.termTo)).toEqual([
    'leader',
    'leader',
    undefined,
  ]);
});

test("a container's command gets the image's BASH_ENV, and every call goes to the same daemon", async () => {
  const podman = `#!/bin/sh
echo "$DOCKER_CONTEXT $*" >> calls
case $1 in run) while [ "$1" != -c ]; do shift; done; BASH_ENV=./image-env exec sh "$@" ;; esac`;
  const server = {
    command: 'echo "path is $LIBRARIES"; exit 1',
    image: 'engine:1',
    container: { engine: 'podman', args: { connection: 'far' } },
    env: { DOCKER_CONTEXT: 'gpu', PATH: '$PWD/bin:/usr/bin:/bin' },
  };
  const files = { 'bin/podman': podman, 'image-env': 'export LIBRARIES=/opt/trt' };
  const suite = project({ servers: { s: server } }, files);
  const { json } = await suite.run();

  expect(json.cells[0].findings[0].message).toContain('path is /opt/trt');
  expect(suite.read('calls')).toMatch(/^gpu run .*\ngpu --connection far ps --all .*\n$/);
});
