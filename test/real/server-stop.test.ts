/** These endings take too long for `npm test`. */

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/product.ts';
import { outcomesOf, project } from '../support/suites.ts';

const ENGINE = `node ${join(ROOT, 'test/support/crashing-engine.mjs')}`;

test.each([
  ['its dialect', './serve.sh', 'sglang'],
  ['its command', './serve.sh sglang', 'another'],
])(
  'the cleanup process spares the worker of an SGLang that is known by %s',
  async (_, command, OWNER) => {
    const suite = project(
      { servers: { s: { command, env: { OWNER } } }, load: { duration: '10m', rate: 1 } },
      { 'serve.sh': `#!/usr/bin/env bash\n${ENGINE}\necho ended\n` },
    );
    const { child, output } = suite.begin('run');
    await suite.until(() => output.stderr.includes('is ready'));
    child.kill('SIGKILL');

    await suite.until(() => suite.survivors().length === 0);
    expect(suite.events().map(({ event }) => event)).toEqual(['start', 'worker', 'term']);
  },
);

test.each([
  ['answers only with errors', { KEEPS_PORT: 1 }],
  ['closes its port', {}],
])('a server that %s after a probe, and never exits, is replaced', async (_, env) => {
  const suite = project({
    servers: { s: { command: ENGINE, env: { EXIT_MS: 600_000, ...env } } },
    workloads: { a: 'D(20,4)', b: { scenario: 'D(20,4)', body: { top_p: 0.5 } }, c: 'D(30,4)' },
  });
  const { json } = await suite.run();

  expect(outcomesOf(json)).toEqual(['s valid', 's failed server-unresponsive', 's valid']);
  expect(json.cells[1].findings[0].message).toContain('AttributeError: no top_p');
  expect(suite.events('start')).toHaveLength(2);
});
