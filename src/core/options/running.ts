/** Which cells run, how often, and what becomes of their results. */

import * as z from 'zod';
import { UsageError } from '../base/errors.ts';
import type { FailOn } from '../schema/comparison.ts';
import { group, option } from './option.ts';
import {
  choice,
  flag,
  folderPath,
  LIST,
  listOf,
  nameList,
  parsed,
  parseRange,
  repeated,
  splitNames,
  text,
  withSyntax,
} from './values.ts';

const MAX_REPEATS = 100;

function readConditions(items: string[]): Record<string, string[]> {
  const conditions = new Map<string, string[]>();
  for (const item of items) {
    const [, key, values] = /^([^=]+)=(.+)$/.exec(item) ?? [];
    if (!key || !values) throw new UsageError('write a key and values, like concurrency=1,4.');
    conditions.set(key, [...(conditions.get(key) ?? []), ...splitNames([values])]);
  }
  return Object.fromEntries(conditions);
}

const conditions = withSyntax(z.record(z.string(), z.array(text)), {
  value: '<key=values>',
  isRepeatable: true,
  read: readConditions,
});

export const SELECTION = group('Settings and filters', ['run', 'plan', 'ci matrix', 'ci merge'], {
  profiles: option(nameList, "Lay these of the suite's profiles over it.", { flag: 'profile' }),
  set: option(repeated(text, '<path=value>'), 'Change one value, like load.requests=20.'),
  baselineStore: option(folderPath, 'The store that holds history and published runs.', {
    otherwise: 'out',
  }),
  against: option(
    text,
    'Also measure the servers as they are at this commit, or main..., as the baseline.',
    {
      value: '<ref>',
    },
  ),
  changedSince: option(text, 'Only what has changed since a commit, main... or published.', {
    value: '<ref>',
  }),
  only: option(
    choice(['cells', 'checks']),
    'Only one part. Checks are parity, evals and acceptance.',
  ),
  servers: option(nameList, 'Only these servers, as globs.', { flag: 'server' }),
  workloads: option(nameList, 'Only these workloads, as globs.', { flag: 'workload' }),
  where: option(conditions, 'Only cells with this concurrency, rate, matrix variable or label.'),
});

const repeats = withSyntax(
  parsed((range) => parseRange(range, MAX_REPEATS)),
  { value: '<n>' },
);

function switchOrText(value: string): z.ZodType<boolean | string, boolean | string> {
  return withSyntax(z.union([z.boolean(), text]), { value });
}

export const RUNNING = group('Running', ['run'], {
  repeats: option(
    repeats,
    'Trials of each cell. A range like 3..10 goes on until the gates are decided.',
    {
      places: ['bench', 'run', 'plan', 'ci merge', 'suite'],
      otherwise: '1, or 3..30 for a gate that needs an interval',
    },
  ),
  order: option(choice(['alternate', 'grouped']), 'grouped launches each server only once.', {
    places: ['suite'],
    default: 'alternate',
  }),
  resume: option(
    switchOrText('[run]'),
    'Run only what is missing from that run, or from the latest one like this.',
    {
      places: ['bench', 'run'],
    },
  ),
  reuse: option(
    switchOrText('[store]'),
    'Take over valid results with the same fingerprint, hardware and versions.',
  ),
  publish: option(flag, "Make the run's cells the official ones, if it exits 0.", {
    places: ['run', 'ci merge'],
  }),
  force: option(flag, 'With publish: accept the results even if the run does not exit 0.', {
    places: ['run', 'ci merge'],
  }),
  failFast: option(flag, 'Stop at the first cell that fails.', {
    places: ['bench', 'run', 'suite'],
  }),
  canary: option(flag, 'Measure the cheapest cell first, and stop if it fails.', {
    places: ['run', 'suite'],
  }),
});

const failOn = listOf((item) => {
  const word = (['inconclusive', 'suspect', 'none'] as const).find(
    (known) => known === item.toLowerCase(),
  );
  if (!word) throw new UsageError(`"${item}" is not one of inconclusive, suspect, none.`);
  return [word];
})
  .refine((words) => words.length === 1 || !words.includes('none'), 'none stands alone.')
  .transform((words): FailOn[] => words.filter((word) => word !== 'none'));

export const OUTPUT = group(
  'Output',
  ['bench', 'run', 'plan', 'compare', 'parity check', 'ci matrix', 'ci merge'],
  {
    out: option(folderPath, 'The store.', { default: 'results' }),
    failOn: option(
      withSyntax(failOn, LIST),
      'What else exits 3: inconclusive gates, suspect cells, both, or none.',
      {
        places: ['bench', 'run', 'compare', 'ci merge', 'suite'],
        default: 'inconclusive',
      },
    ),
  },
);
