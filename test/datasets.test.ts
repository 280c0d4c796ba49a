import { parquetWriteBuffer } from 'hyparquet-writer';
import { describe, expect, test } from 'vitest';
import { fileWith, lines, sent } from './support/datasets.ts';
import { findingOf, measure } from './support/product.ts';

describe('a dataset of prompts', () => {
  const prompts = ['Why, though?', 'He said "no"'];

  test.each([
    ['text', `${prompts.join('\r\n\r\n')}\n`],
    ['a JSON list', JSON.stringify(prompts, null, 2)],
    [
      'a wrapped JSON list',
      JSON.stringify({ data: prompts.map((prompt) => ({ prompt })) }, null, 2),
    ],
    ["vLLM's lines, under a title", `My prompts\n${lines(prompts.map((prompt) => ({ prompt })))}`],
    ["AIPerf's lines", lines([{ text: prompts[0] }, { texts: [prompts[1]] }])],
    [
      "OpenAI's batch lines",
      lines(prompts.map((content) => ({ body: { messages: [{ role: 'user', content }] } }))),
    ],
    ['lists of messages', lines(prompts.map((content) => [{ role: 'user', content }]))],
    [
      'ShareGPT',
      JSON.stringify(
        prompts.map((value) => ({
          conversations: [
            { from: 'gpt', value: 'Hi' },
            { from: 'human', value },
          ],
        })),
      ),
    ],
    ['CSV', 'id,Prompt\n1,"Why, though?"\n2,"He said ""no"""'],
    [
      'Parquet',
      Buffer.from(
        parquetWriteBuffer({ columnData: [{ name: 'prompt', type: 'STRING', data: prompts }] }),
      ),
    ],
  ])('as %s is sent as it was written', async (_, content) => {
    const calls = await sent(content, { outputTokens: 2, stream: true });
    expect(calls.map(({ body }) => body.messages)).toEqual(
      prompts.map((text) => [{ role: 'user', content: text }]),
    );
  });

  test('that is reused says so, and starts differently each time round', async () => {
    const options = {
      scenario: undefined,
      dataset: fileWith('one\ntwo'),
      requests: 6,
      outputTokens: 2,
    };
    const { cell, server } = await measure(undefined, options);
    expect(new Set(server.calls.map(({ prompt }) => prompt)).size).toBe(6);
    expect(findingOf(cell, 'reused-rows').message).toMatch(/holds 2 requests and 6 were sent/);
    expect(
      new Set((await sent('one\ntwo', { ...options, verbatim: true })).map(({ prompt }) => prompt))
        .size,
    ).toBe(2);
  });

  test("with conversations has the server's replies in place of its own", async () => {
    const said = [
      ['system', 'Be brief'],
      ['human', 'one'],
      ['gpt', 'twelve chars'],
      ['human', 'two'],
      ['gpt', 'a reply'],
    ];
    const calls = await sent(
      JSON.stringify([{ conversations: said.map(([from, value]) => ({ from, value })) }]),
    );
    expect(calls.map(({ maxTokens }) => maxTokens)).toEqual([3, 2]);
    expect(calls[1].body.messages.map(({ content }) => content)).toEqual([
      'Be brief',
      'one',
      ' w w w',
      'two',
    ]);
  });

  test("in AIPerf's sessions waits for each turn's delay", async () => {
    const [first, second] = await sent(
      lines([{ session_id: 1, turns: [{ text: 'one' }, { text: 'two', delay: 150 }] }]),
      { outputTokens: 2 },
    );
    expect(second.arrivedAt - first.arrivedAt).toBeGreaterThan(150);
  });
});

test.each([
  ['Instruction,Input,Output\nSum up,A tale,Done', [['Sum up\n\nA tale']]],
  [
    '{"System":"Be brief","prompt":"Sum up","context":"A tale"}',
    [['Be brief', 'Sum up\n\nA tale']],
  ],
  ['One\nQuestion\nThree', [['One'], ['Question'], ['Three']]],
  ['Mend my code, input, and output\nTwo', [['Mend my code, input, and output'], ['Two']]],
])('all the text of %j is sent', async (content, messages) => {
  const calls = await sent(content, { outputTokens: 2 });
  expect(calls.map(({ body }) => body.messages.map((message) => message.content))).toEqual(
    messages,
  );
});

test('rows of a trace with one session share its header', async () => {
  const calls = await sent('timestamp_ms,session_id,isl\n0,a,20\n50,b,20\n100,a,20', {
    sessionHeader: 'X-Session',
  });
  const ids = calls.map(({ headers }) => headers['X-Session']);
  expect(ids.map((id) => ids.indexOf(id))).toEqual([0, 1, 0]);
});

test('shuffled rows are all sent, in an order that the seed decides', async () => {
  const rows = [...'abcdefgh'];
  const order = async (seed) =>
    (await sent(rows.join('\n'), { shuffle: true, seed })).map(({ prompt }) => prompt);
  const first = await order(1);
  expect([first.toSorted(), await order(1)]).toEqual([rows, first]);
  expect(await order(2)).not.toEqual(first);
});
