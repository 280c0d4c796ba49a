import { arch, cpus, hostname, release, totalmem, type } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
import { findKey, once } from 'es-toolkit';
import { git, isDirty } from '../core/base/git.ts';
import type { KnownSecrets } from '../core/base/known-secrets.ts';
import { VERSION } from '../core/base/package.ts';
import { outputIfAny } from '../core/base/programs.ts';
import type { Environment } from '../core/base/variables.ts';
import type { Provenance } from '../core/schema/provenance.ts';
import type { RunPlan, SuiteOrigin } from '../core/schema/run-plan.ts';
import { workflowJobOf } from '../core/schema/workflow-job.ts';
import type { GpuTool } from '../measure/machine/gpu.ts';
import type { Overrides } from './suite/layers.ts';
import { mayHoldSecret } from './suite/secret-overrides.ts';

/** A GPU's driver can hang, so its tools get a timeout. */
const GPU_QUERY = { timeout: 10_000 };

/** `folder` is the one whose git checkout is described. */
export async function gatherProvenance(folder: string, env: Environment): Promise<Provenance> {
  const startedAt = new Date();
  const [checkout, accelerators] = await Promise.all([
    describeCheckout(folder),
    listAccelerators(),
  ]);

  const cores = cpus();
  const workflow = workflowJobOf(env);
  const system = workflow?.row?.system;
  return {
    started_at: startedAt.toISOString(),
    ...checkout,
    host: {
      name: hostname(),
      os: `${type()} ${release()} ${arch()}`,
      cpu: cores[0]?.model ?? 'unknown',
      cores: cores.length,
      memory_gib: Math.round(totalmem() / 2 ** 30),
      ...(accelerators.length > 0 && { accelerators }),
      ...(system && { system }),
    },
    ...(workflow && { workflow }),
    versions: { tokendyno: VERSION, node: process.versions.node },
  };
}

async function describeCheckout(folder: string): Promise<Pick<Provenance, 'commit' | 'dirty'>> {
  const commit = (await git(folder, ['rev-parse', '--verify', 'HEAD']).catch(() => '')).trim();
  return commit ? { commit, dirty: await isDirty(folder).catch(() => true) } : {};
}

/** Lists the name of each GPU, once for a process. A Mac's GPU is part of its chip, which is reported as the CPU. */
const findAccelerators = once(async (): Promise<Record<GpuTool, string[]>> => {
  const [nvidia = '', amd = ''] = await Promise.all([
    outputIfAny('nvidia-smi', ['--query-gpu=name', '--format=csv,noheader'], GPU_QUERY),
    outputIfAny('amd-smi', ['static', '--asic'], GPU_QUERY),
  ]);
  const amdNames = [...amd.matchAll(/MARKET_NAME: *(.+)/g)].map(([, name = '']) => name);
  return {
    'nvidia-smi': nvidia.split('\n').filter(Boolean),
    'amd-smi': amdNames.filter(Boolean),
  };
});

async function listAccelerators(): Promise<string[]> {
  return Object.values(await findAccelerators()).flat();
}

/** Resolves to the tool that has found a GPU on this machine, if any has. */
export async function findGpuTool(): Promise<GpuTool | undefined> {
  return findKey(await findAccelerators(), (names) => names.length > 0);
}

export async function describeSuite(
  file: string,
  secrets: KnownSecrets,
  { profiles = [], set = [], order }: Overrides & Pick<RunPlan, 'order'>,
): Promise<SuiteOrigin['provenance']> {
  const prefix = await git(dirname(file), ['rev-parse', '--show-prefix']).catch(() => undefined);
  return {
    file: prefix === undefined ? resolve(file) : prefix.trim() + basename(file),
    profiles,
    order,
    // The value of a header, a variable or a whole map may be a secret, whatever its name.
    set: set.map((assignment) => {
      const [path = ''] = assignment.split('=');
      const isPlain =
        /^[^=]*=[\d\s.,[\]%a-z]{0,16}$/.test(assignment) && !mayHoldSecret(assignment, secrets);
      return isPlain || path === 'baseline' ? assignment : `${path}=…`;
    }),
  };
}
