/** A chat server that keeps what it was sent, and counts as a server with an unlimited prefix cache would. */

import { hash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';

export interface Recorded {
  arrivedMs: number;
  endedMs: number;
  maxTokens: number;
  inputTokens: number;
  cachedTokens: number;
  roles: string[];
  /** These are the first characters of each message. */
  openings: string[];
  isProbe: boolean;
}

interface Recording {
  /** Splits a message's text into its tokens. By default a word is a token. */
  tokensOf?(content: string): (string | number)[];
  replyMs?: number;
}

const BLOCK_TOKENS = 16;
const LONGEST_PROBE = 300;

export async function startRecorder({
  tokensOf = (content) => content.split(/\s+/).filter(Boolean),
  replyMs = 0,
}: Recording = {}): Promise<{ url: string; recorded: Recorded[]; close(): void }> {
  const recorded: Recorded[] = [];
  const cache = new Set<string>();
  const server = createServer(async (request, response) => {
    const sent = await text(request);
    const arrivedMs = performance.now();
    if (!request.url?.endsWith('/chat/completions')) {
      const isList = request.url?.endsWith('/models');
      response
        .writeHead(isList ? 200 : 404)
        .end('{"data":[{"id":"recorder","max_model_len":1000000}]}');
      return;
    }
    const body = JSON.parse(sent);
    const messages: { role: string; content: string | { text: string }[] }[] = body.messages;
    const texts = messages.map(({ content }) =>
      Array.isArray(content) ? content.map((part) => part.text).join('') : content,
    );
    const tokens = texts.flatMap(tokensOf);
    let [chain, cachedTokens] = ['', 0];
    for (let end = BLOCK_TOKENS; end <= tokens.length; end += BLOCK_TOKENS) {
      chain = hash('md5', chain + tokens.slice(end - BLOCK_TOKENS, end).join(' '), 'base64');
      if (cache.has(chain)) cachedTokens = end;
      else cache.add(chain);
    }

    const maxTokens: number = body.max_completion_tokens ?? body.max_tokens;
    const usage = {
      prompt_tokens: tokens.length,
      completion_tokens: maxTokens,
      prompt_tokens_details: { cached_tokens: cachedTokens },
    };
    const event = (data: object): string =>
      `data: ${JSON.stringify({ object: 'chat.completion.chunk', ...data })}\n\n`;
    const token = (content: string): string =>
      event({ choices: [{ index: 0, delta: { content } }] });
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(token('a'));
    await setTimeout(replyMs);
    const rest = Array.from({ length: maxTokens - 1 }, (_, at) => token(` w${at % 10}`));
    const finish = event({ choices: [{ index: 0, delta: {}, finish_reason: 'length' }], usage });
    recorded.push({
      arrivedMs,
      endedMs: performance.now(),
      maxTokens,
      inputTokens: tokens.length,
      cachedTokens,
      roles: messages.map(({ role }) => role),
      openings: texts.map((content) => content.slice(0, 24)),
      isProbe: tokens.length <= LONGEST_PROBE && messages.length === 1,
    });
    response.end(`${rest.join('')}${finish}data: [DONE]\n\n`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    recorded,
    close: () => server.close().closeAllConnections(),
  };
}
