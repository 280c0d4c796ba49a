/** Slurm, through its commands. It needs no accounting database. */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { groupBy } from '../base/collections.ts';
import { codeOf, messageOf, ServerError, UsageError } from '../base/errors.ts';
import { excerpt } from '../base/format.ts';
import { type Environment, expand } from '../base/variables.ts';
import { nodeCountOf, wordsOf } from '../schema/server.ts';
import type { Allocation } from '../server/child.ts';
import type { PlannedServer } from '../suite/cells.ts';
import type { Batch, Order, Scheduler } from './scheduler.ts';

/** Slurm's default `MaxArraySize` is 1,001. */
const MAX_ARRAY = 1000;
const COMMAND_TIMEOUT_MS = 120_000;
const ENDED =
  /^(BOOT_FAIL|CANCELLED|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT)$/;

export function slurm(env: Environment): Scheduler {
  // These would change what its commands select or print.
  const clean = Object.fromEntries(
    Object.entries(env).filter(([name]) => !/^(SQUEUE|SCANCEL|SINFO)_/.test(name)),
  );
  const ask = async (program: string, args: string[], input?: string): Promise<string[]> => {
    const asking = promisify(execFile)(program, args, {
      env: clean,
      timeout: COMMAND_TIMEOUT_MS,
      maxBuffer: 2 ** 26,
    });
    asking.child.stdin?.on('error', () => {}).end(input);
    try {
      return (await asking).stdout.split('\n').filter(Boolean);
    } catch (error) {
      if (codeOf(error) === 'ENOENT')
        throw new UsageError(`${program} is not on the PATH. Run this on a node of the cluster.`);
      const said = error instanceof Error && 'stderr' in error && String(error.stderr);
      throw new ServerError(excerpt(said || `${program}: ${messageOf(error)}`, 400));
    }
  };

  return {
    batchesOf,
    async submit({ script, jobs }, after) {
      const waits = after ? [`--dependency=afterany:${after.split('_')[0]}`] : [];
      const id = (await ask('sbatch', ['--parsable', ...waits], script)).at(-1)?.split(';')[0];
      return jobs.map((_, task) => `${id}_${task}`);
    },
    async statesOf(name) {
      const lines = await ask('squeue', [
        `--name=${name}`,
        '--states=all',
        '--all',
        '--array',
        '--noheader',
        '--format=%i|%T|%r',
      ]);
      return new Map(
        lines.map((line) => {
          const [id = '', state = '', reason = 'None'] = line.split('|');
          return [
            id,
            {
              state: reason === 'None' ? state : `${state} (${reason})`,
              isOver: ENDED.test(state),
            },
          ];
        }),
      );
    },
    endingIn(log) {
      const [, state, cause] =
        [...log.matchAll(/\*\*\* JOB \S+ ON \S+ (\w+) AT \S+(?: DUE TO (.*?))? \*\*\*/g)].at(-1) ??
        [];
      return state && (cause ? `${state} (${cause})` : state);
    },
    cancel: async (name) => void (await ask('scancel', [`--name=${name}`])),
    async allocation() {
      const list = env.SLURM_JOB_NODELIST;
      if (!list) throw new UsageError('this runs only inside a job.');
      const known = await ask('sinfo', [
        '--Node',
        '--all',
        '--noheader',
        `--nodes=${list}`,
        '--format=%N %o',
      ]);
      const addresses = new Map(known.map((line) => line.split(' ') as [string, string]));
      const names = await ask('scontrol', ['show', 'hostnames', list]);
      // Node 0 is the one that the job's script runs on.
      names.sort((a, b) => Number(b === env.SLURMD_NODENAME) - Number(a === env.SLURMD_NODENAME));
      return allocationOf(names.map((name) => ({ name, address: addresses.get(name) ?? name })));
    },
  };
}

export function allocationOf(nodes: Allocation['nodes']): Allocation {
  return {
    nodes,
    wordsOn(places, container) {
      const names = places.map((place) => nodes[place]?.name);
      const step = [
        'srun',
        '--overlap',
        '--export=ALL',
        '--kill-on-bad-exit=1',
        `--nodelist=${names.join(',')}`,
        `--nodes=${names.length}`,
        `--ntasks=${names.length}`,
        '--ntasks-per-node=1',
      ];
      if (!container) return step;

      // The flags of Pyxis, NVIDIA's plug-in. Without the last, an image's own variables would win.
      const { image, args, folder, lookup, variables } = container;
      const { 'container-mounts': mounts = [], ...others } = args;
      const all = [
        `${folder}:${folder}`,
        ...[mounts].flat().map((mount) => expand(String(mount), lookup)),
      ];
      return [
        ...[
          ...step,
          `--container-image=${expand(image, lookup)}`,
          `--container-mounts=${all.join(',')}`,
        ],
        ...[
          `--container-workdir=${folder}`,
          `--container-env=${variables.join(',')}`,
          ...wordsOf(others, lookup),
        ],
      ];
    },
  };
}

/** Servers that share a job run in turn, so it asks for the most that any of them does. */
function flagsOf(servers: PlannedServer[]): Record<string, unknown> {
  const all = servers.map((server) => server.slurm);
  const most = (
    key: 'nodes' | 'gpus' | 'cpus' | 'memory' | 'time',
    sizeOf: (value: string) => number = Number,
  ): string | number | undefined =>
    all
      .flatMap((options) => options[key] ?? [])
      .sort((a, b) => sizeOf(String(b)) - sizeOf(String(a)))[0];
  const shared = (key: 'partition' | 'account'): string | undefined => {
    const [value, other] = new Set(all.flatMap((options) => options[key] ?? []));
    if (other)
      throw new UsageError(
        `${servers.map(({ name }) => name).join(' and ')} are compared, so they share a job, which cannot have two of ${key}.`,
      );
    return value;
  };
  const timeMs = Number(most('time'));
  return {
    ...{ partition: shared('partition'), account: shared('account') },
    nodes: Math.max(Number(most('nodes') ?? 1), ...servers.map(({ spec }) => nodeCountOf(spec))),
    'ntasks-per-node': 1,
    'gpus-per-node': most('gpus', (gpus) => Number(gpus.split(':').at(-1))),
    'cpus-per-task': most('cpus'),
    mem: most(
      'memory',
      (size) =>
        Number.parseFloat(size) *
        1024 ** 'KMGT'.indexOf(/[kmgt]/i.exec(size)?.[0].toUpperCase() ?? 'M'),
    ),
    time: Math.ceil(timeMs / 60_000) || undefined,
    exclusive: all.some((options) => options.exclusive),
    ...Object.assign({}, ...all.map((options) => options.args)),
  };
}

/** Jobs that ask for the same are one array. */
function batchesOf({ name, jobs, suite, command, logs }: Order): Batch[] {
  const { maxJobs } = suite.settings.slurm ?? {};
  const alike = groupBy(jobs.keys(), (job) => JSON.stringify(flagsOf(jobs[job] ?? [])));
  if (/[\p{Cc}"\\]/u.test(logs))
    throw new UsageError(`Slurm cannot write to ${logs}. Choose a plainer --out.`);

  return [...alike].flatMap(([asked, places]) =>
    [...groupBy(places.keys(), (at) => Math.floor(at / MAX_ARRAY)).values()].map((part) => {
      const own = part.map((at) => places[at] as number);
      const flags = {
        'job-name': name,
        array: `0-${own.length - 1}${maxJobs ? `%${maxJobs}` : ''}`,
        ...JSON.parse(asked),
        output: `${logs.replaceAll('%', '%%')}/%A_%a.log`,
        'open-mode': 'append',
        export: 'ALL',
      };
      const directives = Object.entries(flags)
        .filter(([, value]) => value !== false)
        .map(
          ([flag, value]) =>
            `#SBATCH --${flag}${value === true ? '' : /[\s#']/.test(String(value)) ? `="${value}"` : `=${value}`}`,
        );
      const words = command.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ');
      const lines = [
        '#!/bin/sh',
        ...directives,
        `set -- ${own.join(' ')}`,
        'shift "$SLURM_ARRAY_TASK_ID"',
        `exec ${words} "$1"`,
      ];
      return { jobs: own, script: `${lines.join('\n')}\n` };
    }),
  );
}
