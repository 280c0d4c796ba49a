/** Chooses how many tokens the harness may ask for, where a task sets no limit of its own. */

import { findModel } from '../../measure/server/identify.ts';
import { readCatalogue } from '../../measure/transport/catalogue.ts';
import type { Subject } from '../parity/client.ts';

/** InferenceX's limit. The harness's own 256 tokens cut a reasoning model off before its answer. */
const MOST_TOKENS = 16_384;

/** This much of the context is left for the prompt and its examples. */
const PROMPT_TOKENS = 4096;

/** A server that does not list its context is taken to have this one. */
const ASSUMED_CONTEXT_TOKENS = 8192;

/** Engines refuse a request whose prompt and limit together exceed the context. */
export async function replyLimitOf(
  { endpoint, dialect, model }: Subject,
  signal: AbortSignal,
): Promise<number> {
  const listed = findModel(await readCatalogue(endpoint, signal), dialect, model);
  const context = listed?.contextTokens ?? ASSUMED_CONTEXT_TOKENS;
  // A short context cannot spare that much for the prompt, so the reply gets a quarter of it.
  return Math.min(MOST_TOKENS, Math.max(context - PROMPT_TOKENS, Math.ceil(context / 4)));
}
