import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { committed } from '../support/revisions.ts';

test("parity with the baseline is bisected, and a password in the culprit's subject is blanked", async () => {
  const command = 'exec tokendyno sim --port "$PORT" --decode 1ms --weights $(cat weights)';
  const suite = committed(
    { servers: { s: { command } }, parity: { record: { baseline: true } } },
    { weights: '0' },
  );
  const [parent, culprit] = [
    ['0', 'Tidy'],
    ['1', 'Fetch weights with password=plainsecret'],
    ['1', 'Tidy again'],
  ].map(([weights, subject]) => {
    suite.write('weights', weights);
    suite.git('commit', '-qam', subject, '--allow-empty');
    return suite.git('rev-parse', 'HEAD');
  });

  const { code, json, stderr } = await suite.ask('bisect', ['--good', suite.base], suite.within());
  expect([code, json.culprit]).toEqual([
    0,
    { commit: culprit, subject: 'Fetch weights with password=[redacted]' },
  ]);
  const failed = json.run.checks.find(({ outcome }) => outcome === 'failed');
  expect(failed.explanation.commits).toMatchObject({ baseline: { commit: parent }, ahead: 1 });
  const stored = readFileSync(resolve(suite.cwd, json.store, 'bisect.json'), 'utf8');
  expect(stderr + stored).not.toContain('plainsecret');
}, 120_000);
