import { expect, test } from 'vitest';
import { chat } from '../apis/chat.ts';
import { reconcile } from '../apis/reconcile.ts';
import { StreamedReply } from './streamed-reply.ts';

/** Reads an event for each text, which is written as it is between the quotes, 10 ms apart. */
function read(texts: string[]): StreamedReply {
  const reply = new StreamedReply(chat, true);
  for (const [index, text] of texts.entries()) {
    const event = Buffer.from(`data: {"choices":[{"delta":{"content":"${text}"}}]}\n\n`);
    reply.feed(event, 0, event.length, 10 * index);
  }
  return reply;
}

test('escaped text is read and counted as what it stands for', () => {
  const reply = read(['a', '\\nb', '\\"', '\\\\', ' \\u00e9', 'c']);
  expect(reply.answer).toBe('a\nb"\\ éc');
  expect(reply.witnesses.text).toMatchObject({ events: 6, bytes: 9, words: 3 });
});

test('a tag is found although it is escaped', () => {
  expect(read(['a', 'b', '\\u003c/think\\u003e', 'c']).firstAnswerAt).toBe(30);
});

test.each(['\\x', '\\u12', 'b\\'])('the broken escape %s is malformed', (text) => {
  expect(read(['a', text]).failure?.cause).toBe('malformed');
});

test.each([
  [undefined, { limit: 20 }],
  [undefined, { limit: 20, tokenized: 20 }],
  ['below-text', { limit: 20, tokenized: 60 }],
  ['below-text', { limit: 60 }],
])('20 tokens in 20 events of three words have the conflict %s with %o', (conflict, more) => {
  const tokens = reconcile({
    ...read(Array(20).fill(' one of the')).witnesses,
    usages: [{ place: 0, input: 100, output: 20 }],
    plannedInput: 100,
    requestBytes: 600,
    gapsUs: Array(19).fill(10_000),
    e2eMs: 290,
    decodeMs: 190,
    ...more,
  });
  expect(tokens.conflict).toBe(conflict);
});
