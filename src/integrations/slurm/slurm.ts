/** Drives Slurm through its commands. No accounting database is needed. */

import { omitBy } from 'es-toolkit';
import { messageOf, ServerError, UsageError } from '../../core/base/errors.ts';
import { outputOf, ProgramError } from '../../core/base/programs.ts';
import { type Environment, expand } from '../../core/base/variables.ts';
import { excerpt } from '../../core/format/text.ts';
import { wordsOf } from '../../core/schema/server.ts';
import type { Allocation } from '../../measure/server/child.ts';
import type { JobState, Scheduler } from './scheduler.ts';
import { batchesOf } from './slurm-scripts.ts';

const COMMAND_TIMEOUT_MS = 120_000;
/** These variables would change what Slurm's commands select or print. */
const INTERFERING_VARIABLE = /^(SQUEUE_|SCANCEL_|SINFO_|SBATCH_WAIT$)/;
const ENDED =
  /^(BOOT_FAIL|CANCELLED|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|REVOKED|TIMEOUT)$/;

function flagsFor(cluster: string | undefined): string[] {
  return cluster ? [`--clusters=${cluster}`] : [];
}

export function slurm(env: Environment): Scheduler {
  const linesOf = async (program: string, args: string[], input?: string): Promise<string[]> => {
    try {
      const output = await outputOf(program, args, {
        env: omitBy(env, (_, name) => INTERFERING_VARIABLE.test(String(name))),
        timeout: COMMAND_TIMEOUT_MS,
        input,
      });
      return String(output).split('\n').filter(Boolean);
    } catch (error) {
      if (error instanceof ProgramError && error.isMissing)
        throw new UsageError(`${program} is not on the PATH. Run this on a node of the cluster.`);
      throw new ServerError(excerpt(messageOf(error), 400));
    }
  };

  return {
    batchesOf: (order) => batchesOf(order, env),
    async submit({ script, flags, waits, jobs }, last) {
      // A job can depend only on a job of its own cluster.
      const order =
        waits && last
          ? [`--dependency=afterany:${last.id.split('_')[0]}`, ...flagsFor(last.cluster)]
          : [];
      // A user's SBATCH_ variables would override the script, and do not override flags.
      const lines = await linesOf('sbatch', ['--parsable', ...flags, ...order], script);
      // A site's wrapper of sbatch may print lines of its own.
      const [, id, cluster] =
        lines.map((line) => /^(\d+)(?:;(\S+))?$/.exec(line.trim())).findLast(Boolean) ?? [];
      if (!id)
        throw new ServerError(`sbatch printed no job id, but "${excerpt(lines.join(' '), 200)}"`);
      return jobs.map((_, task) => ({ id: `${id}_${task}`, cluster }));
    },
    async statesOf(name, ids = [], cluster) {
      const lines = await linesOf('squeue', [
        `--name=${name}`,
        ...flagsFor(cluster),
        '--states=all',
        '--all',
        '--array',
        '--noheader',
        '--format=%F_%K|%T|%r',
      ]);
      const states = new Map<string, JobState>();
      // With --clusters, squeue heads its lines with the cluster's name, even under --noheader.
      for (const line of lines.filter((one) => one.includes('|'))) {
        const [id = '', state = '', reason = 'None'] = line.split('|');
        states.set(id, {
          state: reason === 'None' ? state : `${state} (${reason})`,
          isOver: ENDED.test(state),
          isSuccess: state === 'COMPLETED',
        });
      }
      // Tasks that were cancelled before they started have one line, without a task's number.
      for (const id of ids.filter((one) => !states.has(one))) {
        const rest = states.get(id.replace(/_.*/, '_N/A'));
        if (rest) states.set(id, rest);
      }
      return states;
    },
    endingIn(log) {
      const [, state, cause] =
        [...log.matchAll(/\*\*\* JOB \S+ ON \S+ (\w+) AT \S+(?: DUE TO (.*?))? \*\*\*/g)].at(-1) ??
        [];
      return state && (cause ? `${state} (${cause})` : state);
    },
    cancel: async (name, cluster) =>
      void (await linesOf('scancel', [`--name=${name}`, ...flagsFor(cluster)])),
    async allocation() {
      const list = env.SLURM_JOB_NODELIST;
      if (!list) throw new UsageError('this runs only inside a job.');
      const known = await linesOf('sinfo', [
        '--Node',
        '--all',
        '--noheader',
        `--nodes=${list}`,
        '--format=%N %o',
      ]);
      const addresses = new Map(known.map((line) => line.split(' ') as [string, string]));
      const names = await linesOf('scontrol', ['show', 'hostnames', list]);
      // Node 0 is the one that the job's script runs on.
      names.sort((a, b) => Number(b === env.SLURMD_NODENAME) - Number(a === env.SLURMD_NODENAME));
      const nodes = names.map((name) => ({ name, address: addresses.get(name) ?? name }));
      return allocationOf(nodes, env.SLURM_CPUS_PER_TASK);
    },
  };
}

export function allocationOf(nodes: Allocation['nodes'], cpusPerTask?: string): Allocation {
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
        // In Slurm 22.05 a step does not inherit this from its job.
        ...(cpusPerTask ? [`--cpus-per-task=${cpusPerTask}`] : []),
      ];
      if (!container) return step;

      // These are the flags of Pyxis, NVIDIA's plug-in. Without `--container-env`, an image's own
      // variables would override ours.
      const { image, args, folder, lookup, variables } = container;
      const { 'container-mounts': mounts = [], ...others } = args;
      const all = [
        `${folder}:${folder}`,
        ...[mounts].flat().map((mount) => expand(String(mount), lookup)),
      ];
      return [
        ...step,
        `--container-image=${expand(image, lookup)}`,
        `--container-mounts=${all.join(',')}`,
        `--container-workdir=${folder}`,
        `--container-env=${variables.join(',')}`,
        ...wordsOf(others, lookup),
      ];
    },
  };
}
