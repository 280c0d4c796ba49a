/** Turns jobs into the scripts that `sbatch` takes. */

import { chunk, mapValues, maxBy } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { UsageError } from '../../core/base/errors.ts';
import type { KnownSecrets } from '../../core/base/known-secrets.ts';
import { type Environment, expand, required } from '../../core/base/variables.ts';
import { PLAIN_WORD, type SlurmOptions } from '../../core/options/slurm.ts';
import type { PlannedServer } from '../../core/schema/run-plan.ts';
import { nodeCountOf } from '../../core/schema/server.ts';
import { serversStartedFor } from '../../run/plan.ts';
import type { Batch, Order } from './scheduler.ts';

/** Slurm's default `MaxArraySize` is 1,001. */
const MAX_ARRAY = 1000;

/** Slurm takes only one of these, as a flag or as the variable that stands for it. */
const MEMORY_REQUESTS = {
  mem: 'SBATCH_MEM_PER_NODE',
  'mem-per-cpu': 'SBATCH_MEM_PER_CPU',
  'mem-per-gpu': 'SBATCH_MEM_PER_GPU',
};

/** A size of 0 asks for all of a node's memory. */
function kibOf(size: string): number {
  const unit = /[kmgt]/i.exec(size)?.[0].toUpperCase() ?? 'M';
  return Number.parseFloat(size) * 1024 ** 'KMGT'.indexOf(unit) || Number.POSITIVE_INFINITY;
}

/** `--exclusive` grants all of a node's CPUs and GPUs, but only the cluster's default of memory. */
function withMemory(flags: Record<string, unknown>, env: Environment): Record<string, unknown> {
  const isGiven = Object.entries(MEMORY_REQUESTS).some(
    ([flag, variable]) => flags[flag] !== undefined || env[variable],
  );
  // With `exclusive=user` or `mcs`, other jobs may share the node.
  return flags.exclusive === true && !isGiven ? { ...flags, mem: 0 } : flags;
}

function countOf(gpus: string): string {
  return gpus.replace(/^.*:/, '');
}

/**
 * A server of another commit needs as many GPUs and nodes as it did then. The rest of what that
 * commit asked for, such as a partition, may no longer exist, so it comes from the working tree.
 */
function requestOf(
  { slurm, revision }: PlannedServer,
  byName: Map<string, PlannedServer>,
): SlurmOptions {
  if (!revision) return slurm;
  const { gpus, nodes } = slurm;
  return { ...byName.get(revision.server)?.slurm, gpus: gpus && countOf(gpus), nodes };
}

/**
 * A job's servers, and those that give it a parity reference, run one after another. So the job
 * asks for the most of each resource that any of them needs.
 */
function flagsOf(
  own: PlannedServer[],
  byName: Map<string, PlannedServer>,
): Record<string, unknown> {
  const servers = serversStartedFor(own).flatMap((name) => byName.get(name) ?? []);
  const all = servers.map((server) => requestOf(server, byName));
  const givenFor = <Key extends keyof SlurmOptions>(key: Key): NonNullable<SlurmOptions[Key]>[] =>
    all.map((options) => options[key]).filter((value) => value !== undefined && value !== null);
  const sole = (what: string, values: (string | undefined)[]): string | undefined => {
    const [value, other] = new Set(values.filter(Boolean));
    if (other)
      throw new UsageError(
        `${servers.map(({ name }) => name).join(' and ')} are compared, so they share a job, which cannot have two ${what}.`,
      );
    return value;
  };
  // GPUs are written as a count, or as a kind and a count, like `h100:8`.
  const kinds = givenFor('gpus').map((gpus) => /^.*:/.exec(gpus)?.[0]);
  const kind = sole('kinds of GPU', kinds) ?? '';
  const counts = givenFor('gpus').map(countOf);
  const gpus = maxBy(counts, Number);

  return {
    partition: sole('partitions', givenFor('partition')),
    account: sole('accounts', givenFor('account')),
    nodes: Math.max(1, ...givenFor('nodes'), ...servers.map(({ spec }) => nodeCountOf(spec))),
    'ntasks-per-node': 1,
    'gpus-per-node': gpus && kind + gpus,
    'cpus-per-task': maxBy(givenFor('cpus'), Number),
    mem: maxBy(givenFor('memory'), kibOf),
    time: Math.ceil(Math.max(0, ...givenFor('time')) / 60_000) || undefined,
    // Without this flag or a CPU count, Slurm gives one CPU on a node that other jobs disturb.
    exclusive: all.some(({ exclusive, cpus }) => exclusive ?? cpus === undefined),
    ...Object.assign({}, ...all.map((options) => options.args)),
  };
}

function expandIn(
  flags: Record<string, unknown>,
  env: Environment,
  secrets: KnownSecrets,
): Record<string, unknown> {
  return mapValues(flags, (value, flag) => {
    if (typeof value !== 'string') return value;
    const word = expand(value, required(env));
    if (!PLAIN_WORD.test(word))
      throw new UsageError(`Slurm's ${flag} cannot hold quotes, backslashes or line breaks.`);
    if (secrets.hideInSettings(word) !== word)
      throw new UsageError(
        `Slurm's ${flag} looks like a secret, and a job script must hold no secret. A job inherits your variables.`,
      );
    return word;
  });
}

/** Jobs that ask for the same resources become one job array. */
export function batchesOf(
  { name, jobs, plan, command, logs, secrets }: Order,
  env: Environment,
): Batch[] {
  if (/[\p{Cc}"\\]/u.test(logs))
    throw new UsageError(`Slurm cannot write to ${logs}. Choose a plainer --out.`);
  const byName = new Map(plan.servers.map((server) => [server.name, server]));
  const alike = groupBy(jobs.keys(), (job) => JSON.stringify(flagsOf(jobs[job] ?? [], byName)));
  const arrays = [...alike].flatMap(([asked, places]) =>
    chunk(places, MAX_ARRAY).map((own) => ({
      asked: expandIn(withMemory(JSON.parse(asked), env), env, secrets),
      own,
    })),
  );

  // Slurm limits the running jobs of each array separately, so `maxJobs` is divided among the
  // arrays. If there are more arrays than that, they run one after another.
  const { maxJobs = jobs.length } = plan.suite ?? {};
  const waits = arrays.length > maxJobs;
  if (waits && new Set(arrays.map(({ asked }) => asked.clusters)).size > 1)
    throw new UsageError(
      `a job cannot wait for one on another cluster, so max-jobs must be at least ${arrays.length}.`,
    );
  const limitFor = (size: number): number =>
    waits ? maxJobs : 1 + Math.floor(((maxJobs - arrays.length) * size) / jobs.length);
  const words = command.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ');

  return arrays.map(({ asked, own }) => {
    const flags = Object.entries({
      'job-name': name,
      array: `0-${own.length - 1}${maxJobs < jobs.length ? `%${limitFor(own.length)}` : ''}`,
      ...asked,
      output: `${logs.replaceAll('%', '%%')}/%A_%a.log`,
      'open-mode': 'append',
      export: 'ALL',
    } as Record<string, unknown>).flatMap(([flag, value]) =>
      value === false ? [] : `--${flag}${value === true ? '' : `=${value}`}`,
    );
    const lines = [
      '#!/bin/sh',
      ...flags.map((flag) => `#SBATCH ${flag.replace(/=(.*[\s#'].*)/, '="$1"')}`),
      `set -- ${own.join(' ')}`,
      'shift "$SLURM_ARRAY_TASK_ID"',
      `exec ${words} "$1"`,
    ];
    return { jobs: own, flags, waits, script: `${lines.join('\n')}\n` };
  });
}
