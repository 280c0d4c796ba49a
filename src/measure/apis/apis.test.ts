import { describe, expect, test } from 'vitest';
import { API_DEFINITIONS } from './apis.ts';

describe.each(['chat', 'completions'])('%s', (name) => {
  const { decode } = API_DEFINITIONS[name];

  test.each([{ text: 'a' }, { delta: { content: 'a' } }])('reads the choice %j', (choice) => {
    const chunk = {
      choices: [{ ...choice, finish_reason: 'stop' }],
      usage: { completion_tokens: 2 },
    };
    expect(decode(chunk)).toMatchObject({ answer: 'a', finish: 'stop', usage: { output: 2 } });
  });

  test.each([[undefined], [[]], [[null]]])('reads usage where the choices are %j', (choices) => {
    const chunk = { choices, usage: { completion_tokens: 2 } };
    expect(decode(chunk)).toMatchObject({ answer: '', finish: undefined, usage: { output: 2 } });
  });
});

const base64Of = (...values) => Buffer.from(Float32Array.from(values).buffer).toString('base64');

test.each([
  [
    [
      [1, 2],
      [3, 4],
    ],
    undefined,
  ],
  [[base64Of(1, 2), base64Of(3, 4)], undefined],
  [[[1, 2]], 'the reply has 1 vector for 2 inputs'],
  [[[1, 2], []], 'vector 2 of 2 is empty'],
  [[[1, 2], [3]], 'vector 2 of 2 has 1 numbers, and the first has 2'],
  [
    [
      [0, 0],
      [3, 4],
    ],
    'vector 1 of 2 is all zeros',
  ],
  [
    [
      [1, null],
      [3, 4],
    ],
    'vector 1 of 2 holds a value that is not a finite number',
  ],
  [
    [base64Of(1, 2), base64Of(3, Infinity)],
    'vector 2 of 2 holds a value that is not a finite number',
  ],
])('the vectors %j have the flaw: %s', (vectors, flaw) => {
  const data = vectors.map((embedding, index) => ({ index, embedding }));
  expect(API_DEFINITIONS.embeddings.decodeWhole({ data }, 2).flaw).toBe(flaw);
});

test("Messages' input is the sum of its three counts", () => {
  const usage = {
    input_tokens: 3,
    cache_read_input_tokens: 20,
    cache_creation_input_tokens: 100,
    output_tokens: 2,
  };
  const reply = { content: [{ type: 'text', text: 'a' }], stop_reason: 'max_tokens', usage };
  expect(API_DEFINITIONS.messages.decodeWhole(reply)).toMatchObject({
    finish: 'length',
    usage: { input: 123, cached: 20, output: 2 },
  });
});
