// A server for suites to start. It imports nothing from src, and misbehaves as its variables say.
// It appends what happens to it to events.jsonl in the folder that it runs in.
import { spawn } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';

const {
  NAME,
  LISTEN,
  PORT,
  LOAD_MS = 0,
  EARLY_STATUS,
  TOKEN_MS = 0,
  DIE_AT,
  HANG_AT,
} = process.env;
const { PREFILL_MS_PER_WORD, IGNORE_TERM, GRANDCHILD, SAY_AT, QUOTES_PROMPTS } = process.env;
const tell = (event, more) =>
  appendFileSync(
    'events.jsonl',
    `${JSON.stringify({ event, name: NAME, pid: process.pid, ...more })}\n`,
  );

process.on('SIGTERM', () => {
  tell('term');
  if (!IGNORE_TERM) process.exit(0);
});
tell('start', { args: process.argv.slice(2), env: process.env });

if (GRANDCHILD) {
  // The shell exits at once, so this one has no parent among the server's processes.
  const script = `trap '' TERM; sleep 60 & echo '{"event":"grandchild","pid":'$!'}' >> events.jsonl`;
  const env = GRANDCHILD === 'bare' ? { PATH: process.env.PATH } : process.env;
  spawn('sh', ['-c', script], { detached: GRANDCHILD === 'detached', env, stdio: 'ignore' });
}

let isLoaded = false;
let requests = 0;
let prefills = Promise.resolve();
const server = createServer(async (request, response) => {
  if (request.url === '/v1/models') return response.end('{"data":[{"id":"fake"}]}');
  if (!isLoaded) return response.writeHead(Number(EARLY_STATUS ?? 503)).end('loading');
  if (request.method === 'GET') return response.end('ok');

  const body = await json(request);
  const prompt = body.prompt ?? body.messages[0].content;
  const input = prompt.split(' ').length;
  const isWarmUp = 'x-tokendyno-warm-up' in request.headers;
  if (isWarmUp && process.env.TELLS_WARM_UP) tell('warm-up');
  if (body.max_tokens > 1 && !isWarmUp) {
    tell('request', { input, output: body.max_tokens });
    if (++requests === Number(SAY_AT)) console.log('falling back to the CPU');
    if (QUOTES_PROMPTS) console.log(`request: ${JSON.stringify(prompt)}`);
    if (QUOTES_PROMPTS && requests === 2)
      return response.writeHead(400).end(JSON.stringify({ error: `cannot parse ${prompt}` }));
    if (requests >= Number(HANG_AT)) return;
    if (requests === Number(DIE_AT)) {
      console.error('CUDA error: out of memory');
      process.exit(7);
    }
  }

  // Probes and the warm-up stay quick. Prefills take turns, and go on after their client has left.
  if (PREFILL_MS_PER_WORD) {
    const ms = body.max_tokens > 1 && !isWarmUp ? input * Number(PREFILL_MS_PER_WORD) : 0;
    prefills = prefills.then(() => setTimeout(ms));
    await prefills;
  }

  const send = (data) => response.write(`data: ${JSON.stringify(data)}\n\n`);
  for (let token = 0; token < body.max_tokens; token++) {
    if (TOKEN_MS) await setTimeout(Number(TOKEN_MS));
    send({ choices: [{ index: 0, text: ' w' }] });
  }
  const extra = body.max_tokens > 1 ? Number(process.env.EXTRA_INPUT ?? 0) : 0;
  const usage = { prompt_tokens: input + extra, completion_tokens: body.max_tokens };
  send({ choices: [{ index: 0, text: '', finish_reason: 'length' }], usage });
  response.end('data: [DONE]\n\n');
});

server.listen(Number(LISTEN ?? PORT), '127.0.0.1');
await setTimeout(Number(LOAD_MS));
isLoaded = true;
tell('loaded');
console.log('model loaded');
