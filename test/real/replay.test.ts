/** A log of mixed traffic is replayed at a server that records every body. */

import { omit, sumBy } from 'es-toolkit';
import { expect, test } from 'vitest';
import { pickRandom, seededRandom } from '../../src/core/base/random.ts';
import { replay, user } from '../support/logs.ts';
import { recordsOf, storedText } from '../support/product.ts';
import { simulate } from '../support/sims.ts';

const MODELS = ['sim', 'sql', 'legal'];
const SERVER = { adapters: MODELS.slice(1) };
const APIS = ['chat/completions', 'completions', 'responses', 'messages', 'embeddings', 'rerank'];
const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const SCHEMA = {
  type: 'object',
  properties: { quokkaVault: { type: 'string' } },
  required: ['quokkaVault'],
};
const WORDS = ['zanzibar', 'merger', 'closes', 'friday', 'quokka', 'ledger', 'payroll', 'dispute'];

function drawRow(index, random) {
  const one = (list) => pickRandom(list, random);
  const sometimes = (share, fields) => (random() < share ? fields : {});
  const text = () =>
    `Case${index}x ${Array.from({ length: 5 + 30 * random() }, () => one(WORDS)).join(' ')}`;
  const content = (type, image) => (random() < 0.2 ? [image, { type, text: text() }] : text());
  const url = `data:image/png;base64,${PIXEL}`;
  const tool = { name: 'lookup', description: text(), parameters: SCHEMA };
  const limit = 100 + Math.floor(900 * random());
  const sampling = () => ({
    ...one([{ stream: true }, { stream: true }, { stream: false }, {}]),
    ...sometimes(0.6, { temperature: one([0, 0.7, 1.2]) }),
    ...sometimes(0.3, { top_p: 0.9 }),
  });
  const bodies = {
    'chat/completions': () => ({
      messages: [
        { role: 'system', content: text() },
        {
          ...user(content('text', { type: 'image_url', image_url: { url } })),
          name: `Ann${index}x`,
        },
      ],
      [one(['max_tokens', 'max_completion_tokens'])]: limit,
      ...sampling(),
      ...sometimes(0.3, { stop: ['END'], seed: index, user: `customer${index}x` }),
      ...one([
        {},
        {},
        { tools: [{ type: 'function', function: tool }], tool_choice: one(['auto', 'required']) },
        { response_format: { type: 'json_schema', json_schema: { name: 'a', schema: SCHEMA } } },
      ]),
    }),
    completions: () => ({
      prompt: text(),
      ...sometimes(0.7, { max_tokens: limit }),
      ...sampling(),
      ...sometimes(0.3, { stop: '\n' }),
    }),
    responses: () => ({
      ...sometimes(0.5, { instructions: text(), max_output_tokens: limit }),
      input: one([text(), [user(content('input_text', { type: 'input_image', image_url: url }))]]),
      ...sampling(),
      ...one([
        {},
        {},
        { tools: [{ type: 'function', ...tool }] },
        { text: { format: { type: 'json_schema', name: 'a', schema: SCHEMA } } },
      ]),
    }),
    messages: () => ({
      ...sometimes(0.5, { system: text() }),
      messages: [
        user(
          content('text', {
            type: 'image',
            source: { type: 'base64', media_type: 'image/png', data: PIXEL },
          }),
        ),
      ],
      max_tokens: limit,
      ...sampling(),
      ...sometimes(0.3, { stop_sequences: ['END'] }),
      ...sometimes(0.3, {
        tools: [{ name: 'lookup', input_schema: SCHEMA }],
        tool_choice: { type: one(['auto', 'any']) },
      }),
    }),
    embeddings: () => ({
      input: one([text(), [text(), text(), text()]]),
      ...sometimes(0.5, { encoding_format: 'base64' }),
    }),
    rerank: () => ({ query: text(), documents: [text(), text()], ...sometimes(0.5, { top_n: 1 }) }),
  };
  const api = one([APIS[0], APIS[0], ...APIS]);
  return { url: `/v1/${api}`, body: { model: one(MODELS), ...bodies[api]() } };
}

const generates = ({ url }) => !/embeddings|rerank/.test(url);
const isConstrained = ({ body }) =>
  Boolean(body.response_format ?? body.text) ||
  ['required', 'any'].includes(body.tool_choice?.type ?? body.tool_choice);
const limitFieldOf = ({ url, body }) =>
  url === '/v1/responses'
    ? 'max_output_tokens'
    : 'max_completion_tokens' in body
      ? 'max_completion_tokens'
      : 'max_tokens';

/** The log's counts of input come from another server, which was sent each body as it is. */
async function drawLog(count) {
  const random = seededRandom('replay');
  const origin = await simulate(SERVER);
  const rows = [];
  for (let index = 0; index < count; index++) {
    const row = drawRow(index, random);
    const shortened = generates(row) && { stream: false, [limitFieldOf(row)]: 1 };
    const answer = await fetch(origin + row.url, {
      method: 'POST',
      body: JSON.stringify({ ...row.body, ...shortened }),
    });
    const { usage } = await answer.json();
    const input =
      usage.prompt_tokens ??
      (usage.input_tokens ?? usage.total_tokens) + (usage.cache_read_input_tokens ?? 0);
    const output = generates(row) ? 12 + Math.floor(30 * random()) : undefined;
    rows.push({ ...row, usage: { prompt_tokens: input, completion_tokens: output } });
  }
  return rows;
}

function announcedBody(row) {
  const { url, body, usage } = row;
  if (!generates(row)) return body;
  const length = usage.completion_tokens;
  const forcing = url === '/v1/messages' ? { min_tokens: length } : { ignore_eos: true };
  return {
    ...(isConstrained(row) ? body : { ...omit(body, ['stop', 'stop_sequences']), ...forcing }),
    [limitFieldOf(row)]: length,
    ...(body.stream &&
      url.endsWith('completions') && {
        stream_options: expect.objectContaining({ include_usage: true }),
      }),
  };
}

test('200 mixed rows are sent as logged, but for the changes that are announced', async () => {
  const rows = await drawLog(200);
  const { sent, said, cell, store, stdout } = await replay({ 'log.jsonl': rows }, [], SERVER);

  expect(sent).toEqual(rows.map((row) => ({ url: row.url, body: announcedBody(row) })));
  const forced = rows.filter((row) => !isConstrained(row));
  const countOf = (field) => forced.filter(({ body }) => field in body).length;
  expect(said).toContain(
    `in ${rows.filter(generates).length} rows the limit is the logged reply's length`,
  );
  expect(said).toContain(`in ${200 - forced.length} rows of those a format or a tool choice`);
  expect(said).toContain('streams ask for usage with stream_options');
  expect(said).toContain(
    `Dropped: stop in ${countOf('stop')} rows, stop_sequences in ${countOf('stop_sequences')} rows.`,
  );
  expect(new Set(rows.map(({ url, body }) => url + (body.stream === true))).size).toBe(10);

  expect(cell.requests).toMatchObject({ sent: 200, ok: 200 });
  expect(Object.keys(cell.models).sort()).toEqual(MODELS.toSorted());
  const records = recordsOf(store, JSON.parse(stdout), cell.trials[0]);
  const forcedRecords = records.filter((_, at) => !isConstrained(rows[at]));
  const totals = {
    input: [cell.tokens.input, sumBy(rows, ({ usage }) => usage.prompt_tokens)],
    output: [
      sumBy(forcedRecords, ({ tokens }) => tokens.output ?? 0),
      sumBy(forced, ({ usage }) => usage.completion_tokens ?? 0),
    ],
  };
  for (const [measured, logged] of Object.values(totals))
    expect(Math.abs(measured / logged - 1)).toBeLessThan(0.01);
  expect(storedText(store)).not.toMatch(/zanzibar|quokka|Case\d+x/i);
});

test('no text of a log is stored when the server quotes whole requests in its errors', async () => {
  const rows = await drawLog(60);
  const signed = 'http://127.0.0.1:1/scans/quokka-passport.png';
  const textless = { model: 'sim', user: 'customer77x' };
  rows.push(
    {
      body: { model: 'sim', messages: [user([{ type: 'image_url', image_url: { url: signed } }])] },
    },
    { body: textless, usage: { prompt_tokens: 30, completion_tokens: 2 } },
  );
  // Each error quotes another stretch, since only the start of a long message is kept.
  let count = 0;
  const refuses = (body) => {
    const json = JSON.stringify(body);
    // The check of lengths sends one prompt behind a tag, and refusing that would stop the run.
    if (/"\w \w+ \w+ Case/.test(json)) return false;
    const found = [...json.matchAll(/(Case|Ann|customer)\d+x|quokka(Vault|-passport)/g)];
    return found.length > 0 && `Invalid value ${json.slice(found[count++ % found.length].index)}`;
  };
  const { cell, store, said } = await replay({ 'log.jsonl': rows }, [], { ...SERVER, refuses });

  expect(cell.requests.failed).toBe(62);
  expect(storedText(store)).toContain('Invalid');
  expect(storedText(store) + said).not.toMatch(/zanzibar|quokka|(Case|Ann|customer)\d+x/i);
});
