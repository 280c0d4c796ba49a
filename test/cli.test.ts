import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runCommand } from './support/command.ts';
import { benchAt, findingOf, scratch, start, storedText, tokendyno } from './support/product.ts';
import { event, freePort, serve, text } from './support/scripted.ts';

const benchArgs = (server, ...more) => [
  'bench',
  '--url',
  server.url,
  '--scenario',
  'D(20,4)',
  ...more,
];

async function refusal(args, options) {
  const { code, stdout, stderr, store } = await runCommand(args, options);
  expect([code, stdout, existsSync(store)]).toEqual([2, '', false]);
  expect(stderr).not.toMatch(/^\s+at /m);
  return stderr;
}

describe('output', () => {
  test('--json prints one document, which is what the store holds', async () => {
    const server = await serve(undefined);
    const { code, json, store } = await tokendyno(
      benchArgs(server, '--concurrency', '1..4', '--json'),
    );
    expect([code, json.format, json.status]).toEqual([0, 1, 'complete']);
    expect(json.cells.map((cell) => cell.load.concurrency)).toEqual([1, 2, 4]);
    expect(JSON.parse(readFileSync(join(store, json.id, 'run.json'), 'utf8'))).toEqual(json);
  });

  test("off a terminal it is plain lines, and a server's text cannot change that", async () => {
    const models = [{ id: 'evil\u001b[2Jmodel' }];
    const script = (call) =>
      call.nth > 1 ? call.stream() : call.json(500, 'no\u001b]0;x\u0007pe\r');
    const { stdout, stderr } = await runCommand(benchArgs(await serve(script, { models })));
    expect(stdout).toMatch(/evilmodel.*TTFT.*1 user +19\/20.*HTTP 500 nope/s);
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]/u);
  });

  test.each(['', '/', '/v1', '/v1/', '/v1/chat/completions'])(
    'the URL may end in "%s"',
    async (end) => {
      const server = await serve(undefined);
      await benchAt(server.url + end);
      expect(server.calls.map((call) => call.target)).toEqual(['/v1/chat/completions']);
    },
  );

  test('a dry run needs no server, and counts what a real one sends', async () => {
    const work = ['--scenario', 'U(10,90)/(2,9)', '--requests', 30, '--seed', 7, '--json'];
    const dry = await runCommand(['bench', '--dry-run', ...work]);
    const server = await serve(undefined);
    await runCommand(['bench', '--url', server.url, ...work]);

    const total = (field) => server.calls.reduce((sum, call) => sum + call[field], 0);
    expect(dry.json).toMatchObject({
      requests: 30,
      tokens: { input: total('inputTokens'), output: total('maxTokens') },
    });
    expect(existsSync(dry.store)).toBe(false);
  });
});

describe('exit codes', () => {
  test('failed requests are stored, and then fail the job', async () => {
    const server = await serve((call) => (call.nth % 2 ? call.stream() : call.json(500, 'x')));
    const { code, store } = await runCommand(benchArgs(server));
    expect(code).toBe(3);
    expect(storedText(store)).toMatch(/10 of 20 requests failed/);
  });

  test('when every request fails there are no numbers, only the status and the body', async () => {
    const server = await serve((call) => call.json(404, { detail: 'Gone fishing' }));
    const { code, stdout } = await runCommand(benchArgs(server));
    expect(code).toBe(3);
    expect(stdout).toMatch(/HTTP 404 Gone\s+fishing/);
    expect(stdout).not.toMatch(/TTFT|NaN/);
  });

  test('a suspect cell fails only under --strict', async () => {
    const server = await serve((call) => call.stream({ input: 40 }));
    expect((await runCommand(benchArgs(server))).code).toBe(0);
    expect((await runCommand(benchArgs(server, '--strict'))).code).toBe(3);
    expect(
      (
        await runCommand(
          benchArgs(server, '--strict', '--audit', 'input-drift=150%,client-bound-delay=1m'),
        )
      ).code,
    ).toBe(0);
  });
});

describe('bad input ends with its cause and what to try', () => {
  test.each([
    [['--concurency', 4], /Did you mean --concurrency/],
    [['--duration', 10], /--duration: duration "10" has no unit\. Write 10s or 10m/],
    [['--scenario', 'D(1,2,3)', '--rate', 'fast'], /--scenario: "D\(1,2,3\)".*--rate: "fast"/s],
    [['--body', '{"stream":false}'], /sets "stream" itself/],
    [['--slo', 'tfft=1s'], /Did you mean "ttft"/],
    [[], /--url http/],
    [['--url', 'ftp://127.0.0.1'], /not an HTTP address/],
  ])('%j', async (flags, message) => {
    expect(await refusal(['bench', ...flags])).toMatch(message);
  });

  test('nothing at the URL', async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    expect(await refusal(benchArgs({ url }))).toMatch(/ECONNREFUSED.*the server is up/);
  });

  const refusing = (status, message) => ({
    probe: (call) => call.json(status, { error: { message } }),
  });
  test.each([
    ['model', refusing(404, 'No such model'), ['--model', 'x'], /No such model.*lists "scripted"/],
    ['key', refusing(401, 'Unauthorized'), [], /401.*OPENAI_API_KEY/],
    [
      'field',
      refusing(400, 'ignore_eos is not permitted'),
      ['--ignore-eos'],
      /not permitted.*--no-ignore-eos/,
    ],
    ['path', refusing(404, 'Not Found'), [], /Check the path/],
    ['kind of service', { probe: (call) => call.json(200, '<html>') }, [], /not an event stream/],
    ['length', { models: [{ id: 'm', max_model_len: 16 }] }, [], /needs up to 24 .* holds 16/],
    ['tokenizer', {}, ['--tokenizer', '.'], /has no tokenizer\.json/],
    [
      'model, where any name gets an answer',
      { models: [{ id: 'a.gguf', owned_by: 'llamacpp' }] },
      ['--model', 'qwen'],
      /"a\.gguf" loaded/,
    ],
  ])('a wrong %s', async (_, behaviour, flags, message) => {
    const server = await serve(undefined, behaviour);
    expect(await refusal(benchArgs(server, ...flags))).toMatch(message);
    expect(server.calls).toEqual([]);
  });

  test('the first probe has the body of the run', async () => {
    const probe = (call) =>
      call.body.return_token_ids ? call.json(400, 'not with stream') : call.stream();
    const args = benchArgs(
      await serve(undefined, { probe }),
      '--body',
      '{"return_token_ids":true}',
    );
    expect(await refusal(args)).toMatch(/HTTP 400 not with stream/);
  });

  test('a context that the server does not state is tried with the longest prompt', async () => {
    const probe = (call) => (call.inputTokens > 512 ? call.json(400, 'too long') : call.stream());
    const args = benchArgs(await serve(undefined, { probe }), '--scenario', 'D(600,4)');
    expect(await refusal(args)).toMatch(/refused a prompt of 600 tokens.*longer context/);
  });

  test('a store that cannot be written', async () => {
    const file = join(scratch(), 'file');
    writeFileSync(file, '');
    expect(await refusal(benchArgs(await serve(undefined), '--out', file))).toMatch(
      /another --out/,
    );
  });
});

describe('secrets', () => {
  const env = { MY_KEY: 'sk-hush-1' };
  const flags = [
    '--api-key-env',
    'MY_KEY',
    '--header',
    'X-Api-Key: hush-2',
    '--body',
    '{"user_token":"hush-3"}',
  ];
  const echo = (call) =>
    JSON.stringify([call.target, call.headers, call.body.user_token]).slice(0, 9999);

  test('reach the server, but not the store or the output, even when it echoes them', async () => {
    const server = await serve((call) =>
      call.nth === 1
        ? call.json(500, echo(call))
        : call.end(text('a'), event({ error: echo(call) })),
    );
    const args = benchArgs({ url: `${server.url}/v1?key=hush-4` }, ...flags, '--requests', 2);
    const { stdout, stderr, store } = await runCommand(args, { env });

    expect(echo(server.calls[0])).toMatch(/hush-4.*Bearer sk-hush-1.*hush-2.*hush-3/);
    expect(storedText(store)).toContain('[redacted]');
    expect(stdout + stderr + storedText(store)).not.toContain('hush');
  });

  test('are not printed in an error', async () => {
    const server = await serve(undefined, { probe: (call) => call.json(401, echo(call)) });
    const printed = [
      await refusal(benchArgs(server, ...flags), { env }),
      await refusal(benchArgs(server, '--api-key=sk-hush')),
      await refusal(benchArgs(server, '--api-key-env', 'sk-hush')),
      await refusal(benchArgs({ url: server.url.replace('//', '//me:hush-5@') })),
    ];
    expect(printed.join()).not.toContain('hush');
  });
});

test("on the process's clock, a client that is stopped in mid-stream is client-bound, and does not blame the server", async () => {
  const server = await serve(async (call) => {
    if (call.nth !== 2) return call.stream();
    call.send(text(' w'));
    await call.at(50);
    running.child.kill('SIGSTOP');
    call.maxTokens--;
    await call.stream();
    await call.at(1000);
    running.child.kill('SIGCONT');
  });
  const running = start(benchArgs(server, '--json'), { env: { TOKENDYNO_CLOCK: 'process' } });
  const [cell] = (await running.ended).json.cells;
  expect([cell.verdict, findingOf(cell, 'client-bound').message]).toEqual([
    'suspect',
    expect.stringMatching(/^The client (itself stood still|read responses|came too late)/),
  ]);
});
