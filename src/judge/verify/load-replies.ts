/** Looks at every reply of a load for another request's marker, and for a collapse. */

import { formatCount } from '../../core/format/numbers.ts';
import { textOf } from '../../core/schema/conversation.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import type { WrongAnswer } from '../../core/schema/verification.ts';
import type { Finished } from '../../measure/load/protocol.ts';
import { FIRST_SPARE_INDEX, type Markers } from '../../measure/workload/markers.ts';
import {
  blameLoad,
  type Collapsed,
  type CollapseKind,
  collapseIn,
  MAX_REPLAYS,
} from './collapse.ts';

/** This many wrong answers of each kind are kept, with this many characters of each text. */
export const MAX_SHOWN = 3;
export const MAX_TEXT = 300;

const COLLAPSES: Record<CollapseKind, string> = {
  invalid: 'It holds invalid text.',
  repetition: 'It repeats one token, or a few, to its end.',
};

/** A reply of the load, with the moment at which it ended. */
export interface LoadReply
  extends NonNullable<Finished['answered']>,
    Pick<WrongAnswer, 'in_flight' | 'at_ms'> {
  record: RequestRecord;
}

export interface LoadFindings {
  wrong: WrongAnswer[];
  /** These count the collapsed replies of a kind that the idle server does not give, or could not be asked about. */
  collapses: { blamed: number; unchecked: number };
}

export function describeLeak(owner: number, markers: Markers): string {
  const whose = owner >= FIRST_SPARE_INDEX ? 'a canary' : `conversation ${formatCount(owner)}`;
  return `It holds "${markers.markerOf(owner)}", the marker that only ${whose} was given.`;
}

export class LoadReplies {
  readonly counts = { read: 0, leaked: 0, collapsed: 0 };
  readonly #markers: Markers;
  readonly #leaks: (LoadReply & { owner: number })[] = [];
  readonly #collapses = new Map<CollapseKind, { count: number; kept: (LoadReply & Collapsed)[] }>();

  constructor(markers: Markers) {
    this.#markers = markers;
  }

  read(reply: LoadReply): void {
    this.counts.read++;
    const owner = this.#markers.findOther(reply.text, reply.record.conversation);
    if (owner !== undefined && this.counts.leaked++ < MAX_SHOWN)
      this.#leaks.push({ ...reply, owner });

    const collapse = collapseIn(reply.text);
    if (!collapse) return;
    this.counts.collapsed++;
    const { count = 0, kept = [] } = this.#collapses.get(collapse.kind) ?? {};
    // A model's own loops start late, so the earliest are the likeliest to be the server's fault.
    const earliest = [...kept, { ...reply, ...collapse }].sort((a, b) => a.onset - b.onset);
    this.#collapses.set(collapse.kind, { count: count + 1, kept: earliest.slice(0, MAX_REPLAYS) });
  }

  /** `replay` gives the idle server's answer to the same request. */
  async conclude(
    isGreedy: boolean,
    replay: (reply: LoadReply) => Promise<string | undefined>,
  ): Promise<LoadFindings> {
    const wrong: WrongAnswer[] = [];
    for (const leak of this.#leaks)
      wrong.push(
        this.#describe('leak', leak, describeLeak(leak.owner, this.#markers), await replay(leak)),
      );

    const collapses = { blamed: 0, unchecked: 0 };
    for (const [kind, { count, kept }] of this.#collapses) {
      const shown = await blameLoad(kept, { count, total: this.counts.read }, isGreedy, replay);
      if (!shown) collapses.unchecked += count;
      else if (shown.length > 0) collapses.blamed += count;
      for (const { reply, idle } of shown?.slice(0, MAX_SHOWN) ?? [])
        wrong.push(this.#describe('collapse', reply, COLLAPSES[kind], idle));
    }
    return { wrong, collapses };
  }

  #describe(
    kind: WrongAnswer['kind'],
    reply: LoadReply,
    reason: string,
    idle?: string,
  ): WrongAnswer {
    const { record, messages, text, row, in_flight, at_ms } = reply;
    const marker = this.#markers.markerOf(record.conversation);
    const prompt = messages.map(textOf).join('\n');
    const start = Math.max(0, (collapseIn(text)?.onset ?? 0) - MAX_TEXT / 2);
    const turn = record.turn > 0 ? `, turn ${record.turn + 1}` : '';
    return {
      kind,
      request: `conversation ${formatCount(record.conversation)}${turn}${row ? ` (${row})` : ''}`,
      marker: prompt.includes(marker) ? marker : undefined,
      reason,
      in_flight,
      at_ms,
      prompt: prompt.slice(-MAX_TEXT),
      expected: idle?.slice(start, start + MAX_TEXT),
      answer: text.slice(start, start + MAX_TEXT),
    };
  }
}
