import { expect, test } from 'vitest';
import type { JsonObject } from '../../core/base/json.ts';
import { KnownSecrets } from '../../core/base/known-secrets.ts';
import { comparableSettings } from './told-settings.ts';

const valuesOf = (told: JsonObject, folder = '/repo', secrets = new KnownSecrets()) =>
  comparableSettings(told, ['marker'], { folder, secrets }).values;

test('settings lose what changes at each launch', () => {
  const launch = (folder: string, port: number) =>
    valuesOf(
      {
        port,
        marker: `m${port}`,
        model: { path: `${folder}/m.gguf`, random_seed: port, root: folder, draft: null },
        dist: `tcp://127.0.0.1:${port}`,
        sizes: [1, 2],
      },
      folder,
    );
  const expected = {
    'model.path': '…/m.gguf',
    'model.root': '.',
    dist: 'tcp://127.0.0.1:PORT',
    sizes: '[1,2]',
  };
  expect([launch('/repo', 4001), launch('/cache/abc', 5002)]).toEqual([expected, expected]);
});

test('settings hold no secret, whether it is known by its name or by its value', () => {
  const secrets = new KnownSecrets();
  secrets.add('known-0123456789');
  const told = {
    api_key: 'plain',
    loader: { hf_token: 'other', headers: { 'X-Tenant': 'tenant-9f8e7d6c5b' } },
    note: 'uses known-0123456789',
    max_total_tokens: 4096,
  };
  expect(valuesOf(told, '/repo', secrets)).toEqual({
    'loader.headers.X-Tenant': '[redacted]',
    note: 'uses [redacted]',
    max_total_tokens: '4096',
  });
});

test('a long value is cut, and still differs where only its end does', () => {
  const [a, b] = ['a', 'b'].map((end) => valuesOf({ template: 'x '.repeat(900) + end }).template);
  expect(a?.length).toBeLessThan(120);
  expect(a).not.toBe(b);
});
