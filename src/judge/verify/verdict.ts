/** Says what a trial's answers showed, and how much they could have shown. */

import { compact } from 'es-toolkit';
import { formatCount, formatPercent, plural } from '../../core/format/numbers.ts';
import type { Outcome } from '../../core/schema/checks.ts';
import { catchesOf, type Verification } from '../../core/schema/verification.ts';
import type { LoadFindings } from './load-replies.ts';
import type { SentinelSender } from './sentinel-sender.ts';
import type { Sentinels } from './sentinels.ts';

/** These are the limits of parity, for a reference with logprobs and for one without. */
const MAX_SWAPS = { logprobs: 0.25, text: 0.1 };
const LEAST_SWAPPED_SENTINELS = 3;

/** Near ties hardly ever part more than this share of such short answers. */
const MAX_DIFFERING = 0.75;

/** A mean over fewer tokens than this says too little about drift. */
const LEAST_DRIFTED = 64;

interface Evidence extends LoadFindings {
  /** There is none if no sentinels could be recorded. */
  sender?: SentinelSender;
  sentinels?: Sentinels;
  replies: Verification['replies'];
  error?: string;
  command?: string;
}

export function verdictOf(evidence: Evidence): Verification {
  const { sender, replies, wrong, command } = evidence;
  const sentinels = sender?.counts ?? { sent: 0, judged: 0, swapped: 0, wrong: 0, cache_hits: 0 };
  const judgedBy = sender?.isByText ? 'text' : 'logprobs';
  const catches = sentinels.judged > 0 ? catchesOf(sentinels.judged) : undefined;
  const [outcome, sentences] = decide(evidence, judgedBy, catches);
  return {
    outcome,
    message: compact(sentences).join(' '),
    judged_by: judgedBy,
    sentinels,
    replies,
    catches: catches && Number(catches.toPrecision(3)),
    wrong_answers: wrong,
    command: outcome === 'failed' ? command : undefined,
  };
}

function decide(
  evidence: Evidence,
  judgedBy: Verification['judged_by'],
  catches: number | undefined,
): [Outcome, (string | false | undefined)[]] {
  const { sender, replies, error } = evidence;
  const faults = faultsIn(evidence, judgedBy);
  if (faults.length > 0) return ['failed', faults];
  if (!sender)
    return ['error', ['No sentinels could be recorded, so the answers are not verified.', error]];

  const { sent, judged } = sender.counts;
  if (sent === 0)
    return ['error', ['The load ended before a sentinel could be sent. Make it longer.']];
  if (catches === undefined || judged < sent / 2)
    return [
      'error',
      [`Only ${formatCount(judged)} of ${plural(sent, 'sentinel')} could be judged.`, error],
    ];
  const doubts = doubtsIn(evidence, sender);
  if (doubts.length > 0) return ['inconclusive', doubts];
  const leftOut = evidence.sentinels?.leftOut ?? [];
  return [
    'passed',
    [
      `${plural(judged, 'sentinel')} and ${formatCount(replies.read)} other replies showed no fault.`,
      `A fault in ${formatPercent(catches)} of all replies would have hit a sentinel 19 times in 20.`,
      replies.collapsed > 0 &&
        `${formatCount(replies.collapsed)} of them collapsed, which the idle server's answers do not show to come from the load.`,
      leftOut.length > 0 &&
        `The idle server gave no steady answer to some sentinels, which were left out: ${leftOut.join(', ')}.`,
      judgedBy === 'text' &&
        "The server gives no logprobs, so a sentinel fails only if it collapses, gets another's answer, or differs early or nearly always. A few wrong tokens pass for near ties.",
    ],
  ];
}

function doubtsIn(
  { sentinels, collapses, error }: Evidence,
  { unexplained, broken, counts, isByText }: SentinelSender,
): string[] {
  const contradicted = sentinels?.contradicted ?? [];
  return compact([
    contradicted.length > 0 &&
      `Even when idle, the server contradicted its own answer to some sentinels: ${contradicted.join(', ')}. Its cache may be wrong; check it with parity.`,
    broken > 0 && `${plural(broken, 'sentinel')} got an error that no overload explains. ${error}`,
    collapses.unchecked > 0 &&
      `${formatCount(collapses.unchecked)} of the replies collapsed, and the idle server could not be asked for them again.`,
    isByText &&
      counts.swapped >= LEAST_SWAPPED_SENTINELS &&
      counts.swapped > MAX_DIFFERING * counts.judged &&
      `Under load, ${formatCount(counts.swapped)} of ${plural(counts.judged, 'sentinel')} differed from the idle server's answer, and no logprobs show that those were ties.`,
    unexplained.size > 0 &&
      `Under load, ${plural(unexplained.size, 'sentinel')} got an answer that differs from its first word on. The server gives no logprobs, so that may be a near tie or a wrong answer. Give a verify-reference from a library to tell.`,
  ]);
}

function faultsIn(
  { sender, sentinels, replies, collapses: { blamed } }: Evidence,
  judgedBy: Verification['judged_by'],
): string[] {
  const { judged = 0, wrong = 0, swapped = 0 } = sender?.counts ?? {};
  const { checked = 0, drifted = 0, drift = 0 } = sender?.positions ?? {};
  const { maxDrift = Number.POSITIVE_INFINITY } = sentinels ?? {};
  const isSwappedWidely = (sender?.swapped.size ?? 0) >= LEAST_SWAPPED_SENTINELS;
  return compact([
    wrong > 0 && `${formatCount(wrong)} of ${plural(judged, 'sentinel')} got a wrong answer.`,
    replies.leaked > 0 &&
      `In ${plural(replies.leaked, 'case')}, a reply held another request's marker.`,
    blamed > 0 &&
      `${formatCount(blamed)} of ${formatCount(replies.read)} replies collapsed, and the idle server's answers to them do not.`,
    isSwappedWidely &&
      swapped > MAX_SWAPS[judgedBy] * checked &&
      `Over ${formatPercent(MAX_SWAPS[judgedBy])} of the sentinels' positions were swapped, too many for chance.`,
    drifted >= LEAST_DRIFTED &&
      drift > maxDrift * drifted &&
      `The sentinels' logprobs drift by ${(drift / drifted).toFixed(2)} on average, and ${maxDrift.toFixed(2)} is allowed.`,
  ]);
}
