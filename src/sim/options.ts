import { option, type Resolved } from '../core/options/option.ts';
import {
  count,
  decimal,
  duration,
  listOf,
  nameList,
  percent,
  text,
  withSyntax,
} from '../core/options/values.ts';
import { type FaultShares, parseFault } from './faults.ts';

const faults = withSyntax(
  listOf((item) => [parseFault(item)]).transform((all): FaultShares => Object.fromEntries(all)),
  { value: '<name[=percent]>', isRepeatable: true },
);

export const SIM = {
  host: option(text, 'The address to listen on.', { value: '<address>', default: '127.0.0.1' }),
  port: option(count(0, 65_535), 'The port. 0 picks a free one.', { default: 8000 }),
  model: option(text, "The model's name.", { value: '<name>', default: 'sim' }),
  adapters: option(nameList, 'Further names that it serves, as LoRA adapters are.'),
  prefill: option(duration, 'The time for each prompt token.', { default: '50us' }),
  decode: option(duration, 'The time for each step.', { default: '5ms' }),
  decodePerRequest: option(duration, 'The time that each request adds to a step.', {
    default: '100us',
  }),
  jitter: option(
    percent.refine((share) => share >= 0 && share <= 1, 'must be from 0% to 100%.'),
    'Each step takes up to this much more or less.',
    { default: '0%' },
  ),
  seed: option(count(0, Number.MAX_SAFE_INTEGER), 'Decides the jitter.', { default: 0 }),
  maxBatch: option(count(1, 100_000), 'Further requests queue.', { default: 32 }),
  context: option(count(2, 10_000_000), 'The context, in tokens.', { default: 32_768 }),
  cacheTokens: option(count(0, 100_000_000), 'The size of the prefix cache.', {
    default: 1_000_000,
  }),
  weights: option(count(0, 1_000_000_000), 'Other weights give other text.', { default: 0 }),
  draftTokens: option(count(0, 1000), 'Decode speculatively.', { default: 0 }),
  acceptanceLength: option(decimal(1, 1001), 'Tokens for each step.', {
    otherwise: '1 + half the drafts',
  }),
  syntheticAcceptanceLength: option(decimal(1, 1001), 'Force another length, as real engines can.'),
  toolCallParser: option(text, 'Swallow the last quarter of each stream, and 4% of streams whole.'),
  fault: option(faults, 'A fault, like silent-tail or throttled=2%.'),
};

export type SimOptions = Resolved<typeof SIM>;
