import { expect, test } from 'vitest';
import { runCommand } from '../../../test/support/command.ts';
import { scratch } from '../../../test/support/product.ts';
import { serve } from '../../../test/support/scripted.ts';
import { fake, project } from '../../../test/support/suites.ts';
import { plan } from '../../index.ts';

const REFUSAL = /is Ollama, whose \/v1\/completions returns no logprobs/;
const library = { library: 'transformers', model: 'm' };
const planOf = (server, parity) =>
  plan(project({ servers: { server, other: fake() }, parity }).file);

test.each([
  [fake({}, { dialect: 'ollama' }), { record: library }],
  [fake({}, { dialect: 'ollama' }), { record: { server: 'server' } }],
  [{ command: 'OLLAMA_HOST="127.0.0.1:$PORT" bin/ollama serve' }, { record: library }],
])('a suite with %j and parity %j is refused before anything runs', async (server, parity) => {
  await expect(planOf(server, parity)).rejects.toThrow(REFUSAL);
});

test('Ollama may be measured beside a server that parity checks', async () => {
  const parity = { record: library, servers: ['other'] };
  const { checks } = await planOf({ command: 'ollama serve' }, parity);
  expect(checks.map(({ server }) => server)).toEqual(['other']);
});

test.each([
  [[], 1],
  [['--dialect', 'ollama'], 0],
])('parity record %j asks Ollama for no completion', async (flags, listings) => {
  const server = await serve(undefined, { models: [{ id: 'm', owned_by: 'library' }] });
  const args = ['parity', 'record', '--reference', 'reference.json', '--url', server.url, ...flags];
  const { code, stderr } = await runCommand(args, { cwd: scratch() });

  expect(stderr.replaceAll(/\s+/g, ' ')).toMatch(REFUSAL);
  expect(code).toBe(2);
  expect([...server.probes, ...server.calls]).toEqual([]);
  expect(Math.min(1, server.gets.length)).toBe(listings);
});
