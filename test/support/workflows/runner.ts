/** Runs a workflow file's own steps, and those of our action, with each job on a machine that starts empty. */

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parse } from 'yaml';
import { ROOT, scratch } from '../product.ts';
import { ACTIONS } from './actions.ts';
import { dataOf, isDue, textOf, textsOf } from './expressions.ts';

const OUR_ACTION = parse(readFileSync(join(ROOT, 'action.yml'), 'utf8'));

async function runScript(script, variables, job) {
  const GITHUB_OUTPUT = join(job.env.RUNNER_TEMP, `output-${++job.state.lastId}`);
  writeFileSync(GITHUB_OUTPUT, '');
  const child = spawn('bash', ['--noprofile', '--norc', '-eo', 'pipefail', '-c', script], {
    cwd: job.cwd,
    env: { ...process.env, ...job.env, ...variables, GITHUB_OUTPUT },
  });
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text) => {
      job.record.log += text;
      if (job.status !== 'cancelled' && job.cancelsWhen?.(job.record)) {
        job.status = 'cancelled';
        child.kill('SIGINT');
      }
    });
  const [code] = await once(child, 'close');
  const lines = readFileSync(GITHUB_OUTPUT, 'utf8').split('\n').filter(Boolean);
  return {
    hasFailed: code !== 0,
    outputs: Object.fromEntries(lines.map((line) => line.split(/=(.*)/, 2))),
  };
}

/** An action sees neither the `needs` nor the `vars` of its caller. */
async function runOurAction(given, variables, { needs, vars, ...contexts }, job) {
  const unknown = Object.keys(given).filter((name) => !OUR_ACTION.inputs[name]);
  if (unknown.length > 0) throw new Error(`the action has no input ${unknown}`);
  const defaults = Object.entries(OUR_ACTION.inputs).map(([name, one]) => [
    name,
    textOf(one.default, contexts),
  ]);
  const own = { ...contexts, inputs: { ...Object.fromEntries(defaults), ...given }, steps: {} };
  const hasFailed = await runSteps(OUR_ACTION.runs.steps, own, job, {
    ...variables,
    GITHUB_ACTION_PATH: ROOT,
  });
  const outputs = Object.entries(OUR_ACTION.outputs).map(([name, { value }]) => [
    name,
    textOf(value, own),
  ]);
  return { hasFailed, outputs: Object.fromEntries(outputs) };
}

async function runStep(step, contexts, job, inherited) {
  const variables = { ...inherited, ...textsOf(step.env, contexts) };
  if (step.run) return runScript(textOf(step.run, contexts), variables, job);
  const [name] = step.uses.split('@');
  const given = textsOf(step.with, contexts);
  if (name === 'your-org/tokendyno') return runOurAction(given, variables, contexts, job);
  const action = ACTIONS[name];
  if (!action) throw new Error(`nothing stands in for ${name}`);
  try {
    await action(given, job);
    return { hasFailed: false, outputs: {} };
  } catch (error) {
    job.record.log += `${name}: ${error.message}\n`;
    return { hasFailed: true, outputs: {} };
  }
}

/** Resolves to whether a step has failed. */
async function runSteps(steps, contexts, job, inherited) {
  let hasFailed = false;
  for (const step of steps) {
    const status = job.status === 'cancelled' ? 'cancelled' : hasFailed ? 'failure' : 'success';
    if (!inherited) contexts.job.status = status;
    if (!isDue(step.if, contexts, status)) {
      contexts.steps[step.id] = { outcome: 'skipped', outputs: {} };
      continue;
    }
    const result = await runStep(step, contexts, job, inherited);
    const outcome = result.hasFailed ? 'failure' : 'success';
    contexts.steps[step.id] = { outcome, outputs: result.outputs };
    hasFailed ||= result.hasFailed && !step['continue-on-error'];
    if (!inherited)
      job.record.steps.push({ name: `Run ${step.uses}`, conclusion: job.status ?? outcome });
  }
  return hasFailed;
}

function rowsOf({ strategy }, contexts) {
  if (!strategy) return [null];
  const { include, ...axes } = dataOf(strategy.matrix, contexts);
  const rows =
    include ??
    Object.entries(axes).reduce(
      (earlier, [key, values]) =>
        earlier.flatMap((row) =>
          dataOf(values, contexts).map((value) => ({ ...row, [key]: value })),
        ),
      [{}],
    );
  if (rows.length === 0) throw new Error('GitHub refuses an empty matrix');
  return rows;
}

const wordsOf = (value) =>
  value && typeof value === 'object' ? Object.values(value).flatMap(wordsOf) : (value ?? []);

async function runJob(key, definition, shared, place) {
  const { state, workflowRun, permissions } = place;
  const id = ++state.lastId;
  const name = shared.matrix ? `${key} (${wordsOf(shared.matrix).join(', ')})` : key;
  const token = `ghs_of0job0${id}secret`;
  state.tokens.set(token, permissions);
  const record = { id, key, name, conclusion: null, steps: [], log: '' };
  workflowRun.jobs.push(record);

  const temp = scratch();
  const github = { ...shared.github, job: key, token };
  const contexts = { ...shared, github, steps: {}, job: { check_run_id: id }, runner: { temp } };
  record.runner = textOf(definition['runs-on'], contexts);
  if (!record.runner) throw new Error(`the job ${name} has no runner`);
  const summary = join(temp, 'summary');
  writeFileSync(summary, '');
  const env = {
    ...place.env,
    GITHUB_JOB: key,
    GITHUB_STEP_SUMMARY: summary,
    RUNNER_TEMP: temp,
    XDG_CACHE_HOME: scratch(),
  };
  const job = { ...place, env, token, permissions, record, cwd: scratch() };

  // A job that is cancelled before a runner takes it runs no step at all.
  if (place.cancelsWhen?.(record)) job.status = 'cancelled';
  const hasFailed = !job.status && (await runSteps(definition.steps, contexts, job));
  state.tokens.delete(token);
  record.conclusion = job.status ?? (hasFailed ? 'failure' : 'success');
  record.summary = readFileSync(summary, 'utf8');
  await place.afterJob?.(record, workflowRun);
  return { result: record.conclusion, outputs: textsOf(definition.outputs, contexts) };
}

const worstOf = (results) =>
  ['cancelled', 'failure', 'skipped'].find((one) => results.includes(one)) ?? 'success';

/**
 * `place` holds the stand-in's `state` and `env`, and may have hooks. `suite` and `edit` change the workflow, and
 * `again` is an earlier run whose jobs that did not succeed are run again. Resolves to the workflow run.
 */
export async function runWorkflow(file, { name: event_name, payload, sha, ref }, place) {
  const { state, vars = {}, suite, edit, again } = place;
  const workflow = parse(readFileSync(file, 'utf8'));
  if (!(event_name in workflow.on)) throw new Error(`the workflow does not start on ${event_name}`);
  if (suite && workflow.jobs.start) workflow.jobs.start.steps[0].with.suite = suite;
  edit?.(workflow);
  const path = `.github/workflows/${basename(file)}`;
  const head_sha = payload.pull_request?.head.sha ?? sha;
  const workflowRun = again ?? {
    id: ++state.lastId,
    attempt: 0,
    path,
    event: event_name,
    head_sha,
    artifacts: [],
    jobs: [],
    needs: {},
  };
  if (!again) state.runs.unshift(workflowRun);
  Object.assign(workflowRun, {
    status: 'in_progress',
    conclusion: null,
    attempt: workflowRun.attempt + 1,
  });

  const GITHUB_EVENT_PATH = join(scratch(), 'event.json');
  writeFileSync(GITHUB_EVENT_PATH, JSON.stringify(payload));
  const { GITHUB_TOKEN, ...addresses } = place.env;
  const env = {
    ...addresses,
    GITHUB_EVENT_PATH,
    GITHUB_EVENT_NAME: event_name,
    GITHUB_SHA: sha,
    GITHUB_REF: ref,
    GITHUB_RUN_ID: String(workflowRun.id),
    GITHUB_RUN_ATTEMPT: String(workflowRun.attempt),
    GITHUB_WORKFLOW_REF: `org/repo/${path}@${ref}`,
  };
  const github = {
    event_name,
    event: payload,
    sha,
    ref,
    repository: 'org/repo',
    workflow: workflow.name,
  };

  const ran = new Set();
  for (const [key, definition] of Object.entries(workflow.jobs)) {
    const needed = [definition.needs ?? []].flat();
    if (workflowRun.needs[key]?.result === 'success' && !needed.some((one) => ran.has(one)))
      continue;
    ran.add(key);
    workflowRun.jobs = workflowRun.jobs.filter((job) => job.key !== key);
    const needs = Object.fromEntries(needed.map((one) => [one, workflowRun.needs[one]]));
    const contexts = { github, needs, vars, inputs: payload.inputs ?? {} };
    workflowRun.needs[key] = { result: 'skipped', outputs: {} };
    if (!isDue(definition.if, contexts, worstOf(Object.values(needs).map(({ result }) => result))))
      continue;

    const rows = rowsOf(definition, contexts);
    const permissions = definition.permissions ?? workflow.permissions ?? {};
    const ends = [];
    for (const [index, matrix] of rows.entries()) {
      const strategy = { 'job-index': index, 'job-total': rows.length };
      ends.push(
        await runJob(
          key,
          definition,
          { ...contexts, matrix, strategy },
          { ...place, env, workflowRun, permissions },
        ),
      );
    }
    workflowRun.needs[key] = {
      result: worstOf(ends.map(({ result }) => result)),
      outputs: ends.at(-1).outputs,
    };
  }
  const conclusion = worstOf(workflowRun.jobs.map((job) => job.conclusion));
  return Object.assign(workflowRun, { status: 'completed', conclusion });
}
