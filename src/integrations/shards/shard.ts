/** Runs on each host that sends a share of a load, and writes its records into the run's folder. */

import { EventEmitter, once } from 'node:events';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { now } from '../../core/base/clock.ts';
import { Memo } from '../../core/base/collections.ts';
import type { Controls, TrialProgress } from '../../core/schema/events.ts';
import { openRecords } from '../../core/store/run-folder.ts';
import { Threads } from '../../measure/load/threads.ts';
import { playPhase } from '../../measure/trial/phase.ts';
import { naturalFiller, randomFiller } from '../../measure/workload/filler.ts';
import { openWorkload } from '../../measure/workload/open.ts';
import type { Workload } from '../../measure/workload/outline.ts';
import { tokenizerIn } from '../../measure/workload/tokenizer/open.ts';
import type { Tokenizer } from '../../measure/workload/tokenizer/tokenizer.ts';
import {
  ALIVE_MS,
  type FromShard,
  type ShardPhase,
  type ToShard,
  wallClockMs,
} from './protocol.ts';

/** Resolves when its input ends. */
export async function serveShard(
  input: NodeJS.ReadableStream,
  send: (message: FromShard) => void,
  outer: Controls,
): Promise<void> {
  const threads = new Threads();
  const workloads = new Memo<Promise<Workload>>();
  const tokenizers = new Memo<Promise<Tokenizer>>();
  const starts = new EventEmitter();
  let stop = new AbortController();
  let running: TrialProgress | undefined;

  const play = async (phase: ShardPhase): Promise<void> => {
    const { source, settings, calibration, services, wire, lanes } = phase;
    for (const secret of wire.endpoint.secrets) outer.secrets?.add(secret);
    const controls: Controls = {
      env: outer.env,
      signal: stop.signal,
      emit(progress) {
        if (progress.kind === 'trial-progress') running = progress;
        outer.emit(progress);
      },
    };
    const workload = await workloads.get(source, () => openWorkload(source));
    const name = settings.tokenizer;
    const tokenizer = name
      ? await tokenizers.get(name, () => tokenizerIn(phase.suiteFolder, name, controls))
      : undefined;
    const filler = workload.corpus
      ? naturalFiller(workload.corpus, calibration, tokenizer ?? phase.wordTokens ?? 1)
      : randomFiller(calibration);
    const awaitStart = async (): Promise<{ originAt: number; startAt: number }> => {
      send({ type: 'ready' });
      return (await once(starts, 'start'))[0];
    };

    const file = openRecords(phase.folder, phase.recordsFile);
    const target = { wire, tokenizer, calibration, services, fillerFor: async () => filler };
    const { endings, clock } = await playPhase(
      { ...phase, workload, target, threads, keep: file.append, share: { lanes, awaitStart } },
      controls,
    );
    file.close();
    running = undefined;
    send({
      type: 'done',
      endings,
      clock,
      bytes: statSync(join(phase.folder.path, phase.recordsFile)).size,
    });
  };

  const beat = setInterval(() => send({ type: 'alive', running }), ALIVE_MS);
  for await (const line of createInterface({ input })) {
    const message: ToShard = JSON.parse(line);
    if (message.type === 'ping') send({ type: 'pong', at: now(), wallMs: wallClockMs() });
    else if (message.type === 'start') starts.emit('start', message);
    else if (message.type === 'abort') stop.abort();
    else {
      stop = new AbortController();
      // A failure ends this process, and its job then reports the shard as lost.
      void play(message.phase);
    }
  }
  clearInterval(beat);
  await threads.close();
}
