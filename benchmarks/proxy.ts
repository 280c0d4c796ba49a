/** A proxy that lets a real server's replies be altered on their way. */

import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { JsonObject } from '../src/core/base/json.ts';

export interface Meddling {
  request?(body: JsonObject): JsonObject;
  /**
   * Is called as a request arrives, with the requests in flight. If it gives a function, the reply is held
   * back and passed through that.
   */
  reply?(body: JsonObject, inFlight: number): ((reply: string) => string) | undefined;
  /** Sees each reply that is passed on as it came. */
  onReply?(reply: string): void;
  /** A request that was seen before gets the reply that it got then. */
  isReplaying?: boolean;
}

export async function startProxy(
  upstream: string,
  meddling: Meddling,
): Promise<{ url: string; close(): void }> {
  let inFlight = 0;
  const replies = new Map<string, string>();
  const server = createServer(async (request, response) => {
    const sent = await text(request);
    const body: JsonObject | undefined = sent ? JSON.parse(sent) : undefined;
    if (replies.has(sent)) {
      response.end(replies.get(sent));
      return;
    }
    inFlight++;
    try {
      const alter = body && meddling.reply?.(body, inFlight);
      const answer = await fetch(upstream + request.url, {
        method: request.method,
        // llama.cpp offers to keep a connection, and then closes it after a stream.
        headers: { connection: 'close', 'content-type': 'application/json' },
        body: body && JSON.stringify(meddling.request?.(body) ?? body),
      });
      response.writeHead(answer.status, {
        'content-type': answer.headers.get('content-type') ?? '',
      });
      const pieces: Uint8Array[] = [];
      for await (const piece of answer.body ?? []) {
        pieces.push(piece);
        if (!alter) response.write(piece);
      }
      const whole = Buffer.concat(pieces).toString();
      if (body && !alter) meddling.onReply?.(whole);
      if (body && meddling.isReplaying) replies.set(sent, whole);
      response.end(alter?.(whole));
    } catch {
      response.destroy();
    }
    inFlight--;
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  };
}

/** One in 20 of the replies above a concurrency becomes the previous reply, or gets another word in its middle. */
export function faultUnderLoad(
  fault: 'swap' | 'corrupt',
  above: number,
  random: () => number,
): Meddling {
  let previous = '';
  const corrupt = (reply: string): string => {
    const found = [...reply.matchAll(/(?<="content":")(?:[^"\\]|\\.)+/g)];
    const middle = found[found.length >> 1];
    return middle
      ? `${reply.slice(0, middle.index)} wrong${reply.slice(middle.index + middle[0].length)}`
      : reply;
  };
  return {
    onReply(reply) {
      previous = reply;
    },
    reply(_, inFlight) {
      if (inFlight <= above || random() >= 1 / 20) return undefined;
      return fault === 'swap' ? () => previous : corrupt;
    },
  };
}
