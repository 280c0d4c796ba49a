/** Finds replies that have collapsed, and decides by asking the idle server again whether the load is to blame. */

import { binomialTail, fisherTail } from '../../core/stats/counts.ts';

export type CollapseKind = 'repetition' | 'invalid';

export interface Collapse {
  kind: CollapseKind;
  /** The text is sound before this place. */
  onset: number;
}

/** A token, or a cycle of a few, has at most this many characters. */
const MAX_PERIOD = 24;
const LEAST_REPEATS = 8;

/** These are the replacement character, half of a surrogate pair, and control characters other than spaces. */
const INVALID = /[\ufffd\p{Cs}]|[^\P{Cc}\s]/u;

/** A reply's limit may cut its last character in two, so that one does not count. */
export function collapseIn(text: string): Collapse | undefined {
  const invalidAt = text.search(INVALID);
  if (invalidAt >= 0 && /[^\ufffd]/.test(text.slice(invalidAt + 1)))
    return { kind: 'invalid', onset: invalidAt };
  for (let period = 1; period <= Math.min(MAX_PERIOD, text.length / LEAST_REPEATS); period++) {
    let onset = text.length - period;
    while (onset > 0 && text[onset - 1] === text[onset - 1 + period]) onset--;
    if (text.length - onset >= LEAST_REPEATS * period) return { kind: 'repetition', onset };
  }
  return undefined;
}

export interface Collapsed extends Collapse {
  text: string;
}

/** At most this many requests of each kind are sent again. */
export const MAX_REPLAYS = 24;

/** After this many replays that do not point at the load, the collapse is taken for the model's own. */
const EXCUSES = 3;

const FALSE_ALARMS = 0.001;

/** By a generous guess, a sound server parts from itself just where it enters a loop this often. */
const CHANCE_OF_FORK = 0.1;

/**
 * A sound server differs from itself at near ties, so one reply that collapses only under load proves nothing.
 * The load is to blame if so many collapsed that the idle server should have too, or if greedy replies keep
 * agreeing with the idle server's up to the very place where they collapse. `count` of `total` replies collapsed.
 * Resolves to the replies that show this, each with the idle server's text, or to nothing if a replay failed.
 */
export async function blameLoad<Reply extends Collapsed>(
  replies: Reply[],
  { count, total }: { count: number; total: number },
  isGreedy: boolean,
  replay: (reply: Reply) => Promise<string | undefined>,
): Promise<{ reply: Reply; idle: string }[] | undefined> {
  const sound: { reply: Reply; idle: string }[] = [];
  const canShowRate =
    fisherTail(count, total, 0, Math.min(MAX_REPLAYS, replies.length)) < FALSE_ALARMS;
  let [tries, forks, excuses] = [0, 0, 0];
  for (const reply of replies.slice(0, MAX_REPLAYS)) {
    const idle = await replay(reply);
    if (idle === undefined) return undefined;
    tries++;
    const isSound = collapseIn(idle)?.kind !== reply.kind;
    const isFork = isGreedy && isSound && idle.startsWith(reply.text.slice(0, reply.onset));
    if (isSound) sound.push({ reply, idle });
    if (isFork) forks++;
    else if (!isSound || !canShowRate) excuses++;

    const isTooRare = fisherTail(count, total, tries - sound.length, tries) < FALSE_ALARMS;
    if (isTooRare || binomialTail(forks, tries, CHANCE_OF_FORK) <= 1.001 * FALSE_ALARMS)
      return sound;
    if (excuses >= EXCUSES) break;
  }
  return [];
}
