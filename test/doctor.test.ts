import { once } from 'node:events';
import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { doctor } from '../src/index.ts';
import { runCommand } from './support/command.ts';
import { findingOf, measure } from './support/product.ts';
import { DONE, FIN, finish, serve, text, usage } from './support/scripted.ts';

const statusesOf = ({ features }) =>
  Object.fromEntries(Object.entries(features).map(([name, { status }]) => [name, status]));

/** It answers every POST with `script`. */
const serveAll = (script, options = {}) =>
  serve(script, { probe: script, warm: script, ...options });

const LOGPROBS = {
  choices: [
    {
      index: 0,
      text: ' time',
      finish_reason: 'length',
      logprobs: { tokens: [' time'], token_logprobs: [-0.1], top_logprobs: [{ ' time': -0.1 }] },
    },
  ],
};

/** A model that stops after one token, unless `ignore_eos` is sent and heeded. */
function engine({ heedsIgnoreEos = true, more = {} } = {}) {
  return (call) => {
    if (!call.body.stream) return call.json(200, LOGPROBS);
    if (call.maxTokens === 1 || (heedsIgnoreEos && call.body.ignore_eos))
      return call.stream({ more });
    call.end(text(' Paris'), finish('stop'), usage(call.inputTokens, 1), DONE);
  };
}

function routes(owner, others = {}) {
  const all = { '/v1/models': { data: [{ id: 'm', owned_by: owner }] }, ...others };
  return { get: (call) => call.json(call.target in all ? 200 : 404, all[call.target] ?? {}) };
}

describe('doctor', () => {
  test('names the engine and its version, with a handful of requests', async () => {
    const more = { prompt_tokens_details: { cached_tokens: 128 } };
    const server = await serveAll(
      engine({ more }),
      routes('vllm', {
        '/version': { version: '0.9.1' },
        '/metrics': 'vllm:num_requests_running 0\n',
      }),
    );
    const { code, json } = await runCommand(['doctor', '--url', server.url, '--json']);
    expect([code, json.measurable, json.model]).toEqual([0, true, 'm']);
    expect(json.engine).toMatchObject({ name: 'vLLM', version: '0.9.1' });
    expect(new Set(Object.values(statusesOf(json)))).toEqual(new Set(['present']));
    expect(server.calls.length + server.probes.length).toBeLessThanOrEqual(12);
  });

  test('says what each missing thing costs, and the flag that brings it back', async () => {
    const { url } = await serveAll(engine({ heedsIgnoreEos: false }), routes('sglang'));
    const { code, stdout, stderr } = await runCommand(['doctor', '--url', url]);
    expect([code, stderr]).toEqual([0, expect.stringContaining('can be measured')]);
    expect(stdout).toMatch(/Cached tokens.*cache_hit_percent.*--enable-cache-report/s);
    expect(stdout).toMatch(/stopped after 1 of 48 tokens.*may do\s+different/s);
    expect(stdout).toMatch(/no Prometheus metrics.*acceptance length.*--enable-metrics/s);
  });

  test('does not take a model that never stops for proof that lengths are forced', async () => {
    const { url } = await serveAll((call) => call.stream());
    expect(statusesOf(await doctor({ url })).forced_length).toBe('unknown');
  });

  test('knows a gateway by the route of its version', async () => {
    const details = { '/health/readiness/details': { litellm_version: '1.2.3' } };
    const { url } = await serveAll(engine(), routes('openai', details));
    const { engine: found } = await doctor({ url });
    expect(found).toMatchObject({ name: 'LiteLLM', version: '1.2.3', dialect: 'generic' });
  });

  test('tells which API to use if only one works, and that usage is missing', async () => {
    const { url } = await serveAll((call) =>
      call.body.messages
        ? call.json(400, { error: 'no chat template' })
        : call.end(text('a'), FIN, DONE),
    );
    const { code, json, stderr } = await runCommand(['doctor', '--url', url, '--json']);
    expect([code, stderr]).toEqual([0, expect.stringContaining('with --api completions')]);
    expect(statusesOf(json)).toMatchObject({
      chat: 'missing',
      completions: 'present',
      usage: 'missing',
    });
  });

  test('exits 3 if every stream breaks', async () => {
    const { url } = await serveAll((call) => call.end('data: {"choices":\n\n'));
    const { code, json } = await runCommand(['doctor', '--url', url, '--json']);
    expect([code, json.measurable]).toEqual([3, false]);
  });
});

async function webServer(statusOf) {
  const server = createServer((request, response) => {
    response.writeHead(statusOf(request.method), { 'content-type': 'text/html' });
    response.end('<!DOCTYPE html>\n<html><body>Hello</body></html>');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  return { url: `http://127.0.0.1:${server.address().port}` };
}

describe.each(['doctor', 'bench'])('%s says which it is', (command) => {
  const always = (status, message) => {
    const answer = (call) => call.json(status, { error: { message } });
    return serveAll(answer, { get: answer });
  };
  const files = () => webServer((method) => (method === 'GET' ? 404 : 501));
  const lacking = () => serveAll((call) => call.json(404, { error: 'not found' }), routes('vllm'));

  test.each([
    ['needs a key', () => always(401, 'Unauthorized'), [], /It needs a key/],
    ['lacks the model', lacking, ['--model', 'x'], /no model "x". The server lists "m"/],
    [
      'takes any model',
      () => serveAll(engine(), routes('sglang')),
      ['--model', 'x'],
      /"m" loaded, not "x"/,
    ],
    ['serves files', files, [], /is not an inference server/],
    ['serves files, given a model', files, ['--model', 'x'], /is not an inference server/],
    ['serves one page for all paths', () => webServer(() => 200), [], /is not an inference server/],
    [
      'serves one page, given a model',
      () => webServer(() => 200),
      ['--model', 'x'],
      /is not an inference server/,
    ],
  ])('of a server that %s', async (_, start, flags, message) => {
    const { code, stderr } = await runCommand([command, '--url', (await start()).url, ...flags]);
    expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
  });

  test('of a server that is still loading', async () => {
    const { url } = await always(503, 'Loading model');
    const { code, stdout, stderr } = await runCommand([
      command,
      '--url',
      url,
      '--startup-timeout',
      '100ms',
    ]);
    expect([code, stdout + stderr]).toEqual([
      3,
      expect.stringMatching(/It\s+is\s+still\s+loading/),
    ]);
  });
});

describe('a default field that the server refuses', () => {
  /** The messages are those of OpenAI's reasoning models. */
  const reasoning = (call) => {
    const { body } = call;
    const message =
      ('ignore_eos' in body && "Unknown parameter: 'ignore_eos'.") ||
      ('max_tokens' in body &&
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.") ||
      ('temperature' in body &&
        "Unsupported value: 'temperature' does not support 0 with this model.") ||
      (call.maxTokens < 16 &&
        'Could not finish the message because max_tokens or model output limit was reached.');
    return message ? call.json(400, { error: { message } }) : call.stream();
  };
  const measureAt = (script, options) =>
    measure(script, { scenario: 'D(20,20)', ...options }, { probe: script, warm: script });

  test('is left out, and the cell says so', async () => {
    const { cell } = await measureAt(reasoning);
    expect([cell.verdict, cell.tokens.output]).toEqual(['valid', 20]);
    expect(findingOf(cell, 'changed-requests').message).toMatch(
      /ignore_eos.*max_completion_tokens.*temperature of 0.*each probe asked for 16/,
    );
  });

  test.each([{ temperature: 0.5 }, { body: { temperature: 0 } }, { ignoreEos: true }])(
    'stays if the user asked for it: %j',
    (options) => expect(measureAt(reasoning, options)).rejects.toThrow(/refused a request/),
  );

  test('stays if the refusal only quotes it', async () => {
    const quoting = (call) =>
      call.maxTokens < 16
        ? call.json(422, { detail: [{ msg: 'too small', input: call.body }] })
        : call.stream();
    const { server } = await measureAt(quoting);
    expect(server.calls.at(-1).body).toMatchObject({ temperature: 0, ignore_eos: true });
  });
});

describe('tools on a server that cannot choose one', () => {
  const message =
    '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set';
  const script = (call) =>
    call.body.tools && call.body.tool_choice !== 'none'
      ? call.json(400, { error: { message } })
      : call.stream();
  const measureWith = (options) =>
    measure(
      script,
      { tools: 2, turns: 3, requests: 3, ...options },
      { probe: script, ...routes('vllm') },
    );

  test('are refused before the load, with what works', () =>
    expect(measureWith({})).rejects.toThrow(`--body '{"tool_choice":"none"}'`));

  test('are measured with that', async () => {
    const { cell } = await measureWith({ body: { tool_choice: 'none' } });
    expect(cell.requests).toMatchObject({ ok: 3, failed: 0 });
  });
});
