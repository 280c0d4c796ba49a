/**
 * Sends one load from several hosts. Each takes its own lanes of the same schedule, and all start
 * together.
 */

import { randomBytes } from 'node:crypto';
import { existsSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pick, sumBy, uniqBy } from 'es-toolkit';
import { now, sleep } from '../../core/base/clock.ts';
import type { Environment } from '../../core/base/variables.ts';
import type { Controls } from '../../core/schema/events.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import type { Finding, Shard } from '../../core/schema/run.ts';
import { readRecords } from '../../core/store/read.ts';
import type { RunFolder } from '../../core/store/run-folder.ts';
import { chooseThreadCount } from '../../measure/load/threads.ts';
import type { Allocation } from '../../measure/server/child.ts';
import type { Phase, Played, Player } from '../../measure/trial/phase.ts';
import { PROGRAM } from '../slurm/manifest.ts';
import { type Clock, ShardLink } from './link.ts';
import { ALIVE_MS } from './protocol.ts';

interface Part {
  link: ShardLink;
  clock?: Clock;
  recordsFile: string;
  /** It is absent if the shard was lost. */
  endings?: Finding[];
  /** The size of the records file, as the shard saw it. */
  bytes?: number;
  stampedBy?: Played['clock'];
}

/** The start is set this far ahead, so that the message reaches every host in time. */
const LEAD_MS = 200;
const FILE_LAG_MS = 90_000;
const RECORDS_PER_WRITE = 1000;

export class Shards {
  readonly #allocation: Allocation;
  readonly #folder: RunFolder;
  readonly #env: Environment;
  readonly #links = new Map<number, ShardLink>();

  constructor(allocation: Allocation, folder: RunFolder, env: Environment) {
    this.#allocation = allocation;
    this.#folder = folder;
    this.#env = env;
  }

  playerOn(nodes: number[], suiteFolder: string): Player {
    return (phase, controls) => this.#play(nodes, suiteFolder, phase, controls);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#links.values()].map((link) => link.close()));
  }

  /** A shard's process is kept from cell to cell, so that its code is already compiled. */
  #linkTo(node: number): ShardLink {
    const known = this.#links.get(node);
    if (known && !known.loss) return known;
    const words = [...this.#allocation.wordsOn([node]), ...PROGRAM, 'jobs', 'shard'];
    const link = new ShardLink(String(this.#allocation.nodes[node]?.name), words, this.#env);
    this.#links.set(node, link);
    return link;
  }

  async #play(
    nodes: number[],
    suiteFolder: string,
    phase: Phase,
    controls: Controls,
  ): Promise<Played> {
    const { load, workload, target } = phase;
    const users = load.concurrency ?? Number.POSITIVE_INFINITY;
    const hosts = Math.min(nodes.length, users);
    const count = Math.min(
      chooseThreadCount(load, phase.threadCount, hosts),
      Math.floor(users / hosts),
    );
    const { wordTokens } = await target.fillerFor(workload);

    const parts = await Promise.all(
      nodes.slice(0, hosts).map(async (node): Promise<Part> => {
        const link = this.#linkTo(node);
        return {
          link,
          clock: await link.readClock(),
          recordsFile: `records/shard-${randomBytes(8).toString('hex')}.jsonl`,
        };
      }),
    );
    for (const [index, { link, recordsFile }] of parts.entries()) {
      const lanes = { first: index * count, count, total: hosts * count };
      link.send({
        type: 'play',
        phase: {
          ...pick(phase, ['name', 'cell', 'settings', 'load', 'salt', 'isTagged']),
          source: workload.source,
          wire: target.wire,
          calibration: target.calibration,
          services: target.services,
          wordTokens,
          suiteFolder,
          lanes,
          folder: this.#folder,
          recordsFile,
        },
      });
    }
    const originAt = await runInStep(parts, controls);

    const shards: Shard[] = [];
    for (const part of parts) {
      const { link, clock, recordsFile, bytes } = part;
      if (bytes && !(await hasArrived(join(this.#folder.path, recordsFile), bytes)))
        part.endings = undefined;
      const round = (ms?: number): number | undefined => ms && Math.round(1000 * ms) / 1000;
      const requests = await this.#takeRecords(recordsFile, phase);
      shards.push({
        host: link.host,
        threads: count,
        requests,
        clock_offset_ms: round(clock?.offsetMs),
        clock_uncertainty_ms: round(clock?.uncertaintyMs),
      });
    }
    const endings = parts.flatMap(
      ({ link, endings: own }): Finding[] =>
        own ?? [
          {
            code: 'shard-lost',
            severity: 'invalid',
            message: `The share of the load from ${link.host} was lost: ${link.loss ?? 'its records did not arrive whole'}.`,
          },
        ],
    );
    const clock = parts.every(({ stampedBy }) => stampedBy === 'kernel') ? 'kernel' : 'process';
    return { originAt, shards, clock, endings: uniqBy(endings, ({ code }) => code) };
  }

  async #takeRecords(name: string, { keep }: Phase): Promise<number> {
    const path = join(this.#folder.path, name);
    const batch: RequestRecord[] = [];
    let count = 0;
    try {
      for await (const record of existsSync(path) ? readRecords(this.#folder, name) : []) {
        count++;
        if (batch.push(record) === RECORDS_PER_WRITE) keep(batch.splice(0));
      }
    } catch (error) {
      // A shard that was lost may have left half a line.
      if (!(error instanceof SyntaxError)) throw error;
    }
    keep(batch);
    rmSync(path, { force: true });
    return count;
  }
}

/** A shared file system may show another host's file only after a while. */
async function hasArrived(path: string, bytes: number): Promise<boolean> {
  for (const deadline = now() + FILE_LAG_MS; now() < deadline; await sleep(200)) {
    if (statSync(path, { throwIfNoEntry: false })?.size === bytes) return true;
  }
  return false;
}

/**
 * Starts each round when all shards are ready for it. Resolves to the time that the records count
 * from, on our clock.
 */
async function runInStep(parts: Part[], { signal, emit }: Controls): Promise<number> {
  const abort = (): void => {
    for (const { link } of parts) link.send({ type: 'abort' });
  };
  const showing = setInterval(() => {
    const all = parts.flatMap(({ link }) => link.running ?? []);
    const sum = (field: 'finished' | 'failed' | 'inFlight' | 'outputTokensPerS'): number =>
      sumBy(all, (one) => one[field] ?? 0);
    if (all[0])
      emit({
        ...all[0],
        finished: sum('finished'),
        failed: sum('failed'),
        inFlight: sum('inFlight'),
        outputTokensPerS: sum('outputTokensPerS'),
      });
  }, ALIVE_MS);
  signal.addEventListener('abort', abort);
  if (signal.aborted) abort();

  let originAt: number | undefined;
  for (let playing = parts; playing.length > 0; ) {
    const ready = await Promise.all(
      playing.map(async (part) => {
        const answer = await part.link.next();
        if (answer?.type === 'done')
          Object.assign(part, {
            endings: answer.endings,
            bytes: answer.bytes,
            stampedBy: answer.clock,
          });
        // The cell is invalid now, so the others need not go on.
        if (!answer) abort();
        return answer?.type === 'ready' ? [part] : [];
      }),
    );
    playing = ready.flat();
    const startAt = now() + LEAD_MS;
    originAt ??= startAt;
    for (const { link, clock: { shiftMs = 0 } = {} } of playing)
      link.send({ type: 'start', originAt: originAt + shiftMs, startAt: startAt + shiftMs });
  }
  clearInterval(showing);
  signal.removeEventListener('abort', abort);
  return originAt ?? now();
}
