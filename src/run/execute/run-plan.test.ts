import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import type { Run } from '../../core/schema/run.ts';
import type { RunPlan } from '../../core/schema/run-plan.ts';
import { withRunContext } from '../context.ts';
import { newPlan } from '../plan.ts';
import { runPlan } from './run-plan.ts';

/** Plans a launcher for two cells. It leaves a result for the concurrency in the file `working`. */
function launcherPlan(): RunPlan {
  const folder = mkdtempSync(join(tmpdir(), 'tokendyno-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const launcher = {
    task: {
      kind: 'launcher',
      title: 'launcher',
      command: 'touch "$RESULT.$(cat working).json"',
      env: {},
      graceMs: 1000,
      timeoutMs: 60_000,
    },
    result: { variable: 'RESULT', prefix: 'result' },
    name: 's',
    family: 's',
    variables: {},
    labels: {},
    checks: [],
    cells: [1, 2].map((concurrency) => ({
      server: 's',
      workload: 'w',
      load: { concurrency },
      fingerprint: `f${concurrency}`,
    })),
  };
  return newPlan({ name: 'mine', folder, launchers: [launcher] }, { out: join(folder, 'results') });
}

function resultsOf(path: string): Run[] {
  const cell = {
    load: { concurrency: Number(path.split('.').at(-2)) },
    verdict: 'unaudited',
    findings: [],
    requests: { sent: 1, ok: 1, failed: 0, cut_off: 0, unsent: 0, retried: 0, failed_by_cause: {} },
    tokens: { input: 1, output: 1 },
    metrics: {},
    trials: [],
    imported: { tool: 'InferenceX', definitions: 'vLLM', file: path },
  };
  return [{ cells: [cell] } as unknown as Run];
}

async function runWith(plan: RunPlan, working: number): Promise<Run> {
  writeFileSync(join(plan.folder, 'working'), String(working));
  const controls = { signal: new AbortController().signal, env: process.env, emit: () => {} };
  return withRunContext(controls, async (context) => {
    context.importResults = resultsOf;
    return (await runPlan(plan, context)).run;
  });
}

test('a resumed launcher keeps the results that it already had', async () => {
  const plan = launcherPlan();
  const first = await runWith(plan, 1);
  expect(first.cells.map(({ verdict }) => verdict)).toEqual(['unaudited', 'failed']);

  const second = await runWith({ ...plan, resume: true }, 2);
  expect(second.id).toBe(first.id);
  expect(second.cells.map(({ verdict }) => verdict)).toEqual(['unaudited', 'unaudited']);
});

test("another command's run is not resumed, even by name", async () => {
  const plan = launcherPlan();
  const { id } = await runWith(plan, 1);
  await expect(runWith({ ...plan, name: 'other', resume: id }, 1)).rejects.toThrow(
    `${id} is not a run of "other"`,
  );
});
