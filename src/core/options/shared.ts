/** The options that commands, the library and suites share, by the place where each can be given. */

import { AUDIT } from './audit.ts';
import { CONNECTION, MODEL, OBSERVING } from './connection.ts';
import { CONTENT, PART_REQUESTS } from './content.ts';
import { ABSOLUTE_GATES, RELATIVE_GATES, SIDES } from './gates.ts';
import { CLIENT, LOAD } from './load.ts';
import { type OptionsAt, optionsAt, type Parsed, type Place } from './option.ts';
import { CACHES, DISTANCE, JUDGING, PARITY, RECORDING, TOOL_CALLS } from './parity.ts';
import { PROBING, REQUESTS } from './requests.ts';
import { OUTPUT, RUNNING, SELECTION } from './running.ts';
import { SESSIONS } from './sessions.ts';
import { VERIFY } from './verify.ts';
import {
  CONVERSATIONS,
  DATASET,
  DOCUMENTS,
  MIX_WEIGHT,
  SCENARIO,
  WHOLE_WORKLOAD,
} from './workload.ts';

/** A new group of options is listed here. `--help` and the reference show the groups in this order. */
export const SHARED_GROUPS = [
  SIDES,
  CONNECTION,
  MODEL,
  REQUESTS,
  PART_REQUESTS,
  PROBING,
  PARITY,
  RECORDING,
  JUDGING,
  CACHES,
  DISTANCE,
  TOOL_CALLS,
  SCENARIO,
  DATASET,
  CONVERSATIONS,
  CONTENT,
  SESSIONS,
  DOCUMENTS,
  MIX_WEIGHT,
  WHOLE_WORKLOAD,
  LOAD,
  CLIENT,
  AUDIT,
  VERIFY,
  OBSERVING,
  RELATIVE_GATES,
  ABSOLUTE_GATES,
  SELECTION,
  RUNNING,
  OUTPUT,
] as const;

export type SharedAt<Where extends Place> = OptionsAt<Where, (typeof SHARED_GROUPS)[number]>;

/** The parsed options of a command, or of its function in the library. */
export type OptionsOf<Where extends Place> = Parsed<SharedAt<Where>>;

export function sharedAt<Where extends Place>(place: Where): SharedAt<Where> {
  return optionsAt(place, SHARED_GROUPS);
}
