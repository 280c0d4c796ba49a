import { expect, test } from 'vitest';
import { serve } from '../../../test/support/scripted.ts';
import { project } from '../../../test/support/suites.ts';
import { resolveEndpoint } from '../../measure/transport/endpoint.ts';
import { replyLimitOf } from './reply-limit.ts';

test.each([
  [{ max_model_len: 131_072 }, 16_384],
  [{ max_model_len: 10_240 }, 6144],
  [{ max_model_len: 2048 }, 512],
  [{ meta: { n_ctx: 512 } }, 128],
  [{}, 4096],
])('a model that lists %j may reply with %i tokens', async (listed, limit) => {
  const models = [
    { id: 'other', max_model_len: 64 },
    { id: 'm', ...listed },
  ];
  const endpoint = resolveEndpoint({ url: (await serve(undefined, { models })).url }, {});
  const subject = { endpoint, dialect: 'generic', model: 'm' };
  expect(await replyLimitOf(subject, new AbortController().signal)).toBe(limit);
});

test('the harness gets the limit, and time for a reply of that length', async () => {
  const { url } = await serve(undefined, { models: [{ id: 'm', max_model_len: 32_768 }] });
  const evals = { gsm8k: { thresholds: { gsm8k: 0.9 }, python: './python', timeout: '1h' } };
  const suite = project(
    { servers: { s: { url } }, workloads: undefined, evals },
    { python: '#!/bin/sh\necho "$@" > args\n' },
  );
  await suite.run();
  expect(suite.read('args')).toContain('"max_gen_toks":16384,"timeout":3600');
});
