/** Turns a trace's graph into a session: each prompt's blocks and messages, and what a cache could hold of it. */

import type {
  BlockRuns,
  Session,
  SessionMessage,
  SessionRequest,
} from '../../../core/schema/session.ts';
import { sharedBlocks } from './chains.ts';
import type { Graph, Node } from './graph.ts';
import type { Trace } from './trace.ts';

export interface Shaping {
  scale: number;
  outputTokens?: number;
  /** This replaces every delay within an agent, and sub-agents then start without any. */
  think?: number;
}

export function sessionOf({ id, blockTokens }: Trace, { nodes }: Graph, shaping: Shaping): Session {
  const { scale, think } = shaping;
  const scaled = (tokens: number): number => Math.max(1, Math.round(tokens * scale));
  // An id beyond the prompt's whole blocks stands for text that the next turn drops.
  const blocksOf = ({ ids, inputTokens }: Node): number[] =>
    ids.slice(0, Math.floor(inputTokens / blockTokens));
  const ordered = nodes.toSorted((a, b) => a.atMs - b.atMs);
  const ranks = new Map(ordered.map((node, rank) => [node, rank]));
  // Blocks are numbered again, agent by agent, so that a prompt is a few runs whatever ids its trace skips.
  const numbers = new Map<number, number>();
  for (const node of ordered.toSorted((a, b) => a.agent - b.agent))
    for (const block of blocksOf(node)) if (!numbers.has(block)) numbers.set(block, numbers.size);
  const messages = new Messages();
  const seen = new Set<number>();
  const requests: SessionRequest[] = [];

  for (const node of ordered) {
    const { agent, ids, previous } = node;
    const before = previous && requests[ranks.get(previous) as number];
    const blocks = blocksOf(node);
    const systemBlocks = Math.min(Math.ceil(node.systemTokens / blockTokens), blocks.length);
    const kept = previous ? sharedBlocks(blocksOf(previous), blocks) : 0;
    const replyBlocks = Math.ceil((previous?.outputTokens ?? 0) / blockTokens);
    const opening =
      before && kept >= systemBlocks && kept > 0
        ? messages.withReply(
            messages.cut(before.lastMessage, kept),
            Math.min(kept + replyBlocks, blocks.length - 1),
          )
        : messages.add(-1, 'system', systemBlocks);

    const firstMiss = ids.findIndex((block) => !seen.has(block));
    for (const block of ids) seen.add(block);
    requests.push({
      agent,
      turn: before ? before.turn + 1 : 0,
      atMs: node.atMs,
      durationMs: node.durationMs,
      inputTokens: scaled(node.inputTokens),
      outputTokens: shaping.outputTokens ?? scaled(node.outputTokens),
      blocks: runsOf(blocks.map((block) => numbers.get(block) as number)),
      lastMessage: messages.add(opening, 'user', blocks.length),
      listedBlocks: ids.length,
      hitBlocks: firstMiss < 0 ? ids.length : firstMiss,
      systemBlocks,
      waits: node.waits.map(({ node: other, on, delayMs }) => ({
        request: ranks.get(other) as number,
        on,
        delayMs: think === undefined ? delayMs : other === previous ? think : 0,
      })),
    });
  }
  return { id, blockTokens: blockTokens * scale, requests, messages: messages.all };
}

function runsOf(ids: number[]): BlockRuns {
  const runs: BlockRuns = [];
  for (const [at, id] of ids.entries()) {
    if (at > 0 && id === (ids[at - 1] as number) + 1) runs.push((runs.pop() as number) + 1);
    else runs.push(id, 1);
  }
  return runs;
}

/** Each method takes the index of a prompt's last message, or -1, and gives that of the changed prompt. */
class Messages {
  readonly all: SessionMessage[] = [];

  /** Many templates want the roles to alternate, so a message joins one of its own role. Only a user's may have no block. */
  add(last: number, role: SessionMessage['role'], toBlock: number): number {
    const before = this.all[last];
    if (role !== 'user' && toBlock <= (before?.toBlock ?? 0)) return last;
    return (
      this.all.push({ role, toBlock, previous: before?.role === role ? before.previous : last }) - 1
    );
  }

  /** A reply follows a user's message, or continues one that was cut. */
  withReply(last: number, toBlock: number): number {
    return this.all[last]?.role === 'system' ? last : this.add(last, 'assistant', toBlock);
  }

  cut(last: number, toBlock: number): number {
    let index = last;
    const previousOf = (): number => (this.all[index] as SessionMessage).previous;
    while ((this.all[previousOf()]?.toBlock ?? 0) >= toBlock) index = previousOf();
    const message = this.all[index] as SessionMessage;
    return message.toBlock === toBlock ? index : this.all.push({ ...message, toBlock }) - 1;
  }
}
