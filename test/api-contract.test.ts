/** Every row of the table of APIs, against the simulator, which shares no parser with the client. */

import { describe, expect, test, vi } from 'vitest';
import { resolveRequest } from '../src/core/options/resolve-request.ts';
import { API_TRAITS, APIS } from '../src/core/schema/apis.ts';
import { API_DEFINITIONS } from '../src/measure/apis/apis.ts';
import { resolveEndpoint } from '../src/measure/transport/endpoint.ts';
import { Exchange } from '../src/measure/transport/exchange.ts';
import { shapeRequests } from '../src/measure/transport/request.ts';
import { serialise } from '../src/measure/transport/serialise.ts';
import { SocketConnection } from '../src/measure/transport/socket-connection.ts';
import { alarmsOf, benchAt } from './support/product.ts';
import { simulate } from './support/sims.ts';

const FORMS = APIS.flatMap((api) =>
  API_TRAITS[api].generates ? [true, false].map((stream) => ({ api, stream })) : { api },
);
const user = (content) => ({ role: 'user', content });
const TOOLS = [
  {
    type: 'function',
    function: { name: 'get_weather', parameters: { properties: { city: { type: 'string' } } } },
  },
];

async function counterOf(url, name) {
  const metrics = await (await fetch(`${url}/metrics`)).text();
  return Number(new RegExp(`sim:${name} (\\d+)`).exec(metrics)[1]);
}

describe.each(FORMS)('$api, streamed: $stream', ({ api, stream }) => {
  const { generates, hasQuery, takes } = API_TRAITS[api];
  const PROMPT = generates ? [user('a b')] : Array(hasQuery ? 4 : 3).fill(user('a b'));

  async function send(fault, { messages = PROMPT, tools, ...options } = {}) {
    const endpoint = resolveEndpoint({ url: await simulate({ fault }) }, {});
    const request = resolveRequest({ api, stream, ...options });
    const shape = shapeRequests(endpoint, 'sim', 'sim', request);
    const bytes = serialise(shape, messages, 40, { tools });
    const connection = await SocketConnection.open(endpoint);
    const asked = {
      bytes,
      shape,
      maxTokens: 40,
      inputs: generates ? undefined : 3,
      keepsText: true,
    };
    return new Exchange(connection, asked, { secrets: [] }).outcome;
  }

  test("is valid, has the figures that it can give, and counts the server's tokens", async () => {
    const url = await simulate({ decode: '1ms' });
    const work = generates ? { scenario: 'D(40,6)' } : { scenario: 'D(40)', batch: 3 };
    const options = { api, stream, ...work, concurrency: 2, warmup: 0 };
    const { cell } = await benchAt(url, { ...options, requests: 6 });
    expect([cell.verdict, alarmsOf(cell)]).toEqual(['valid', []]);
    expect(cell.tokens).toMatchObject({ input: generates ? 240 : 720 });
    expect(cell.tokens.output).toBe(generates ? 36 : undefined);

    const has = (name) => name in cell.metrics;
    expect(['ttft_ms', 'tpot_ms', 'itl_ms'].map(has)).toEqual(Array(3).fill(stream === true));
    expect(['inputs_per_s', 'input_tokens_per_s'].map(has)).toEqual([!generates, !generates]);
    expect([has('output_tokens_per_s'), has('e2e_ms')]).toEqual([generates, true]);
    if (!generates) expect(cell.metrics.inputs_per_s).toBeCloseTo(3 * cell.metrics.requests_per_s);
    // Each probe made one token.
    const made = (await counterOf(url, 'generation_tokens_total')) - cell.trials[0].engine.probes;
    expect(made).toBe(generates ? 36 : 18);
  });

  test('an error inside a 200 fails the request', async () => {
    const { failure } = await send('stream-error=100%');
    expect(failure).toMatchObject({
      cause: stream ? 'stream-error' : 'reply-error',
      message: 'simulated failure',
    });
  });

  test('a reply that ends early fails the request', async () => {
    expect((await send('truncated=100%')).failure?.cause).toBe(stream ? 'truncated' : 'malformed');
  });

  test.each(
    generates
      ? [['empty-responses', 'empty']]
      : [
          ['missing-results', 'bad-result'],
          ['broken-results', 'bad-result'],
        ],
  )('%s fails the request', async (fault, cause) => {
    expect((await send(`${fault}=100%`)).failure?.cause).toBe(cause);
  });

  test('its own request is known again in a log', () => {
    const { body, log } = API_DEFINITIONS[api];
    const sent = body({ messages: PROMPT, maxTokens: 9 }, { chatLimitField: 'max_tokens' });
    expect(log.read(sent).messages).toMatchObject(PROMPT);
    expect(log.limitFields.map((field) => sent[field]).find(Boolean)).toBe(
      generates ? 9 : undefined,
    );
  });

  test('its full URL may stand for the base URL', () => {
    const url = `http://127.0.0.1/x/v1${API_DEFINITIONS[api].route}`;
    expect(resolveEndpoint({ url }, {}).basePath).toBe('/x/v1');
  });

  if (stream)
    test('most of its events are matched, and not parsed', async () => {
      const decode = vi.spyOn(API_DEFINITIONS[api], 'decode');
      const { reply } = await send(undefined);
      const parsed = decode.mock.calls.length;
      decode.mockRestore();
      expect([reply.outputEvents, reply.words, reply.usage.output]).toEqual([40, 40, 40]);
      expect(parsed).toBeLessThan(20);
    });

  if (takes.includes('tools'))
    test('a tool is called, and its call and result are taken back', async () => {
      const options = { tools: TOOLS, ignoreEos: false };
      const { reply } = await send(undefined, { ...options, messages: [user('the weather')] });
      const [call] = reply.toolCalls;
      expect(reply.toolCalls).toMatchObject([
        { function: { name: 'get_weather', arguments: '{"city":"steady"}' } },
      ]);
      const messages = [
        { role: 'system', content: 'be brief' },
        user('the weather'),
        { role: 'assistant', content: '', tool_calls: [call] },
        { role: 'tool', content: 'rain', tool_call_id: call.id },
      ];
      expect((await send(undefined, { ...options, messages })).status).toBe('ok');
    });

  if (takes.includes('images'))
    test('an image reaches the server, as data or as a URL', async () => {
      const inputWith = async (...urls) => {
        const images = urls.map((url) => ({ type: 'image_url', image_url: { url } }));
        const messages = [user([{ type: 'text', text: 'a' }, ...images])];
        return (await send(undefined, { messages })).reply.usage.input;
      };
      const added = await inputWith('data:image/png;base64,AAAA', 'https://example.invalid/a.png');
      expect(added - (await inputWith())).toBe(2 * 64);
    });
});
