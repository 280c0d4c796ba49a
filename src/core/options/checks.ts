/** The keys of a suite that check whether servers are right. */

import * as z from 'zod';
import { isObject } from '../base/json.ts';
import { CHECKED_APIS } from '../schema/apis.ts';
import { SPECULATING_ENGINES } from '../schema/settings.ts';
import { either, keysOf, oneOrMore } from './keys.ts';
import { type Given, group, option } from './option.ts';
import { args, command, env } from './process.ts';
import { sharedAt } from './shared.ts';
import { choice, count, decimal, flag, percent, positiveDuration, text } from './values.ts';

const servers = option(oneOrMore(text), 'The servers to check, as globs.', { otherwise: 'all' });

export const RECORD_SOURCE = group('Recording a reference', ['parity.record'], {
  server: option(text, 'Record from this server of the suite, or from its matching row.'),
  baseline: option(flag, 'Record from the same server at the commit of --against or --good.'),
});

export const SUITE_PARITY = group('Parity in a suite', ['parity'], {
  reference: option(text, 'A file that `parity record` wrote.'),
  record: option(
    keysOf({ ...sharedAt('parity.record'), ...RECORD_SOURCE }),
    'Records a fresh reference first, from a library or a server.',
  ),
  servers,
});

export const parity = keysOf({ ...SUITE_PARITY, ...sharedAt('parity') });

export const minimums = z.record(z.string(), decimal(0, 1_000_000));

export const EVAL = group('Under each of `evals`', [], {
  thresholds: option(either(isObject, minimums, text), 'A file, or the least score of each task.'),
  tasks: option(oneOrMore(text), "The harness's tasks.", { otherwise: 'those of the thresholds' }),
  metric: option(text, 'The score that must reach the threshold.', { default: 'exact_match' }),
  command: option(command, 'Writes results*.json under $RESULTS.', {
    otherwise: 'lm-evaluation-harness',
  }),
  args: option(args, 'Further flags of the command.'),
  env: option(env, 'Further variables of the command.'),
  python: option(text, 'The Python that has the harness.', { default: 'python3' }),
  api: option(choice(CHECKED_APIS), 'The API that the harness calls.', { default: 'chat' }),
  concurrency: option(count(1, 10_000), 'Requests that the harness sends at once.', { default: 8 }),
  timeout: option(positiveDuration, 'The limit for the whole eval.', { default: '4h' }),
  servers,
});

export const ACCEPTANCE = group('The acceptance check', ['speculative.gate'], {
  tolerance: option(percent, 'How far the real length may be from the golden one.', {
    default: '5%',
  }),
  prompts: option(text, 'The dataset that the golden length was measured on.', {
    otherwise: '40 that are built in',
  }),
  maxTokens: option(count(1, 1_000_000), 'Tokens for each prompt.', { default: 1024 }),
  concurrency: option(count(1, 1024), 'Requests at once.', { default: 8 }),
  temperature: option(decimal(0, 100), 'Golden lengths are measured at 1.', { default: 1 }),
});

const gate = either(isObject, keysOf({ ...ACCEPTANCE, ...sharedAt('speculative.gate') }), flag);

export const SPECULATIVE = group('Under `speculative`', [], {
  golden: option(text, 'A file of acceptance lengths, by model, thinking and draft tokens.'),
  model: option(text, "The golden file's model, where it has several."),
  thinking: option(flag, "Which of the golden file's two curves applies."),
  engine: option(choice(SPECULATING_ENGINES), 'The engine, where the command does not show it.'),
  draftTokens: option(count(1, 1000), 'The draft tokens, where args do not show them.'),
  synthetic: option(flag, 'Throughput runs get the golden length.', { default: true }),
  gate: option(gate, "The check of the real server's acceptance, or false."),
});

export const THROUGHPUT = group('Under `throughput`', [], {
  dropArgs: option(oneOrMore(text), 'The args to leave out, where the server has them.'),
  keepParsers: option(flag, 'Keep tool and reasoning parsers under synthetic acceptance.'),
  args: option(args, 'The args to add.'),
  env: option(env, 'The variables to add.'),
});

export type WrittenParity = z.output<typeof parity>;
export type WrittenSpeculative = Given<typeof SPECULATIVE>;
