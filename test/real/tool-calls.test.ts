import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parityCheck, parityRecord } from '../../src/index.ts';
import { scratch, storedText, tokendyno } from '../support/product.ts';
import { proxy, simulate } from '../support/sims.ts';
import { project } from '../support/suites.ts';

const check = (url, more) =>
  parityCheck({ url, toolCalls: true, replyTokens: 8, out: scratch(), ...more });
const failedOf = ({ tool_calls }) =>
  tool_calls.rates.filter(({ outcome }) => outcome === 'failed').map(({ name }) => name);
const rateOf = ({ tool_calls }, wanted) => tool_calls.rates.find(({ name }) => name === wanted);

const behind = async (meddling) => proxy(await simulate(), meddling);

function fileOf(...rows) {
  const file = join(scratch(), 'cases.jsonl');
  writeFileSync(file, rows.map((row) => JSON.stringify(row)).join('\n'));
  return file;
}

const caseWith = (parameters, content = 'Look up zygomycosis') => ({
  messages: [{ role: 'user', content }],
  tools: [{ type: 'function', function: { name: 'look_up', parameters } }],
});

test('a sound server meets every limit', async () => {
  // The schema library is loaded in another way in the bundle, so this runs the command itself.
  const flags = ['--url', await simulate(), '--tool-calls', '--reply-tokens', 8, '--json'];
  const { passed, tool_calls } = (await tokendyno(['parity', 'check', ...flags])).json;
  expect([passed, tool_calls.cases]).toEqual([true, 24]);
  expect(tool_calls.rates.map(({ name, value, samples }) => [name, value, samples])).toEqual([
    ['called', 1, 16],
    ['refrained', 1, 4],
    ['parsed', 1, 20],
    ['fitted', 1, 20],
    ['streamed', 1, 20],
    ['leaked', 0, 24],
  ]);
});

test.each([
  ['missed-calls', 'called'],
  ['broken-arguments', 'parsed'],
  ['wrong-arguments', 'fitted'],
  ['streamed-calls', 'streamed'],
  ['leaked-markup', 'leaked'],
])('%s fails the rate %s', async (fault, rate) => {
  const result = await check(await simulate({ fault }));
  expect([result.outcome, failedOf(result)]).toEqual(['failed', expect.arrayContaining([rate])]);
  expect(result.tool_calls.examples[0].text).toMatch(/^prompt /);
});

test('one case that differs whenever it is streamed fails, unless a limit allows it', async () => {
  const isChosen = ({ stream, messages }) => stream && messages[0].content.includes('Nairobi');
  const url = await behind({
    reply: (body) => (isChosen(body) ? (reply) => reply.replace('true', 'false') : undefined),
  });
  const result = await check(url);
  expect([failedOf(result), rateOf(result, 'streamed').missed]).toEqual([['streamed'], [4]]);
  expect((await check(url, { toolLimits: { streamed: '90%' } })).passed).toBe(true);
});

test('a reference that disagrees with itself lowers the floor by as much', async () => {
  // Every fourth request of a case gets no tools, so a call is repeated by two of the three other replies.
  const seen = new Map();
  const wavering = await behind({
    request(body) {
      const key = JSON.stringify(body.messages);
      seen.set(key, (seen.get(key) ?? 0) + 1);
      return seen.get(key) % 4 === 1 ? { ...body, tools: undefined } : body;
    },
  });
  const reference = join(scratch(), 'reference.json');
  await parityRecord({ url: wavering, reference, toolCalls: true, replyTokens: 8 });
  const same = await check(wavering, { reference });
  expect([same.passed, rateOf(same, 'called')]).toMatchObject([
    true,
    { value: 0.75, reference: expect.closeTo(2 / 3) },
  ]);
  expect((await check(await simulate({ fault: 'missed-calls=80%' }), { reference })).outcome).toBe(
    'failed',
  );
});

test('a server that never calls, or refuses tools, does not pass', async () => {
  const cases = fileOf(caseWith({ type: 'object' }));
  const silent = await check(await simulate({ fault: 'missed-calls=100%' }), { cases });
  expect(silent).toMatchObject({
    outcome: 'error',
    message: expect.stringContaining('No reply made a tool call'),
  });
  const refusing = await behind({ request: (body) => (body.tools ? { ...body, tools: 1 } : body) });
  expect(await check(refusing)).toMatchObject({
    outcome: 'error',
    message: expect.stringContaining('HTTP 400'),
  });
});

test("the user's own schemas decide what fits, and their cases stay out of the stored run", async () => {
  const schema = (minimum) => ({ type: 'object', properties: { n: { type: 'integer', minimum } } });
  const cases = fileOf(...[2, 3, 4, 5, 6].map((minimum) => caseWith(schema(minimum))), {
    body: caseWith(schema(1)),
  });
  const out = scratch();
  const result = await check(await simulate(), { cases, out });
  expect([failedOf(result), rateOf(result, 'fitted').missed]).toEqual([
    ['fitted'],
    [0, 1, 2, 3, 4],
  ]);
  expect(result.tool_calls.examples[0].text).toContain('zygomycosis');
  expect(storedText(out)).not.toContain('zygomycosis');
});

test.each([
  [caseWith({ type: 'objekt' }), /cases.jsonl:2: a schema is not valid/],
  [{ messages: [{ role: 'user', content: 'Hi' }] }, /cases.jsonl:2: it has neither tools/],
  [{ tools: [] }, /cases.jsonl:2: messages/],
])('a bad case is named before anything is sent', async (row, message) => {
  await expect(check(await simulate(), { cases: fileOf(caseWith({}), row) })).rejects.toThrow(
    message,
  );
});

test('a suite checks tool calls alone, or against one of its servers', async () => {
  const servers = {
    good: { url: await simulate() },
    bad: { url: await simulate({ fault: 'streamed-calls' }) },
  };
  const own = { 'tool-calls': true, 'reply-tokens': 8 };
  const { code, json } = await project({
    servers,
    workloads: undefined,
    parity: [own, { ...own, record: { server: 'good' } }],
  }).run();
  expect([
    code,
    json.checks.map(({ server, name, outcome }) => `${server} ${name} ${outcome}`),
  ]).toEqual([1, ['good tool calls passed', 'bad tool calls failed', 'bad good failed']]);
});
