/** Gives the figures of speculative decoding that `vllm bench serve` takes from the server's counters. */

import type { JsonObject } from '../../core/base/json.ts';
import type { Metrics } from '../../core/schema/metrics.ts';
import { vllm } from '../../measure/engines/vllm.ts';
import { positionsOf } from '../../measure/transport/draft-positions.ts';

const { drafts, draftTokens, acceptedTokens, verifiedTokens, acceptedByPosition } = vllm.metrics;

export const SPECULATION_COUNTERS = [
  drafts,
  draftTokens,
  acceptedTokens,
  verifiedTokens,
  acceptedByPosition,
].flat();

/** As in vLLM, the whole rate is a percentage, a position's is a share, and a missing counter is 0. */
export function speculationOf({ counter = {}, acceptance_length }: Metrics): JsonObject {
  const growthOf = ([name = '']: string[]): number => counter[name] ?? 0;
  const length = { spec_decode_acceptance_length: acceptance_length };
  if (!growthOf(drafts) || !growthOf(draftTokens)) return length;

  const positions = acceptedByPosition.flatMap((name) =>
    positionsOf(name, (one) => counter[one] !== undefined),
  );
  return {
    spec_decode_acceptance_rate: (100 * growthOf(acceptedTokens)) / growthOf(draftTokens),
    ...length,
    spec_decode_num_drafts: growthOf(drafts),
    spec_decode_draft_tokens: growthOf(draftTokens),
    spec_decode_accepted_tokens: growthOf(acceptedTokens),
    spec_decode_verified_tokens: growthOf(verifiedTokens),
    spec_decode_per_position_acceptance_rates: positions.map(
      (name) => growthOf([name]) / growthOf(drafts),
    ),
  };
}
