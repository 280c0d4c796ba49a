/** The work that a cell would send, counted without sending it. */

import { dueTimesMs } from '../load/schedule.ts';
import type { CellSettings, LoadSettings } from '../schema/settings.ts';
import type { Tokenizer } from '../tokenizer/tokenizer.ts';
import { type Scheduled, schedule, type Workload } from '../workload/outline.ts';

export function scheduleOf(
  workload: Workload,
  { seed, request }: CellSettings,
  load: LoadSettings,
  tokenizer?: Tokenizer,
): Generator<Scheduled> {
  return schedule(
    workload.outlines({ seed, api: request.api, tokenizer }),
    load,
    dueTimesMs(load, seed),
  );
}
