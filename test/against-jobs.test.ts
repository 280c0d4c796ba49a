/** `--against` where a run is split into jobs. Nothing here starts a server. */

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { requireCheckouts } from '../src/integrations/slurm/checkouts.ts';
import { readManifest, submittedPlan } from '../src/integrations/slurm/manifest.ts';
import { slurm } from '../src/integrations/slurm/slurm.ts';
import { submit } from '../src/integrations/slurm/submit.ts';
import { withRunContext } from '../src/run/context.ts';
import { runCommand } from './support/command.ts';
import { gitIn } from './support/git.ts';
import { scratch } from './support/product.ts';
import { fake, project } from './support/suites.ts';

function repository(before, after) {
  const suite = project(before, { '.gitignore': 'results' });
  const { git, commit } = gitIn(suite.cwd);
  const base = commit();
  git('checkout', '-qb', 'topic');
  suite.rewrite(after);
  commit();
  return { ...suite, git, base, env: { XDG_CACHE_HOME: scratch() } };
}

test("a job of the matrix names only the suite's servers, which --server takes", async () => {
  const servers = { a: fake(), b: fake() };
  const { cwd, env } = repository({ servers }, { servers });
  const { json } = await runCommand(['ci', 'matrix', 'suite.yaml', '--against', 'main...'], {
    cwd,
    env,
  });
  expect(json.matrix.include.map((job) => job.servers)).toEqual(['a', 'b']);
});

test("a job gets the baseline's count of GPUs, and reads the suite again at the submitted commit", async () => {
  const servers = { s: fake({ HF_TOKEN: 'hf_0123456789abcdef' }) };
  const { file, cwd, env, git, base } = repository(
    { servers, slurm: { partition: 'old', gpus: 'a100:8' } },
    { servers, slurm: { partition: 'new', gpus: 'h100:4' } },
  );
  const flags = [];
  const scheduler = {
    ...slurm({}),
    statesOf: async () => new Map(),
    async submit(batch) {
      flags.push(...batch.flags);
      return [{ id: '1_0' }];
    },
  };
  const controls = { signal: new AbortController().signal, env, emit() {} };
  const dispatched = await withRunContext(controls, (context) =>
    submit(file, { out: join(cwd, 'results'), against: 'main' }, scheduler, context),
  );
  expect(flags).toEqual(
    expect.arrayContaining(['--array=0-0', '--partition=new', '--gpus-per-node=h100:8']),
  );

  // The secret is blanked in the stored plan, so the job plans the suite again.
  git('branch', '-f', 'main', 'topic');
  const manifest = readManifest(dispatched.folder);
  const plan = await withRunContext(controls, (context) =>
    submittedPlan({ ...dispatched, manifest }, context, manifest.jobs[0]),
  );
  expect(plan.servers.map(({ revision }) => revision?.commit)).toEqual([base, undefined]);
});

test('a node that cannot see the checkout is named, even if the first one can', async () => {
  const servers = [{ spec: { checkout: { commit: 'abc1234def', folder: '.' } } }];
  const nodes = ['n1', 'n2', 'n3'].map((name) => ({ name, address: name }));
  const wordsOn = ([node]) => (node === 2 ? ['true'] : ['env']);
  await expect(requireCheckouts(servers, { nodes, wordsOn }, process.env)).rejects.toThrow(
    /^n3 cannot see the checkout of abc1234/,
  );
});
