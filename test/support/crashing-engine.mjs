// A server that crashes as vLLM does, and has a worker as SGLang does. It imports nothing from src.
import { spawn } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const { PORT, OWNER, EXIT_MS = 0, KEEPS_PORT } = process.env;
const tell = (event, pid = process.pid) =>
  appendFileSync('events.jsonl', `${JSON.stringify({ event, pid })}\n`);
const raise = (error) =>
  console.error(`Traceback (most recent call last):\n  File "a.py", line 1\n    f()\n${error}`);

tell('start');
raise('OSError: harmless');
if (OWNER) {
  const worker = spawn('sleep', ['60']).on('exit', () => tell('worker-lost'));
  tell('worker', worker.pid);
  process.on('SIGTERM', () => {
    tell('term');
    setTimeout(() => process.exit(0), 150);
  });
}

const server = createServer(async (request, response) => {
  if (request.method === 'GET')
    return response.end(JSON.stringify({ data: [{ id: 'fake', owned_by: OWNER }] }));
  const body = await json(request);
  if (body.top_p) {
    raise(`AttributeError: no top_p${'\nINFO: shutting down'.repeat(25)}`);
    response.writeHead(500, { connection: 'close' }).end('EngineCore encountered an issue.');
    if (!KEEPS_PORT) server.close();
    return setTimeout(() => process.exit(0), Number(EXIT_MS));
  }

  const send = (data) => response.write(`data: ${JSON.stringify(data)}\n\n`);
  for (let token = 0; token < body.max_tokens; token++)
    send({ choices: [{ index: 0, text: ' w' }] });
  const input = body.messages[0].content.split(' ').length;
  const usage = { prompt_tokens: input, completion_tokens: body.max_tokens };
  send({ choices: [{ index: 0, text: '', finish_reason: 'length' }], usage });
  response.end('data: [DONE]\n\n');
}).listen(Number(PORT), '127.0.0.1');
