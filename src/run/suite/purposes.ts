/** Derives two variants of a server: one for measuring throughput, and the real one for checks. */

import { resolve } from 'node:path';
import { omit } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { lookupIn, unexpanded } from '../../core/base/variables.ts';
import { SPECULATIVE, type WrittenSpeculative } from '../../core/options/checks.ts';
import { withDefaults } from '../../core/options/option.ts';
import type { WrittenServer } from '../../core/options/server.ts';
import {
  type Arguments,
  expandArgument,
  flagFor,
  type ProcessSpec,
  type ServerSpec,
} from '../../core/schema/server.ts';
import { SPECULATING_ENGINES } from '../../core/schema/settings.ts';
import { ENGINES } from '../../measure/engines/engines.ts';
import { type Speculation, USUAL_PARSER_FLAGS } from '../../measure/engines/speculation.ts';
import { goldenLength } from './data-files.ts';
import { commandHas, keyOf } from './flags.ts';
import { withoutParsers } from './parsers.ts';

export interface Purposes {
  throughput: ServerSpec;
  real: ServerSpec;
  goldenLength?: number;
  /** This equals the golden length if the throughput variant uses synthetic acceptance. */
  syntheticLength?: number;
}

export function withSpeculation(
  spec: ServerSpec,
  written: WrittenSpeculative,
  folder: string,
  { keepParsers }: WrittenServer['throughput'] = {},
): Purposes {
  if (!written.golden) throw new UsageError('speculative needs a golden file.');
  const workers = findWorkers(spec, written);
  // In a split deployment the decode worker comes after the prefill worker.
  const draftTokens =
    written.draftTokens ?? workers.findLast((worker) => worker.draftTokens)?.draftTokens;
  if (!draftTokens)
    throw new UsageError('its args do not show the number of draft tokens. Add draft-tokens.');

  const length = goldenLength(resolve(folder, written.golden), written, draftTokens);
  const change = (
    how: (engine: Speculation, process: ProcessSpec) => Partial<ProcessSpec>,
  ): ServerSpec => ({
    ...spec,
    processes: spec.processes.map((process) => {
      const worker = workers.find(({ name }) => name === process.name);
      return worker
        ? { ...process, ...how(worker.engine, { ...process, args: worker.args }) }
        : process;
    }),
  });
  const real = change((engine, process) => engine.real(process));
  if (!withDefaults(SPECULATIVE, written).synthetic)
    return { throughput: real, real, goldenLength: length };

  if (workers.length === 0)
    throw new UsageError(
      'synthetic acceptance needs a command that starts a known engine. Add engine, or "synthetic: false".',
    );
  const synthetic = change((engine, process) => engine.synthetic(process, length));
  const parserFlags = workers.reduce(
    (flags, { engine }) => Object.assign(flags, engine.parserFlags),
    { ...USUAL_PARSER_FLAGS },
  );
  const throughput = keepParsers ? synthetic : withoutParsers(synthetic, parserFlags);
  return { throughput, real, goldenLength: length, syntheticLength: length };
}

interface Worker {
  name: string;
  engine: Speculation;
  args: Arguments;
  draftTokens?: number;
}

/**
 * The workers are the processes whose flags give a number of draft tokens. If none does, they are
 * all that start a known engine, except that the last of several is taken to be a router.
 */
function findWorkers({ processes }: ServerSpec, written: WrittenSpeculative): Worker[] {
  const known = processes.flatMap(({ name, command, env, args: own, container }): Worker[] => {
    const engineName =
      written.engine ??
      SPECULATING_ENGINES.find((candidate) =>
        ENGINES[candidate].command.test(`${command} ${container?.image}`),
      );
    if (!engineName) return [];

    const engine = ENGINES[engineName].speculation;
    const lookup = lookupIn(env, unexpanded);
    const isSpeculative = (flag: string): boolean => /spec|draft|synthetic/.test(flag);
    const args = Object.fromEntries(
      Object.entries(own).map(([flag, value]) =>
        isSpeculative(flag) ? [keyOf(flag), expandArgument(value, lookup)] : [flagFor(flag), value],
      ),
    );
    return [{ name, engine, args, draftTokens: Number(engine.draftTokens?.(args)) || undefined }];
  });
  const speculating = known.filter(({ draftTokens }) => draftTokens);
  if (speculating.length > 0) return speculating;
  return known.length > 1 ? known.filter(({ name }) => name !== processes.at(-1)?.name) : known;
}

/** Applies a server's `throughput` block, which drops or adds flags and variables. */
export function forThroughput(
  spec: ServerSpec,
  { dropArgs = [], args = {}, env }: NonNullable<WrittenServer['throughput']>,
): ServerSpec {
  // An absent flag is no mistake, so that one rule can serve several servers.
  const fixed = dropArgs.find((name) => spec.processes.some((own) => commandHas(own, name)));
  if (fixed)
    throw new UsageError(
      `"${fixed}" is in the command, so it cannot be dropped. Write it under args.`,
    );
  if (spec.processes.length !== 1 && Object.keys(args).length > 0) {
    throw new UsageError('args can be added only to a server with one command. Use env.');
  }

  const dropped = [...dropArgs, ...Object.keys(args)].map(keyOf);
  const isDropped = (flag: string): boolean => dropped.includes(keyOf(flag));
  const processes = spec.processes.map((process) => ({
    ...process,
    args: { ...omit(process.args, Object.keys(process.args).filter(isDropped)), ...args },
    env: { ...process.env, ...env },
  }));
  return { ...spec, processes };
}
