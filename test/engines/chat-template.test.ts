import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { SMOL } from '../../benchmarks/llama.ts';
import { parityCheck, parityRecord } from '../../src/index.ts';
import { startLlama } from '../real/llama-server.ts';
import { ROOT, scratch } from '../support/product.ts';

/** SmolLM2's own template has no tools, so both sides get this one. */
const TEMPLATE = join(ROOT, 'test/fixtures/tools.jinja');

test('the right chat template passes against transformers, and a wrong one or a dropped system prompt fails', async () => {
  const out = scratch();
  const [model, reference, dropping] = ['model', 'reference.json', 'dropping.jinja'].map((name) =>
    join(out, name),
  );
  mkdirSync(model);
  for (const name of readdirSync(join(SMOL, 'hub')))
    symlinkSync(join(SMOL, 'hub', name), join(model, name));
  symlinkSync(TEMPLATE, join(model, 'chat_template.jinja'));
  const python = join(ROOT, 'examples/llama-cpp/.cache/env/bin/python');
  await parityRecord({
    library: 'transformers',
    python,
    model,
    reference,
    api: 'chat',
    maxTokens: 3,
  });

  const check = async (...flags) =>
    parityCheck({
      url: await startLlama(join(SMOL, 'f32.gguf'), flags),
      reference,
      out,
      concurrency: 1,
    });
  expect(await check('--chat-template-file', TEMPLATE)).toMatchObject({
    passed: true,
    counts: { EXACT: 15 },
    notes: [],
  });
  writeFileSync(
    dropping,
    readFileSync(TEMPLATE, 'utf8').replace(
      'in messages',
      "in messages if message.role != 'system'",
    ),
  );
  expect(await check('--chat-template-file', dropping)).toMatchObject({
    outcome: 'failed',
    counts: { FAIL: 6 },
  });
  expect(await check('--chat-template', 'zephyr', '--no-jinja')).toMatchObject({
    outcome: 'failed',
    counts: { EXACT: 0 },
  });
});
