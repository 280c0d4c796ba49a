import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parityRecord } from '../../src/index.ts';
import { runCommand } from '../support/command.ts';
import { alarmsOf, BUSY_MACHINE, benchAt, scratch, storedText } from '../support/product.ts';
import { proxy, simulate } from '../support/sims.ts';
import { project } from '../support/suites.ts';

const audit = {
  ...BUSY_MACHINE,
  'buffered-stream': '100%',
  'silent-tail': '100%',
};
const LOAD = { scenario: 'D(64,12)', concurrency: 16, requests: 160, verify: true, audit };

async function verify(url, options = {}) {
  const measured = await benchAt(url, { ...LOAD, ...options });
  return { ...measured, found: measured.cell.trials[0].verification, code: measured.run.exit_code };
}

const faulty = (fault) => simulate({ fault, decode: '2ms' });

test.each(['chat', 'completions'])(
  'a sound server passes in the %s API, and its figures leave the sentinels out',
  async (api) => {
    const { code, cell, found, records } = await verify(await faulty(), {
      api,
      verifyShare: '20%',
    });
    expect([code, alarmsOf(cell), records.length]).toEqual([0, [], 160]);
    expect(cell).toMatchObject({
      tokens: { input: 160 * 64, output: 160 * 12 },
      metrics: { server_cache_hit_percent: 0 },
    });
    expect(found).toMatchObject({
      outcome: 'passed',
      judged_by: 'logprobs',
      replies: { read: 160 },
    });
    expect((1 - found.catches) ** found.sentinels.judged).toBeCloseTo(0.05, 2);
  },
);

test.each([
  ['wrong-under-load=100%', 'sentinel', /a tie is at most/],
  ['crossed-replies', 'leak', /the marker that only (conversation|a canary)/],
  ['collapse', 'collapse', /repeats one token/],
  ['stale-cache', 'sentinel', /a tie is at most/],
])('%s fails the run, and shows both answers and the load', async (fault, kind, reason) => {
  const { code, cell, found } = await verify(await faulty(fault), {
    verifyShare: kind === 'sentinel' ? '20%' : '0.1%',
  });
  const wrong = found.wrong_answers.find((one) => one.kind === kind);
  expect([code, cell.verdict, wrong.reason]).toEqual([1, 'invalid', expect.stringMatching(reason)]);
  expect(wrong.in_flight).toBeGreaterThan(1);
  expect(wrong.answer).not.toBe(wrong.expected);
});

test('a fault that needs a large batch spares a small one, and fails a search that reaches it', async () => {
  const url = await faulty('wrong-under-load=100%');
  expect((await verify(url, { concurrency: 2, requests: 20 })).code).toBe(0);
  const search = {
    search: 'concurrency',
    concurrency: [2, 16],
    slo: { ttft: '60s' },
    requests: '2x',
  };
  expect(await verify(url, { ...search, verifyShare: '50%' })).toMatchObject({
    code: 1,
    found: { outcome: 'failed' },
  });
});

test('a model that repeats itself when idle too is not blamed', async () => {
  const repeat = (reply) => reply.replace(/"content":"[^"]+"/g, '"content":" la"');
  const url = await proxy(await faulty(), {
    reply: ({ logprobs }) => (logprobs ? undefined : repeat),
  });
  expect(await verify(url, { requests: 32 })).toMatchObject({
    code: 0,
    found: { replies: { collapsed: 32 } },
  });
});

test("of a dataset's row, only its place and its marker are stored", async () => {
  const dataset = join(scratch(), 'rows.txt');
  writeFileSync(
    dataset,
    Array.from({ length: 80 }, (_, at) => `Patient ${at} has a rare illness, zygomycosis`).join(
      '\n',
    ),
  );
  const options = { scenario: undefined, dataset, outputTokens: 24, requests: 80 };
  const { code, found, out } = await verify(await faulty('crossed-replies=50%'), options);
  const leak = found.wrong_answers.find(({ marker }) => marker);
  expect([code, leak.request]).toEqual([1, expect.stringMatching(/rows\.txt:\d+/)]);
  expect(storedText(out)).not.toContain('zygomycosis');
});

test('without logprobs a sound server passes with a caveat, and a faulty one does not pass', async () => {
  const sound = await verify(await faulty('no-logprobs'));
  expect([sound.code, sound.found.message]).toEqual([
    0,
    expect.stringContaining('gives no logprobs'),
  ]);
  const { code } = await verify(await faulty('no-logprobs,wrong-under-load=100%'), {
    verifyShare: '20%',
  });
  expect([1, 3]).toContain(code);

  const spoilEnd = (reply) => reply.replace(/(.*"content":" )\w+/s, '$1garbage');
  const late = await proxy(await faulty('no-logprobs'), {
    reply: ({ logprobs }, inFlight) => (logprobs && inFlight > 1 ? spoilEnd : undefined),
  });
  expect((await verify(late, { verifyShare: '20%' })).found.outcome).toBe('inconclusive');
});

test("a reference judges a server that is wrong when idle too, and changes the cell's fingerprint", async () => {
  const reference = join(scratch(), 'reference.json');
  const url = await faulty();
  await parityRecord({ url, reference, maxTokens: 4 });
  const [own, given] = [
    await verify(url, { requests: 32 }),
    await verify(url, { requests: 32, verifyReference: reference }),
  ];
  expect([own.code, given.code, own.cell.fingerprint === given.cell.fingerprint]).toEqual([
    0,
    0,
    false,
  ]);
  expect(
    (await verify(await simulate({ weights: 7, decode: '2ms' }), { verifyReference: reference }))
      .code,
  ).toBe(1);
});

test('a server that never answers alike, or refuses sentinels under load, exits 3', async () => {
  const upstream = await faulty();
  const sampling = await proxy(upstream, {
    request: (body) => ({ ...body, messages: [{ role: 'user', content: String(Math.random()) }] }),
  });
  const unsteady = await verify(sampling, { requests: 16 });
  expect([unsteady.code, unsteady.found.message]).toEqual([
    3,
    expect.stringContaining('same answer twice'),
  ]);

  let isLoaded = false;
  const refusing = await proxy(upstream, {
    request(body) {
      isLoaded ||= body.max_tokens === 12;
      return isLoaded && body.logprobs ? { ...body, model: 'gone' } : body;
    },
    reply: ({ logprobs }) => (logprobs && isLoaded ? () => '' : undefined),
  });
  const { code, found } = await verify(refusing, { verifyShare: '20%' });
  expect([code, found.message]).toEqual([3, expect.stringMatching(/could be judged.*404/)]);
});

test('a sentinel that breaks off under load is no pass', async () => {
  const breaking = ({ logprobs }, inFlight) => logprobs && inFlight > 8 && ++seen % 4 === 0;
  let seen = 0;
  const reply = (...request) => (breaking(...request) ? (whole) => whole.slice(0, 100) : undefined);
  const { run, found } = await verify(await proxy(await faulty(), { reply }), {
    verifyShare: '20%',
  });
  expect(found.message).toContain('no overload explains');
  expect(run.exit_code).toBe(3);
});

test('the command that a failure shows fails again, and holds no header', async () => {
  const url = await faulty('wrong-under-load=100%');
  const flags = [
    '--url',
    url,
    '--scenario',
    'D(32,8)',
    '--requests',
    96,
    '--verify',
    '--verify-share',
    '20%',
  ];
  const first = await runCommand([
    'bench',
    ...flags,
    '--concurrency',
    '1,16',
    '--header',
    'x-team: blue',
  ]);
  const [, command] = /tokendyno (bench .*)/.exec(first.stdout);
  expect([first.code, command]).toEqual([
    1,
    expect.stringMatching(/'x-team: …' --concurrency 16$/),
  ]);
  const words = command
    .replace(/--header '.*' /, '')
    .replaceAll("'", '')
    .split(' ');
  expect((await runCommand(words)).code).toBe(1);
});

test('a suite verifies the servers that it names, and refuses what cannot be verified', async () => {
  const servers = { sound: { url: await faulty() }, wrong: { url: await faulty('collapse=100%') } };
  const load = { concurrency: 16, requests: 48 };
  const { run, rewrite } = project({
    servers,
    load,
    audit,
    workloads: { chat: 'D(20,12)' },
    verify: true,
  });
  const { code, json } = await run();
  expect([code, json.gates.map(({ outcome }) => outcome)]).toEqual([1, ['passed', 'failed']]);
  expect(json.cells[1].trials[0].verification.command).toMatch(
    /^tokendyno run suite.yaml --server wrong .*concurrency=16/,
  );

  rewrite({ servers: { far: { url: servers.sound.url, 'client-nodes': [0, 1] } }, verify: true });
  expect(await run()).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('does not go with client-nodes'),
  });
  rewrite({ servers, 'verify-share': '10%' });
  expect(await run()).toMatchObject({ code: 2, stderr: expect.stringContaining('go with verify') });
});
