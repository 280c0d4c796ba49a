/** What is sent: the options that `bench` and a suite's workloads share. */

import * as z from 'zod';
import { UsageError } from '../base/errors.ts';
import { parseCount, parseDuration, parsePercent } from '../base/units.ts';
import { APIS } from '../schema/apis.ts';
import { CONTENT, PART_REQUESTS } from './content.ts';
import { keysOf, name } from './keys.ts';
import { type Given, group, mapOf, option } from './option.ts';
import { parseScenario } from './scenario.ts';
import { SESSIONS } from './sessions.ts';
import {
  choice,
  count,
  decimal,
  duration,
  filePath,
  flag,
  pairs,
  parsed,
  percent,
  positiveDuration,
  text,
  withSyntax,
} from './values.ts';

const MAX_TOKENS = 10_000_000;

export const scenario = withSyntax(parsed(parseScenario), { value: '<lengths>' });

const share = withSyntax(
  percent.refine((value) => value <= 1, 'must be at most 100%.'),
  { value: '<percent>' },
);
const headerName = z.string().regex(/^[\w-]+$/, 'write the name of a header, like X-Session-Id.');

const prefix = parsed((written): { share?: number; tokens?: number } => {
  if (!written.endsWith('%')) return { tokens: parseCount(written, 1, MAX_TOKENS) };
  if (parsePercent(written) > 1) throw new UsageError('must be at most 100%.');
  return { share: parsePercent(written) };
});

const window = parsed((written) => {
  const [from, to] = written.includes('..') ? written.split('..') : ['', written];
  const [from_ms = 0, to_ms] = [from, to].map((bound) =>
    bound?.trim() ? parseDuration(bound) : undefined,
  );
  if (to_ms !== undefined && to_ms <= from_ms)
    throw new UsageError(`the window "${written}" is empty.`);
  return { from_ms, to_ms };
});

/** The parts of a row that `field` can point to. */
const MAPPED_FIELDS = [
  ...['request', 'prompt', 'system', 'tools', 'images', 'reply', 'api', 'model', 'stream'],
  ...['input-tokens', 'output-tokens', 'time', 'session'],
] as const;
export type MappedField = (typeof MAPPED_FIELDS)[number];

const fields = pairs(z.partialRecord(z.enum(MAPPED_FIELDS), text), 'prompt=request.body.messages');

const PART = ['bench', 'workload', 'mix part'] as const;

export const SCENARIO = group('Generated prompts', PART, {
  scenario: option(
    scenario,
    'Tokens in and out: D(in,out), N(mean,sd)/(mean,sd) or U(min,max)/(min,max). D(in) for embeddings and rerank.',
  ),
  tools: option(count(1, 128), 'Send this many tool definitions, and later turns as tool results.'),
  prefix: option(prefix, 'The part of each prompt that is shared, like 50% or a number of tokens.'),
  prefixes: option(count(1, 1_000_000), 'How many different prefixes there are.', { default: 1 }),
});

export const DATASET = group('Datasets and traces', PART, {
  dataset: option(
    filePath,
    "Prompts, conversations, a log, a trace or agents' sessions, in place of a scenario.",
  ),
  replies: option(filePath, "The output file of an OpenAI batch, for its replies' lengths."),
  fields: option(fields, 'Where a row keeps something, like prompt=request.body.messages.', {
    flag: 'field',
    value: '<name=path>',
  }),
  window: option(window, 'Only this stretch of a trace, like 10m..20m.', { value: '<from..to>' }),
  scale: option(decimal(0.0001, 1000), "Multiply the file's lengths.", { default: 1 }),
  outputTokens: option(count(1, MAX_TOKENS), 'The length of every reply.', {
    otherwise: "the file's, or 256",
  }),
  blockTokens: option(count(1, MAX_TOKENS), 'Tokens for each hash id.', {
    otherwise: "512, or 16 in Bailian's traces",
  }),
  timeUnit: option(
    choice(['s', 'ms', 'us', 'ns', 'd']),
    "The unit of a trace's times; d is for a spreadsheet's dates.",
    {
      otherwise: 'by its format',
    },
  ),
  dropOver: option(count(2, MAX_TOKENS), 'Leave out rows with a request of more tokens.'),
  skipBadRows: option(flag, 'Leave out rows that cannot be parsed.'),
  shuffle: option(flag, 'Send the rows in an order that the seed decides.'),
});

export const CONVERSATIONS = group('Conversations', PART, {
  turns: option(count(1, 1000), 'Turns of each conversation. For a dataset, at most.', {
    otherwise: '1, or all',
  }),
  think: option(duration, 'The pause between a reply and the next turn.'),
});

export const DOCUMENTS = group('The long-document test', ['bench', 'workload'], {
  documents: option(
    count(1, 100_000),
    'Send this many documents in a cold round, and then in warm ones.',
  ),
  warmRounds: option(count(1, 100), 'How many warm rounds there are.', { default: 2 }),
  warmOrder: option(choice(['tiled', 'interleaved', 'shuffled']), 'The order of warm requests.', {
    default: 'tiled',
  }),
  misses: option(share, 'The warm requests that get a new document.', { default: '0%' }),
});

export const MIX_WEIGHT = group('Whole workloads', ['mix part'], {
  weight: option(decimal(0.000001, 1_000_000), "The part's share, against the other weights.", {
    default: 1,
  }),
});

export const PART_OPTIONS = { ...SCENARIO, ...DATASET, ...CONVERSATIONS };
const MIX_PART = { ...PART_OPTIONS, ...CONTENT, ...PART_REQUESTS, ...MIX_WEIGHT };

const PART_SYNTAX = new RegExp(`^(?:([\\d.]+):)?(?:(${APIS.join('|')}):)?(.*)$`, 'is');

/** Reads `3:D(100,256)`, `1:chats.jsonl` or `2:embeddings:D(200)`. */
function readMix(items: string[]): object {
  const parts = items.map((item) => {
    const [, weight, api, part = ''] = PART_SYNTAX.exec(item) ?? [];
    const kind = /^\s*[dnu]\s*\(/i.test(part) ? 'scenario' : 'dataset';
    return [api ? `${api}:${part}` : part, { weight, api, [kind]: part }] as const;
  });
  if (new Map(parts).size < parts.length) throw new UsageError('a part is given twice.');
  return Object.fromEntries(parts);
}

const mix = withSyntax(z.record(text, mapOf(MIX_PART)), {
  value: '<weight:workload>',
  isRepeatable: true,
  read: readMix,
});

export const WHOLE_WORKLOAD = group('Whole workloads', ['bench', 'workload'], {
  mix: option(
    mix,
    "Parts that are sent in proportion, like 3:chats.jsonl and '1:embeddings:D(200)'.",
    {
      parseInSuite: z.record(name, keysOf(MIX_PART)),
    },
  ),
  filler: option(text, 'What fills prompts: random, natural, or a file of text.', {
    default: 'random',
  }),
  verbatim: option(flag, 'Never put a tag before a text that is sent again.'),
  sessionHeader: option(headerName, "A header with each conversation's id, for sticky routing.", {
    value: '<name>',
  }),
  search: option(
    choice(['rate', 'concurrency']),
    'Find the highest load that meets max, min and slo. A range of loads is its floor and ceiling.',
  ),
  searchTime: option(
    positiveDuration,
    'End a search after this long, with its warm-up and repeats.',
    {
      otherwise: 'no limit',
    },
  ),
});

export const WORKLOAD_OPTIONS = {
  ...PART_OPTIONS,
  ...CONTENT,
  ...SESSIONS,
  ...DOCUMENTS,
  ...WHOLE_WORKLOAD,
};

export type PartOptions = Given<typeof PART_OPTIONS>;
export type WorkloadOptions = Given<typeof WORKLOAD_OPTIONS>;
