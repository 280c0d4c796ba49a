/** Finds out which of a server's APIs can be measured. */

import { ServerError, UsageError } from '../../core/base/errors.ts';
import type { FeatureResult } from '../../core/schema/diagnosis.ts';
import type { Failure } from '../../core/schema/record.ts';
import type { Generating } from '../../measure/server/generating.ts';
import type { Outcome } from '../../measure/transport/exchange.ts';
import { askQuestion, isRefusal, missing, type Prober, present, unknown } from './probes.ts';

/** An API's first token, or the error that `bench` would end with. */
export type Reached = Generating | ServerError | UsageError;

const TRIES = 3;

function isTimeout({ cause }: Failure): boolean {
  return cause.endsWith('timeout');
}

/**
 * A reply of one token does not show that a stream lasts, so this asks for a longer one. If that keeps
 * failing, the API gets its `fault`. A refusal is no fault, since the model's context may be short.
 */
export async function tryLongerReply(prober: Prober): Promise<Outcome | undefined> {
  for (let tries = 1; ; tries++) {
    const outcome = await askQuestion(prober);
    const { failure } = outcome;
    if (!failure || isRefusal(failure)) return outcome;
    if (tries === TRIES || isTimeout(failure)) {
      prober.server.fault = failure;
      return undefined;
    }
  }
}

export function resultOf(reached: Reached): FeatureResult {
  if (reached instanceof UsageError) return missing(reached.message);
  // The server was busy or loading, which says nothing of whether it has this API.
  if (reached instanceof ServerError) return unknown(reached.message);
  const { fault } = reached;
  if (!fault) return present('streamed a reply');
  const remedy = isTimeout(fault)
    ? 'If the server is only slow or busy, give a longer --timeout.'
    : "See the server's log, and that of any proxy before it.";
  return { ...missing(`its stream failed: ${fault.message}`), remedy };
}
