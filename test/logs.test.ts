/** What is read from a log, as a dry run counts and announces it. `test/real` has what is then sent. */

import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { count, fileWith, lines } from './support/datasets.ts';
import {
  batchReply,
  batchRequest,
  callbackRow,
  exported,
  folderWith,
  span,
  spendRow,
  user,
} from './support/logs.ts';

describe('an OpenAI batch', () => {
  const requests = ['a', 'b', 'c', 'd', 'e'].map(batchRequest);
  const replies = [
    batchReply('d', 0, { response: null, error: { code: 'batch_expired' } }),
    batchReply('c', 7),
    batchReply('b', 0, { response: { status_code: 400, body: { error: {} } } }),
    batchReply('a', 3),
  ];
  const joined = (first, second) =>
    count(lines(first), { replies: fileWith(lines(second), 'out') });

  test.each([
    ['with its replies', () => joined(requests, replies)],
    ['with its files exchanged', () => joined(replies, requests)],
    ['in one file', () => count(lines([...replies, ...requests]))],
  ])('%s is joined by id', async (_, read) => {
    const { said, ...work } = await read();
    expect(work).toMatchObject({ requests: 3, output: 3 + 7 + 100 });
    expect(said).toMatch(/2 had failed.*In 1 row the log gives no length/);
  });

  test('has only limits without its replies, and only lengths without its requests', async () => {
    expect((await count(lines(requests))).said).toMatch(/In 5 rows the log gives no length/);
    expect(await count(lines(replies))).toMatchObject({ requests: 2, input: 40, output: 10 });
  });

  test('of embeddings generates nothing, even without its requests', async () => {
    const response = { status_code: 200, body: { object: 'list', usage: { prompt_tokens: 9 } } };
    expect(await count(lines([batchReply('a', 0, { response })]))).toMatchObject({
      input: 9,
      output: 0,
    });
  });

  test.each([
    [requests, [batchReply('z', 1)], /may be of two batches/],
    [requests, requests, /replies goes with an OpenAI batch/],
    [[{ prompt: 'Hello' }], replies, /replies goes with an OpenAI batch/],
    [requests, [{ prompt: 'Hello' }], /out:1: it is no line of an OpenAI batch/],
    [requests, [replies[1], replies[1]], /two replies have the id "c"/],
    [replies, [{ custom_id: 'a', body: { messages: [{ role: 'x' }] } }], /out:1: a message/],
  ])('refuses files that do not go together: %#', async (first, second, message) => {
    await expect(joined(first, second)).rejects.toThrow(message);
  });
});

test("LiteLLM's calls that ran no model are left out, each with its reason", async () => {
  const { said, ...work } = await count(
    lines(
      [
        spendRow(0),
        spendRow(1, {}, { cache_hit: 'True' }),
        callbackRow(2, { cache_hit: true }),
        callbackRow(3, { status: 'failure' }),
        spendRow(4, {}, { call_type: 'aretrieve_batch', prompt_tokens: 90_000 }),
        spendRow(5, {}, { call_type: 'aembedding', completion_tokens: 0 }),
      ].map((row) => ({ ...row, startTime: 1760000000 })),
    ),
  );
  expect(work).toMatchObject({ requests: 2, input: 100, output: 6 });
  expect(said).toMatch(
    /2 were answered from the gateway's cache; 1 had failed; 1 were for another API/,
  );
});

describe('OpenTelemetry spans', () => {
  const spans = [
    span(2500),
    span(100, { 'operation.name': 'invoke_agent' }),
    span(0, { 'usage.output_tokens': 20, 'request.choice.count': 2 }),
    span(700, {}, { status: { code: 2 } }),
  ];

  test.each([
    ['on one line', JSON.stringify(exported(spans))],
    ['on several', lines([exported(spans.slice(0, 2)), exported(spans.slice(2))])],
    ['pretty-printed', JSON.stringify(exported(spans), null, 2)],
    ['as a list', JSON.stringify(spans, null, 2)],
  ])('%s are put in the order of their starts', async (_, content) => {
    expect(await count(content)).toMatchObject({
      requests: 2,
      input: 100,
      output: 16,
      span_s: 2.5,
    });
  });

  test('lose only the bad one of a line to skip-bad-rows', async () => {
    const content = lines([exported([span(5, { 'usage.input_tokens': 'many' }), ...spans])]);
    expect(await count(content, { skipBadRows: true })).toMatchObject({ requests: 2 });
  });
});

test.each([
  ['a trace that names models', 'Model,Request tokens,Response tokens\nChatGPT,30,9', 9],
  ['a prompt and a limit', lines([{ prompt: 'Hi', max_tokens: 9 }]), 9],
  ['a prompt and a model', 'prompt,model,topic\nHi,gpt-4,greeting', 256],
  ['an input and a model', lines([{ input: 'Hi', model: 'gpt-4' }]), 256],
  [
    'a dialogue',
    lines([{ model: 'm', messages: [user('Hi'), { role: 'assistant', content: 'Good day' }] }]),
    2,
  ],
  [
    'how a reply was written',
    lines([{ prompt: 'Hi', response: 'Good day', model: 'm', temperature: 1 }]),
    2,
  ],
  ['a system prompt', lines([{ system: 'Be brief', prompt: 'Hi', model: 'm', max_tokens: 9 }]), 9],
  ['a custom_id', lines([{ custom_id: 'a', prompt: 'Hi', response: 'Good day' }]), 2],
  ['a context and attributes', lines([{ question: 'Hi', context: 'Text', attributes: {} }]), 256],
  ['a startTime', lines([{ startTime: 1760000000, prompt_tokens: 30, output_tokens: 9 }]), 9],
  ['empty messages', lines([{ messages: [], prompt_tokens: 30, completion_tokens: 9 }]), 9],
  ['a count of images', 'input_length,output_length,images\n30,9,2', 9],
])('a dataset with %s is no log of requests', async (_, content, output) => {
  const { said, ...work } = await count(content);
  expect(work).toMatchObject({ requests: 1, output });
  expect(said).not.toMatch(/as logged|LiteLLM|batch|spans/);
});

test("a table's limit and stream are read as a spreadsheet writes them", async () => {
  const { output, said } = await count('Prompt,Max Tokens,Stream\nHi,"2,000",yes\nHo,5,0');
  expect(output).toBe(2005);
  expect(said).toContain('1 completions, 1 completions unstreamed');
  await expect(count('prompt,stream\nHi,perhaps')).rejects.toThrow(/stream is "perhaps"/);
});

test('sampling that is no number is refused, and so is a schema that is no schema', async () => {
  await expect(count('prompt,stream,temperature\nHi,true,n/a')).rejects.toThrow(
    /temperature is "n\/a"/,
  );
  const asked = (responseFormat) => count('Hi', { responseFormat });
  await expect(asked('{"type":"object",}')).rejects.toThrow(/it is not JSON/);
  await expect(asked('{"type":"Object"}')).rejects.toThrow(/is not a JSON schema/);
});

test('a call that only counts tokens, or that failed, is left out', async () => {
  const body = { model: 'm', messages: [user('Hi')] };
  const { said } = await count(
    lines([{ path: '/v1/messages/count_tokens', body }, { body, status: 'error' }, { body }]),
  );
  expect(said).toMatch(/1 row kept, and dropped: 1 were for another API.*1 had failed/);
});

describe('field', () => {
  const rows = [0, 1500].map((at) => ({
    meta: { at_ms: at, 'n.out': 7 },
    call: JSON.stringify({ llm: 'big', turns: [{ says: 'Hello there' }] }),
  }));
  const fields = {
    prompt: 'call.turns[0].says',
    time: 'meta.at_ms',
    'output-tokens': 'meta.n.out',
  };

  test('follows paths through lists, dotted keys and JSON in a string', async () => {
    const { said, ...work } = await count(lines(rows), {
      fields: { ...fields, model: 'call.llm' },
    });
    expect(work).toMatchObject({ requests: 2, output: 14, span_s: 1.5 });
    expect(said).toContain('2 chat; to "big"');
  });

  test('names a path that no row has', async () => {
    await expect(count(lines(rows), { fields: { ...fields, model: 'call.lm' } })).rejects.toThrow(
      /has anything at call\.lm/,
    );
  });
});

test.each([
  ['notes.txt', /notes\.txt: it is no PNG, JPEG, GIF or WebP/],
  ['gone.png', /cannot read .*gone\.png/],
  ['huge.png', /it is over 20 MiB/],
  [Array(65).fill('data:image/png;base64,AAAA'), /it has over 64 images/],
])('an image that cannot be sent is refused: %#', async (images, message) => {
  const folder = folderWith({
    'data.jsonl': [{ prompt: 'What is this?', images }],
    'notes.txt': 'Private notes',
    'huge.png': Buffer.alloc(images === 'huge.png' ? 20 * 2 ** 20 + 1 : 0),
  });
  await expect(count('', { dataset: join(folder, 'data.jsonl') })).rejects.toThrow(message);
});
