/** Turns the replies to each case into rates, and judges each against its limit. */

import type { ToolCallOptions } from '../../core/options/parity.ts';
import { TOOL_RATES, type ToolRate, type ToolRateName } from '../../core/schema/checks.ts';
import type { RecordedCase, ToolReply } from '../../core/schema/reference.ts';
import { estimateShare, judgeEstimate } from '../../core/stats/clustered.ts';

/** These hold where there is no reference. The first two depend most on the model, and least on the server. */
const USUAL_LIMITS: Record<ToolRateName, number> = {
  called: 0.8,
  refrained: 0.5,
  parsed: 0.95,
  fitted: 0.9,
  streamed: 0.95,
  leaked: 0.05,
};

/** A rate may be this much worse than the reference's own. */
const MARGIN = 0.05;

/** `expected` says of each of the reference's replies whether it made a call. */
type Samples = (replies: ToolReply[], expected: (reply: ToolReply) => boolean[]) => boolean[];

const SAMPLES: Record<ToolRateName, Samples> = {
  called: (replies, expected) =>
    replies.flatMap((reply) =>
      expected(reply)
        .filter(Boolean)
        .map(() => reply.called),
    ),
  refrained: (replies, expected) =>
    replies.flatMap((reply) =>
      expected(reply)
        .filter((isCall) => !isCall)
        .map(() => !reply.called),
    ),
  parsed: (replies) => replies.flatMap(({ parsed }) => parsed ?? []),
  fitted: (replies) => replies.flatMap(({ fitted }) => fitted ?? []),
  streamed: (replies) => agreements(replies, true),
  leaked: (replies) => replies.map(({ leaked }) => leaked),
};

/** Compares each whole reply with each streamed one, or with each other whole one. Plain text is not compared. */
function agreements(replies: ToolReply[], isAcross: boolean): boolean[] {
  if (replies.every(({ parsed }) => parsed === undefined)) return [];
  return replies
    .filter(({ streamed }) => !streamed)
    .flatMap((whole) =>
      replies
        .filter((other) => other !== whole && other.streamed === isAcross)
        .map((other) => other.output === whole.output),
    );
}

export function ratesOf(
  tried: RecordedCase[],
  reference: RecordedCase[] | undefined,
  limits: ToolCallOptions['toolLimits'] = {},
): ToolRate[] {
  const samplesOf = (name: ToolRateName, cases: RecordedCase[]): boolean[][] =>
    cases.map(({ replies, expects_call }, at) =>
      // A reply of the reference is held against its others, which shows how often it agrees with itself.
      SAMPLES[name](replies, (reply) => {
        const others = reference?.[at]?.replies.filter((other) => other !== reply);
        return (
          others?.map(({ called }) => called) ?? (expects_call === undefined ? [] : [expects_call])
        );
      }),
    );
  const ownAgreement = estimateShare(
    tried.map(({ replies }) => agreements(replies, false)),
    'group',
  );

  return TOOL_RATES.flatMap((name): ToolRate[] => {
    const offers = (cases: RecordedCase[]): boolean[][] =>
      samplesOf(name, cases).map((own, at) =>
        name === 'refrained' && !cases[at]?.tools ? [] : own,
      );
    const samples = offers(tried);
    const estimate = estimateShare(samples, 'group');
    if (!estimate) return [];

    const isCeiling = name === 'leaked';
    const theirs = reference && estimateShare(offers(reference), 'group')?.value;
    let usual = theirs === undefined ? USUAL_LIMITS[name] : theirs + (isCeiling ? MARGIN : -MARGIN);
    // A server that differs from itself cannot be expected to agree more often when it streams.
    if (name === 'streamed') usual = Math.min(usual, (ownAgreement?.value ?? 1) - MARGIN);
    const limit = limits[name] ?? Math.min(1, Math.max(0, usual));
    return [
      {
        name,
        ...estimate,
        samples: samples.filter((own) => own.length > 0).length,
        reference: theirs,
        limit,
        outcome: judgeEstimate(estimate, limit, isCeiling ? 'ceiling' : 'floor'),
        missed: samples.flatMap((own, at) => (own.includes(isCeiling) ? at : [])),
      },
    ];
  });
}

/** Whether the whole replies all agree, and no streamed one agrees with them. */
export function isSplit(replies: ToolReply[]): boolean {
  const across = agreements(replies, true);
  return across.length > 0 && !across.includes(true) && !agreements(replies, false).includes(false);
}
