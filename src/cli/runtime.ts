/** Sets Node up for measuring. The library must not do this to its host, so only commands do. */
import { existsSync, readdirSync } from 'node:fs';
import { constants, setPriority } from 'node:os';
import { setFlagsFromString } from 'node:v8';
import type { Progress } from '../run/progress.ts';

/** Only Linux lists its threads, and gives each a priority of its own. */
const THREADS = '/proc/self/task';

/** With fewer, a server may be using every core, and a collection would wait for a starved helper. */
const HEAVY_LOAD_STREAMS = 200;

/** Call it before any load thread starts, and pass all progress to what it returns. */
export function tuneRuntime(): (progress: Progress) => void {
  // A heap that starts small is collected in full every few seconds, and each time replies lie unread.
  setFlagsFromString('--initial-old-space-size=64 --min-semi-space-size=16');

  const helpers = (existsSync(THREADS) ? readdirSync(THREADS) : [])
    .map(Number)
    .filter((thread) => thread !== process.pid);
  return (progress) => {
    if (progress.kind !== 'running') return;
    if (Math.max(progress.inFlight, progress.cell.load.concurrency ?? 0) < HEAVY_LOAD_STREAMS)
      return;
    // The compiler's threads must not keep a load thread from a core that they share.
    for (const thread of helpers.splice(0)) {
      if (existsSync(`${THREADS}/${thread}`)) setPriority(thread, constants.priority.PRIORITY_LOW);
    }
  };
}
