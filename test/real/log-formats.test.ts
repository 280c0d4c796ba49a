/** What reaches the server from each kind of log, and from a dataset with images. */

import { describe, expect, test } from 'vitest';
import { lines } from '../support/datasets.ts';
import {
  batchReply,
  batchRequest,
  callbackRow,
  exported,
  recordingServer,
  replay,
  span,
  spendRow,
  user,
} from '../support/logs.ts';
import { storedText } from '../support/product.ts';
import { project } from '../support/suites.ts';

const USAGE = { stream_options: expect.objectContaining({ include_usage: true }) };
const FORCED = { model: 'sim', max_tokens: 6, ignore_eos: true };
const STAND_IN = [user(expect.not.stringMatching(/litellm|parcel/))];

const ROW = {
  url: '/v1/chat/completions',
  body: {
    model: 'sim',
    messages: [user('Where is my parcel?')],
    temperature: 0.7,
    stream: true,
    stop: ['END'],
    seed: 5,
    max_completion_tokens: 90,
  },
  usage: { prompt_tokens: 12, completion_tokens: 6 },
};
const withBody = (more) => ({ ...ROW, body: { ...ROW.body, ...more } });

test('a batch keeps the limit of a request without a reply, and does not force it', async () => {
  const { bodies } = await replay(
    { 'in.jsonl': ['a', 'b'].map(batchRequest), 'out.jsonl': [batchReply('b', 6)] },
    ['--replies', 'out.jsonl'],
  );
  expect(bodies).toEqual([batchRequest('a').body, { ...batchRequest('b').body, ...FORCED }]);
});

describe('LiteLLM', () => {
  test("callbacks give each API's own body", async () => {
    const system = { role: 'system', content: 'Be brief.' };
    const rows = [
      {},
      { messages: [user('redacted-by-litellm')] },
      { call_type: 'anthropic_messages', stream: null, messages: [system, user('Hi')] },
      {
        call_type: 'aembedding',
        stream: null,
        completion_tokens: 0,
        model_parameters: {},
        messages: [user(['one', 'two'])],
      },
    ].map((more, at) => callbackRow(at, more));
    const { bodies, said, cell } = await replay({ 'log.jsonl': rows });
    const chat = { ...FORCED, ...USAGE, temperature: 0.3, stream: true };
    expect(bodies).toEqual([
      { ...chat, messages: [user('Where is my parcel?')] },
      { ...chat, messages: STAND_IN },
      {
        model: 'sim',
        temperature: 0.3,
        max_tokens: 6,
        min_tokens: 6,
        system: 'Be brief.',
        messages: [user('Hi')],
      },
      { model: 'sim', input: ['one', 'two'] },
    ]);
    expect(cell.requests.ok).toBe(4);
    expect(said).toContain('in 1 row the log lacks the text');
  });

  test('spend logs give the stored request without its keys, or a prompt of its length', async () => {
    const key = 'sk-madeup-0123456789abcdef';
    const keys = {
      api_key: key,
      extra_headers: { authorization: key },
      provider_specific_header: { extra_headers: { 'x-api-key': key } },
      metadata: { user_api_key: key },
      vertex_credentials: { private_key: key },
      extra_body: { top_k: 4, aws_secret_access_key: key },
      mcp_servers: [{ authorization_token: key }],
      tools: [{ type: 'mcp', server_label: 'a', authorization: key, headers: { a: key } }],
    };
    const cut = [user('My parcel... (litellm_truncated skipped 900 chars) ...is late')];
    const { bodies, said, store, stdout } = await replay({
      'log.jsonl': [
        spendRow(0, { model: 'sim', messages: [user('Hi')], num_retries: 2, ...keys }),
        spendRow(1, { model: 'sim', messages: cut, top_p: 0.5 }),
        spendRow(2),
      ],
    });
    expect(bodies).toEqual([
      { ...FORCED, messages: [user('Hi')], top_k: 4, tools: [{ type: 'mcp', server_label: 'a' }] },
      { ...FORCED, messages: STAND_IN, top_p: 0.5 },
      { ...FORCED, ...USAGE, messages: STAND_IN, stream: true, temperature: 0 },
    ]);
    expect(said).toContain('in 1 row the temperature is 0');
    expect(said + stdout + storedText(store)).not.toContain(key);
  });
});

test('spans are sent with their text, or at their length', async () => {
  const parts = (content) => [{ type: 'text', content }];
  const text = {
    system_instructions: parts('Be brief.'),
    'input.messages': [{ role: 'user', parts: parts('Hi') }],
    'request.temperature': 0.5,
    'request.stream': true,
  };
  const { bodies, cell } = await replay({ 'spans.jsonl': [exported([span(9), span(0, text)])] });
  expect(bodies).toEqual([
    {
      ...FORCED,
      ...USAGE,
      stream: true,
      temperature: 0.5,
      messages: [{ role: 'system', content: 'Be brief.' }, user('Hi')],
    },
    { ...FORCED, messages: STAND_IN },
  ]);
  expect(cell.apis['chat unstreamed'].tokens).toMatchObject({ input: 50, output: 6 });
});

test('field finds the request around a prompt', async () => {
  const { bodies } = await replay(
    { 'log.jsonl': [{ event: { payload: batchRequest('a').body, out: 6 } }] },
    [...['--field', 'prompt=event.payload.messages', '--field', 'output-tokens=event.out']],
  );
  expect(bodies).toEqual([{ ...batchRequest('a').body, ...FORCED }]);
});

describe('an option', () => {
  const { stop, ...kept } = ROW.body;
  const SENT = { ...kept, ...USAGE, max_completion_tokens: 6, ignore_eos: true };
  const tools = [{ type: 'function', function: { name: 'f' } }];

  test.each([
    [['--model', 'sql'], ROW, { model: 'sql' }, 'the model is the one that was asked for'],
    [['--no-stream'], ROW, { stream: false, stream_options: undefined }, 'stream is false'],
    [['--stream'], withBody({ stream: undefined }), {}, 'stream is true'],
    [['--temperature', 0], ROW, { temperature: 0 }, 'the temperature is 0'],
    [
      ['--body', '{"seed":1,"tools":null}'],
      withBody({ tools }),
      { seed: 1 },
      'body sets seed, tools',
    ],
    [
      ['--output-tokens', 3],
      { ...ROW, usage: undefined },
      { max_completion_tokens: 3 },
      'the limit is output-tokens',
    ],
  ])('%j overrides the rows, and says so', async (flags, row, changed, remark) => {
    const { bodies, said } = await replay({ 'log.jsonl': [row] }, flags, { adapters: ['sql'] });
    expect(bodies).toEqual([{ ...SENT, ...changed }]);
    expect(said).toContain(remark);
  });

  test.each([
    ['responses', { input: [{ type: 'message', ...user('Where is my parcel?') }], store: false }],
    ['messages', { messages: [user('Where is my parcel?')], max_tokens: 4096 }],
  ])('--api %s takes the prompt there, and invents no limit of 0', async (api, own) => {
    const unlimited = { body: { ...ROW.body, max_completion_tokens: undefined } };
    const vectors = { url: '/v1/embeddings', body: { model: 'sim', input: 'parcel' } };
    const { sent, said } = await replay({ 'log.jsonl': [unlimited, vectors] }, ['--api', api], {
      decode: '1us',
    });
    expect(sent).toEqual([
      { url: `/v1/${api}`, body: { model: 'sim', stream: true, temperature: 0.7, ...own } },
      vectors,
    ]);
    expect(said).toContain(`in 1 row the API is ${api}`);
  });
});

describe("a server that lacks the log's models", () => {
  const named = (...models) => ({ 'log.jsonl': models.map((model) => withBody({ model })) });

  test('gets every row for its only one', async () => {
    const { bodies, said } = await replay(named('gpt-4o', 'o3'));
    expect(bodies.map(({ model }) => model)).toEqual(['sim', 'sim']);
    expect(said).toContain('none of the log\'s models, so every row goes to "sim"');
  });

  test.each([
    ['has some of them', named('sim', 'o3'), {}],
    ['has several others', named('o3'), { adapters: ['sql'] }],
  ])('is refused if it %s', async (_, files, server) => {
    const { code, said } = await replay(files, [], server);
    expect(said).toMatch(/"o3".*--model/);
    expect(code).toBe(2);
  });
});

test('a second lap opens each prompt with a tag, even before an image', async () => {
  const image = { type: 'image_url', image_url: { url: 'http://127.0.0.1:1/a.png' } };
  const parts = [image, { type: 'text', text: 'What is it?' }];
  const rows = [
    ROW,
    withBody({ messages: [user(parts)] }),
    { url: '/v1/embeddings', body: { model: 'sim', input: ['a', 'b'] } },
  ];
  const { bodies, said } = await replay({ 'log.jsonl': rows }, ['--requests', 6]);
  const [, tag] = /^(\S+ \S+ \S+ )Where is my parcel\?$/.exec(bodies[3].messages[0].content);
  expect(bodies[1].messages).toEqual([user(parts)]);
  expect(bodies[4].messages).toEqual([user([{ type: 'text', text: tag }, ...parts])]);
  expect(bodies[5].input).toEqual([`${tag}a`, `${tag}b`]);
  expect(said).toContain('a prompt that is sent again opens with a tag');
});

test("a log in a mix keeps its fields, and the other part the command's", async () => {
  const flags = ['--mix', '1:log.jsonl', '--mix', '1:D(20,4)', '--requests', 2, '--verbatim'];
  const { bodies } = await replay({ 'log.jsonl': [withBody({ stream: false })] }, flags);
  expect(bodies).toHaveLength(2);
  expect(bodies).toContainEqual(
    expect.objectContaining({ stream: false, temperature: 0.7, seed: 5 }),
  );
  expect(bodies).toContainEqual(
    expect.objectContaining({ stream: true, temperature: 0, max_tokens: 4 }),
  );
});

test('a suite replays a batch', async () => {
  const { url, seen } = await recordingServer();
  const workloads = { batch: { dataset: 'in.jsonl', replies: 'out.jsonl', verbatim: true } };
  const { run } = project(
    { servers: { s: { url } }, workloads, load: { requests: 1 } },
    { 'in.jsonl': lines([batchRequest('a')]), 'out.jsonl': lines([batchReply('a', 6)]) },
  );
  const { stderr } = await run();
  expect(seen.at(-1).body).toEqual({ ...batchRequest('a').body, ...FORCED });
  expect(stderr).toContain('in.jsonl is sent as logged');
});

test("a dataset's image files are encoded, and its URLs are passed on unfetched", async () => {
  const host = await recordingServer();
  const gif = Buffer.from('R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=', 'base64');
  const [encoded, remote] = [
    `data:image/gif;base64,${gif.toString('base64')}`,
    `${host.url}/a.png`,
  ];
  const rows = ['a dot.gif', [remote, encoded], []].map((images) => ({
    prompt: 'What?',
    images,
    max_tokens: 2,
  }));
  const { bodies } = await replay({ 'data.jsonl': rows, 'a dot.gif': gif });
  const urlsIn = ({ messages: [{ content }] }) =>
    Array.isArray(content) ? content.flatMap((part) => part.image_url?.url ?? []) : content;
  expect(bodies.map(urlsIn)).toEqual([[encoded], [remote, encoded], 'What?']);
  expect(host.fetched).toEqual([]);
});
