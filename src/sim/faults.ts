import { UsageError } from '../core/base/errors.ts';
import { suggest } from '../core/base/suggest.ts';
import { parsePercent } from '../core/base/units.ts';

/** Lists what each fault does, and the share of requests that it affects by default. */
export const FAULTS = {
  'failed-requests': { share: 0.1, effect: 'answer HTTP 500' },
  throttled: { share: 0.1, effect: 'answer HTTP 429' },
  'stream-error': { share: 0.1, effect: 'send an error halfway, or in place of a whole reply' },
  truncated: { share: 0.1, effect: 'end the reply halfway' },
  stall: { share: 0.1, effect: 'fall silent halfway' },
  'empty-responses': { share: 0.1, effect: 'decode, but send no text' },
  'missing-results': { share: 0.1, effect: "leave out a batch's last vector or score" },
  'broken-results': { share: 0.1, effect: "give NaN for a batch's first vector or score" },
  'silent-tail': { share: 1, effect: 'hold back the last quarter of the text' },
  'buffered-stream': { share: 1, effect: 'send all events at the end' },
  'short-output': { share: 1, effect: 'stop halfway, whatever ignore_eos says' },
  'input-drift': { share: 1, effect: 'pad the prompt by a tenth' },
  'cache-hits': { share: 1, effect: 'find half of the prompt in the cache' },
  'token-mismatch': { share: 1, effect: 'count each prompt twice in /metrics' },
  drift: { share: 1, effect: 'make every later step 1% slower' },
  'runner-up': { share: 1, effect: 'take the second-best token' },
  'estimated-tokens': { share: 1, effect: 'send no usage' },
  'wrong-under-load': { share: 0.05, effect: 'answer with other weights, in a batch of 8 or more' },
  'crossed-replies': {
    share: 0.05,
    effect: "quote another request's prompt, in a batch of 8 or more",
  },
  collapse: { share: 0.05, effect: 'repeat one token, in a batch of 8 or more' },
  'wrong-template': { share: 1, effect: 'leave the end of each message out of the template' },
  'no-system-prompt': { share: 1, effect: 'drop system messages' },
  'short-memory': { share: 1, effect: 'see only the last 1,024 tokens of a prompt' },
  'stale-cache': { share: 1, effect: 'answer with other weights after a cache hit' },
  quantised: { share: 1, effect: 'move each logprob by up to 0.5' },
  'no-logprobs': { share: 1, effect: 'send no logprobs' },
  'missed-calls': { share: 0.5, effect: 'answer in text where a tool should be called' },
  'broken-arguments': {
    share: 0.5,
    effect: "cut off the last brace of a call's arguments or of JSON",
  },
  'wrong-arguments': { share: 0.5, effect: 'leave every field out of them' },
  'streamed-calls': { share: 1, effect: "lose the first piece of a call's arguments in a stream" },
  'leaked-markup': { share: 0.5, effect: "leave a call's markup in the content" },
} as const;

/** These strike only while the engine holds this many requests. */
export const UNDER_LOAD = {
  requests: 8,
  faults: ['wrong-under-load', 'crossed-replies', 'collapse'],
} as const;

/** These are faults of the model or its template, so they strike a request for one token too. */
export const OF_THE_MODEL = [
  'wrong-template',
  'no-system-prompt',
  'short-memory',
  'quantised',
  'no-logprobs',
] as const;

export type Fault = keyof typeof FAULTS;
export type FaultShares = Partial<Record<Fault, number>>;

/** Reads `silent-tail` or `silent-tail=40%`. */
export function parseFault(text: string): [Fault, number] {
  const [name = '', share] = text.split('=');
  if (!Object.hasOwn(FAULTS, name)) {
    throw new UsageError(`there is no fault "${name}". ${suggest(name, Object.keys(FAULTS))}`);
  }
  const fault = name as Fault;
  return [fault, share === undefined ? FAULTS[fault].share : parsePercent(share)];
}

/** Gives the faults of the nth request, counted from 1. Faults are evenly spaced, so that their shares are exact. */
export function faultsOf(nth: number, shares: FaultShares): Set<Fault> {
  const strikesBy = (count: number, share: number): number => Math.floor(count * share + 1e-9);
  const striking = Object.entries(shares).filter(
    ([, share]) => strikesBy(nth, share) > strikesBy(nth - 1, share),
  );
  return new Set(striking.map(([fault]) => fault as Fault));
}
