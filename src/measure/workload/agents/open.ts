/** Opens the traces of agents' sessions as a workload. */

import { basename } from 'node:path';
import { compact, meanBy, sumBy } from 'es-toolkit';
import { UsageError } from '../../../core/base/errors.ts';
import { seededRandom, shuffled } from '../../../core/base/random.ts';
import { formatCount, plural } from '../../../core/format/numbers.ts';
import { withDefaults } from '../../../core/options/option.ts';
import { SESSIONS } from '../../../core/options/sessions.ts';
import { kebabCase } from '../../../core/options/validate.ts';
import { DATASET, type WorkloadOptions } from '../../../core/options/workload.ts';
import type { Session, SessionRequest } from '../../../core/schema/session.ts';
import type { LoadSettings } from '../../../core/schema/settings.ts';
import type { Counting, Opened, Outline, SessionTotals } from '../outline.ts';
import { hashOfFiles, readTraces, traceFilesIn } from './files.ts';
import { type AgentTime, graphOf } from './graph.ts';
import { type Midway, playsOf } from './plays.ts';
import { sessionOf } from './session.ts';
import { readTrace } from './trace.ts';

const USUAL_START = { from: 0.25, to: 0.75 };
const MAX_NAMED = 5;

/** A session's text and turns come from its trace. */
const OF_OTHER_WORKLOADS = [
  ...['scenario', 'tools', 'prefix', 'prefixes', 'turns', 'window', 'blockTokens', 'timeUnit'],
  ...['replies', 'fields', 'filler', 'verbatim', 'batch', 'images', 'tokenIds', 'responseFormat'],
];

interface Read {
  sessions: Session[];
  readings: AgentTime[];
  orphans: string[];
  tooLong: string[];
  bad: string[];
}

export async function openSessions(
  path: string,
  name: string,
  options: WorkloadOptions,
  signal?: AbortSignal,
): Promise<Opened> {
  const misplaced = OF_OTHER_WORKLOADS.find((option) => Reflect.get(options, option) !== undefined);
  if (misplaced)
    throw new UsageError(
      `${name} holds agents' sessions, which do not go with ${kebabCase(misplaced)}.`,
    );
  const files = traceFilesIn(path, name);
  const read = await readSessions(files, options, signal);
  const { sessions } = read;
  if (sessions.length === 0)
    throw new UsageError(
      `${name} has no session to replay. ${describeLosses(read, options).join(' ')}`.trim(),
    );

  const { sessionStart, sessionWarmup, sessionIdleCap, idleCap } = withDefaults(SESSIONS, options);
  const midwayOf = (
    { concurrency = 1, duration_ms }: LoadSettings,
    seed: number,
  ): Midway | undefined =>
    duration_ms === undefined && !sessionStart
      ? undefined
      : { lanes: concurrency, seed, start: sessionStart ?? USUAL_START, warmup: sessionWarmup };

  function* outlines({ seed, played }: Counting): Generator<Outline> {
    const indexes = [...sessions.keys()];
    const order = options.shuffle ? shuffled(indexes, seededRandom(seed, 'rows')) : indexes;
    const ordered = order.map((index) => sessions[index] as Session);
    const { warmUp, measured } = playsOf(ordered, played && midwayOf(played.load, seed));
    for (const play of played?.isPriming ? warmUp : measured) {
      const { id, requests } = ordered[play.session] as Session;
      const turns =
        play.primes?.map((index) => requests[index] as SessionRequest) ?? requests.slice(play.from);
      // Without recorded delays, no lane waits for its first request either.
      const atMs = options.think === undefined ? play.atMs : (requests.at(-1)?.atMs ?? 0);
      yield {
        play: { ...play, session: order[play.session] as number, atMs },
        session: String(play.number),
        row: id,
        turns,
      };
    }
  }

  const all = sessions.flatMap(({ requests }) => requests);
  const totals = totalsOf(read, all);
  return {
    settings: {
      name: basename(path),
      dataset: await hashOfFiles(files, signal),
      think_ms: options.think,
      scale: options.scale,
      output_tokens: options.outputTokens,
      drop_over: options.dropOver,
      shuffle: options.shuffle || undefined,
      session_start: options.sessionStart,
      session_warmup: options.sessionWarmup,
      session_idle_cap_ms: options.sessionIdleCap,
      idle_cap_ms: options.idleCap,
      sub_agent_time: options.subAgentTime,
    },
    requests: all.length,
    sessions: sessions.length,
    turns: sessions.reduce((most, { requests }) => Math.max(most, requests.length), 1),
    kinds: [{ uses: ['sessions'] }],
    remarks: [
      `${name} (agents' sessions): ${plural(sessions.length, 'session')} with ${plural(totals.sub_agents, 'sub-agent')} and ${plural(all.length, 'request')}.`,
      ...describeReadings(read.readings, options),
      ...describeLosses(read, options),
    ],
    usualInputTokens: meanBy(all, ({ inputTokens }) => inputTokens),
    usualOutputTokens: meanBy(all, ({ outputTokens }) => outputTokens),
    replay: {
      sessions,
      sessionIdleCapMs: sessionIdleCap,
      idleCapMs: idleCap,
      totals,
      needsPriming: (load) => midwayOf(load, 0) !== undefined,
    },
    outlines,
  };
}

async function readSessions(
  files: [string, string][],
  options: WorkloadOptions,
  signal?: AbortSignal,
): Promise<Read> {
  const {
    scale,
    outputTokens,
    dropOver = Number.POSITIVE_INFINITY,
  } = withDefaults(DATASET, options);
  const read: Read = { sessions: [], readings: [], orphans: [], tooLong: [], bad: [] };
  const ids = new Set<string>();
  const add = (data: unknown, place: string): void => {
    const trace = readTrace(data);
    // The id decides the text, so two sessions with one id would share a cache.
    if (trace.id === '' || ids.has(trace.id)) trace.id = `${trace.id || 'session'} ${ids.size + 1}`;
    ids.add(trace.id);
    const graph = graphOf(trace, options.subAgentTime);
    const session = sessionOf(trace, graph, { scale, outputTokens, think: options.think });
    read.orphans.push(...graph.orphans.map((agent) => `${agent} of ${place}`));
    if (session.requests.length === 0) throw new UsageError('it has no request of a main agent.');
    if (session.requests.some((one) => one.inputTokens + one.outputTokens > dropOver)) {
      read.tooLong.push(session.id);
      return;
    }
    read.sessions.push(session);
    read.readings.push(...graph.readings);
  };
  await readTraces(
    files,
    (dataOf, place) => {
      try {
        add(dataOf(), place);
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        if (!options.skipBadRows)
          throw new UsageError(
            `${place}: ${error.message} To go on without such sessions, add skip-bad-rows.`,
          );
        read.bad.push(place);
      }
    },
    signal,
  );
  return read;
}

function totalsOf({ sessions, readings }: Read, all: SessionRequest[]): SessionTotals {
  const blocks = sumBy(all, ({ listedBlocks }) => listedBlocks);
  const hit_blocks = sumBy(all, ({ hitBlocks }) => hitBlocks);
  return {
    sessions: sessions.length,
    sub_agents: readings.length,
    blocks,
    hit_blocks,
    theoretical_cache_hit_percent: blocks > 0 ? (100 * hit_blocks) / blocks : undefined,
    longest_tokens: all.reduce(
      (most, one) => Math.max(most, one.inputTokens + one.outputTokens),
      0,
    ),
  };
}

function describeReadings(readings: AgentTime[], { subAgentTime }: WorkloadOptions): string[] {
  const ends = readings.filter((reading) => reading === 'end').length;
  const why = subAgentTime
    ? ''
    : ', since its own times count from 0. InferenceX always reads it as the start, as sub-agent-time start does';
  return compact([
    ends > 0 && `The time of ${plural(ends, 'sub-agent')} is read as its end${why}.`,
    readings.length > ends &&
      `The time of ${plural(readings.length - ends, 'sub-agent')} is read as its start.`,
  ]);
}

function describeLosses(
  { orphans, tooLong, bad }: Read,
  { dropOver = 0 }: WorkloadOptions,
): string[] {
  const lost = (names: string[], what: string, why: string): string | false =>
    names.length > 0 &&
    `Left out ${plural(names.length, what)} ${why}: ${names.slice(0, MAX_NAMED).join(', ')}${names.length > MAX_NAMED ? ' and more' : ''}.`;
  return compact([
    lost(orphans, 'sub-agent', 'with no request before it to fork from'),
    lost(tooLong, 'session', `with a request of over ${formatCount(dropOver)} tokens`),
    lost(bad, 'session', 'that could not be read'),
  ]);
}
