/** `doctor` on servers that fail in part, where a failed probe must not pass for an answer. */

import { expect, test } from 'vitest';
import { doctor } from '../src/index.ts';
import { DONE, finish, serve, text, usage } from './support/scripted.ts';

/** `fault` answers the requests that it returns something for. */
async function diagnose(fault, { owner = 'vllm', metrics = 404, ...options } = {}) {
  const script = (call) => (call.body.stream ? call.stream() : call.json(400, { error: 'no' }));
  const get = (call) =>
    call.target === '/v1/models'
      ? call.json(200, { data: [{ id: 'm', owned_by: owner }] })
      : call.json(call.target === '/metrics' ? metrics : 404, {});
  const answer = (call) => (fault(call) ?? script)(call);
  const { url } = await serve(answer, { probe: answer, get });
  return doctor({ url, ...options });
}

const when = (condition, answer) => (call) => (condition(call) ? answer : undefined);
const refuse = (status) => (call) => call.json(status, { error: { message: 'not now' } });
const healthy = () => undefined;
const isLong = ({ maxTokens }) => maxTokens > 2;
const cutShort = (call) => call.end(text(' a'));
const replyOf = (tokens, reason) => (call) =>
  call.end(text(' a'), finish(reason), usage(9, tokens), DONE);

test.each([
  ['tools', 'unknown', 'the server is busy', when(({ body }) => body.tools, refuse(503))],
  [
    'tools',
    'missing',
    'the refusal does not name them',
    when(({ body }) => body.tools, refuse(400)),
  ],
  ['logprobs', 'unknown', 'the rate is limited', when(({ body }) => !body.stream, refuse(429))],
  ['forced_length', 'missing', 'the server caps replies', when(isLong, replyOf(16, 'length'))],
  [
    'forced_length',
    'unknown',
    'each reply is full and says stop',
    when(isLong, replyOf(48, 'stop')),
  ],
  [
    'usage',
    'missing',
    'only replies of one token have it',
    when(isLong, (call) => call.end(text(' a'), finish('length'), DONE)),
  ],
])('%s: %s where %s', async (feature, status, _, fault) => {
  expect((await diagnose(fault)).features[feature].status).toBe(status);
});

test('an engine that is known to lack logprobs is still diagnosed', async () => {
  const { measurable, features } = await diagnose(healthy, { dialect: 'ollama' });
  expect([measurable, features.logprobs.status]).toEqual([true, 'missing']);
});

test('a server whose longer replies all break cannot be measured, unless one API lasts', async () => {
  expect((await diagnose(when(isLong, cutShort))).measurable).toBe(false);
  const { measurable, features } = await diagnose(
    when((call) => isLong(call) && call.body.messages, cutShort),
  );
  expect([measurable, features.chat.status, features.completions.status]).toEqual([
    true,
    'missing',
    'present',
  ]);
});

test('one broken reply does not condemn a server', async () => {
  const { features } = await diagnose(when(({ nth }) => nth === 1, cutShort));
  expect(features.chat.status).toBe('present');
});

test('a server that never answers is given up on', async () => {
  const { measurable, features } = await diagnose(() => () => {}, { timeout: '50ms' });
  expect([measurable, features.chat.remedy]).toEqual([false, expect.stringContaining('--timeout')]);
});

test("the engine is not blamed for a guarded route, or for the user's own flags", async () => {
  expect(
    (await diagnose(healthy, { owner: 'sglang', metrics: 401 })).features.metrics,
  ).toMatchObject({
    seen: expect.stringContaining('401'),
    remedy: expect.not.stringContaining('--enable-metrics'),
  });
  const { features } = await diagnose(healthy, { metricsUrl: 'none', body: { ignore_eos: null } });
  expect([features.metrics.status, features.forced_length.status]).toEqual(['unknown', 'unknown']);
});
