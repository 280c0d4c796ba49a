/** Works out what each request of a trace waits for: its agent's previous one, a fork, or a join. */

import { maxBy, meanBy, sumBy } from 'es-toolkit';
import { groupBy } from '../../../core/base/collections.ts';
import type { Wait } from '../../../core/schema/session.ts';
import { chainsOf, endOf, hasEndedBy } from './chains.ts';
import { isAgent, type Trace, type TraceAgent, type TraceRequest } from './trace.ts';

export interface Node extends TraceRequest {
  agent: number;
  systemTokens: number;
  /** The same agent's request before this one. */
  previous?: Node;
  waits: (Omit<Wait, 'request'> & { node: Node })[];
}

export interface Graph {
  /** Each node comes after those that it waits for. */
  nodes: Node[];
  /** This says how the time of each sub-agent was read. */
  readings: AgentTime[];
  /** These sub-agents have no request before them to fork from. */
  orphans: string[];
}

export type AgentTime = 'start' | 'end';

/** Where a sub-agent's time is its end, its start is known only this well. */
const START_ERROR_MS = 3000;

/** A request to another model with this share of the main agent's usual context continues the session. */
const LEAST_MAIN_SHARE = 0.5;

interface Forked {
  fork: Node;
  join?: Node;
  startMs: number;
  reading: AgentTime;
  nodes: Node[];
}

export function graphOf({ entries, systemTokens }: Trace, agentTime?: AgentTime): Graph {
  let agents = 0;
  const link = (requests: TraceRequest[], tokens: number): Node[] => {
    const chains = withLargestFirst(chainsOf(requests), requests);
    const first = agents;
    agents += new Set(chains).size;
    return linkChains(
      requests.map((request, at) => ({
        ...request,
        agent: first + (chains[at] as number),
        systemTokens: tokens,
        waits: [],
      })),
    );
  };
  const own = link(
    entries.filter((entry): entry is TraceRequest => !isAgent(entry)),
    systemTokens,
  );
  // A short call to another model, as for a title, neither starts a sub-agent nor waits for one.
  const main = own.filter(({ agent }) => agent === 0);
  const leastTokens = LEAST_MAIN_SHARE * meanBy(main, ({ inputTokens }) => inputTokens);
  const isMain = ({ model, inputTokens }: Node): boolean =>
    model === main[0]?.model || inputTokens >= leastTokens;

  const graph: Graph = { nodes: [], readings: [], orphans: [] };
  const forked: Forked[] = [];
  let listed = 0;
  for (const entry of entries) {
    if (!isAgent(entry)) {
      graph.nodes.push(own[listed++] as Node);
      continue;
    }
    const fork = own.slice(0, listed).findLast(isMain);
    if (!fork) graph.orphans.push(entry.name);
    if (!fork || entry.requests.length === 0) continue;

    const { reading, startMs, requests } = placed(entry, fork, agentTime);
    const nodes = link(requests, entry.systemTokens);
    const endMs =
      entry.durationMs === undefined
        ? nodes.reduce((most, node) => Math.max(most, endOf(node)), 0)
        : startMs + entry.durationMs;
    const join = own.slice(listed).find((node) => isMain(node) && node.atMs >= endMs - 0.001);
    forked.push({ fork, join, startMs, reading, nodes });
    for (const node of nodes) graph.nodes.push(node);
    graph.readings.push(reading);
  }

  const groups = groupBy(
    forked,
    ({ fork, join }) => `${own.indexOf(fork)} ${join && own.indexOf(join)}`,
  );
  for (const group of groups.values()) linkGroup(group);
  return graph;
}

/** A session may open with a call for its title, so the chain with the most tokens is the main one. */
function withLargestFirst(chains: number[], requests: TraceRequest[]): number[] {
  const byChain = groupBy([...chains.keys()], (at) => chains[at] as number);
  const [largest = 0] =
    maxBy([...byChain], ([, own]) => sumBy(own, (at) => requests[at]?.inputTokens ?? 0)) ?? [];
  return chains.map((chain) => (chain === largest ? 0 : chain < largest ? chain + 1 : chain));
}

/** Traces that count inner times from the entry give its end, and those with the session's times its start. */
function placed(
  { atMs, durationMs, requests }: TraceAgent,
  fork: Node,
  agentTime?: AgentTime,
): { reading: AgentTime; startMs: number; requests: TraceRequest[] } {
  const isRelative = (requests[0]?.atMs ?? 0) < atMs - 1;
  const mayBeEnd = durationMs !== undefined && atMs - durationMs >= fork.atMs - START_ERROR_MS;
  const reading =
    durationMs === undefined ? 'start' : (agentTime ?? (isRelative && mayBeEnd ? 'end' : 'start'));
  const startMs = Math.max(fork.atMs, reading === 'end' ? atMs - (durationMs ?? 0) : atMs);
  const shiftMs = isRelative ? startMs : startMs - atMs;
  return {
    reading,
    startMs,
    requests: requests.map((request) => ({ ...request, atMs: request.atMs + shiftMs })),
  };
}

/** Think and tool time count from the previous reply's end. Chains keep their recorded order of ends and starts. */
function linkChains(nodes: Node[]): Node[] {
  const lasts = new Map<number, Node>();
  // A request that ended before another began is implied by that one's end, and needs no wait of its own.
  let unimplied: Node[] = [];
  for (const [index, node] of nodes.entries()) {
    node.previous = lasts.get(node.agent);
    const cause = node.previous ?? nodes[index - 1];
    if (cause) node.waits.push(waitFor(cause, node.atMs));

    const latest = unimplied.findLast((other) => hasEndedBy(other, node.atMs));
    if (latest)
      unimplied = unimplied.filter(
        (other, at) => at >= unimplied.indexOf(latest) || !hasEndedBy(other, latest.atMs),
      );
    for (const other of unimplied)
      if (other !== cause && hasEndedBy(other, node.atMs))
        node.waits.push({ node: other, on: 'end', delayMs: 0 });
    unimplied.push(node);
    lasts.set(node.agent, node);
  }
  return nodes;
}

function waitFor(node: Node, atMs: number): Node['waits'][number] {
  return hasEndedBy(node, atMs)
    ? { node, on: 'end', delayMs: Math.max(0, atMs - endOf(node)) }
    : { node, on: 'start', delayMs: atMs - node.atMs };
}

/** The earliest of a group starts when the forking reply ends, unless it was recorded as starting during that reply. */
function linkGroup(group: [Forked, ...Forked[]]): void {
  const [{ fork, join }] = group;
  const earliest = group.reduce((first, other) => (other.startMs < first.startMs ? other : first));
  const isDuring = !hasEndedBy(
    fork,
    earliest.startMs + (earliest.reading === 'end' ? START_ERROR_MS : 0),
  );
  for (const { nodes } of group) {
    const first = nodes[0] as Node;
    const delayMs = Math.max(0, first.atMs - (isDuring ? fork.atMs : earliest.startMs));
    first.waits.push({ node: fork, on: isDuring ? 'start' : 'end', delayMs });
    for (const last of new Map(nodes.map((node) => [node.agent, node])).values())
      join?.waits.push({ node: last, on: 'end', delayMs: 0 });
  }
}
