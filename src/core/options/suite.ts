/** The keys at the top of a suite, and those of its workloads. */

import * as z from 'zod';
import { isObject } from '../base/json.ts';
import { EVAL, parity } from './checks.ts';
import { RELATIVE_GATES } from './gates.ts';
import { either, keysOf, name, oneOrMore } from './keys.ts';
import { type Given, group, type OptionsAt, option, optionsAt } from './option.ts';
import { PROCESS } from './process.ts';
import { LAYERS, LIFECYCLE, server } from './server.ts';
import { type SharedAt, sharedAt } from './shared.ts';
import { SLURM, SLURM_QUEUE } from './slurm.ts';
import { text } from './values.ts';
import { scenario } from './workload.ts';

const STORED_GATES = group('Gates', ['gates'], {
  stored: option(
    keysOf(RELATIVE_GATES),
    'With baseline: [SERVER, history], the gates against the stored one. The others are against the server.',
  ),
});

export const SUITE_GATES = group('Layers', ['suite', 'workload'], {
  gates: option(keysOf({ ...sharedAt('gates'), ...STORED_GATES }), 'The keys of the gates.'),
});

const workloadKeys = keysOf({ ...sharedAt('workload'), ...SUITE_GATES, load: LAYERS.load });

export type WrittenWorkload = z.output<typeof workloadKeys>;

const workload: z.ZodType<WrittenWorkload> = either(
  isObject,
  workloadKeys,
  scenario.transform((only) => ({ scenario: only })),
);

export const SUITE = group('The suite', ['suite'], {
  servers: option(z.record(name, server), 'The servers, by name.'),
  workloads: option(
    z.record(name, workload),
    'The workloads, by name. Each is a map, or only a scenario.',
  ),
  baseline: option(
    oneOrMore(text),
    'A server, stored runs, commit:REF, published or history. Or a server and one of the others.',
  ),
  shared: option(oneOrMore(text), "Untracked paths that another commit's checkout may use too."),
  parity: option(oneOrMore(parity), 'One parity check, or a list of them.'),
  evals: option(z.record(name, keysOf(EVAL)), 'The evals, by name.'),
  slurm: option(keysOf({ ...SLURM, ...SLURM_QUEUE }), 'What each job asks of Slurm.'),
});

export type WrittenSuite = Given<
  typeof SUITE & SharedAt<'suite'> & OptionsAt<'suite', (typeof INHERITED)[number]>
>;

/** Servers and workloads inherit these keys from the top of the suite. */
const INHERITED: [typeof LIFECYCLE, typeof PROCESS, typeof LAYERS, typeof SUITE_GATES] = [
  LIFECYCLE,
  PROCESS,
  LAYERS,
  SUITE_GATES,
];

export const suiteShape: z.ZodType<WrittenSuite> = keysOf({
  ...SUITE,
  ...sharedAt('suite'),
  ...optionsAt('suite', INHERITED),
});
