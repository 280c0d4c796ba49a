/** Stands in for the actions of others that the workflows use, as their documentation describes them. */

import { execFile } from 'node:child_process';
import { cpSync, existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { globSync } from 'tinyglobby';
import { scratch } from '../product.ts';

const run = promisify(execFile);

function upload({ name, path, overwrite, 'retention-days': days }, { cwd, workflowRun, state }) {
  const [root, ...excluded] = path.split('\n').filter(Boolean);
  const folder = resolve(cwd, root);
  const ignore = excluded.map(
    (line) => `${resolve(cwd, line.slice(1)).slice(folder.length + 1)}/**`,
  );
  const files = existsSync(folder) ? globSync('**', { cwd: folder, ignore }) : [];
  if (files.length === 0) return;
  const { artifacts } = workflowRun;
  const earlier = artifacts.findIndex((one) => one.name === name);
  if (earlier >= 0 && overwrite !== 'true') throw new Error(`the artifact ${name} exists`);
  if (earlier >= 0) artifacts.splice(earlier, 1);

  const kept = scratch();
  for (const file of files) cpSync(join(folder, file), join(kept, file));
  artifacts.push({ id: ++state.lastId, name, expired: false, days, folder: kept, files });
}

function download({ name, pattern, path, 'run-id': other }, job) {
  if (other && !job.permissions.actions) throw new Error('Resource not accessible by integration');
  const { artifacts } = other
    ? job.state.runs.find(({ id }) => id === Number(other))
    : job.workflowRun;
  const found = artifacts.filter((one) =>
    name ? one.name === name : one.name.startsWith(pattern.replace(/\*$/, '')),
  );
  if (name && found.length === 0) throw new Error(`Artifact not found for name: ${name}`);
  for (const one of found)
    cpSync(one.folder, resolve(job.cwd, path, found.length > 1 ? one.name : ''), {
      recursive: true,
    });
}

/** A checkout holds a single commit unless it asks for the whole history. */
async function checkout(given, { cwd, env, token, afterCheckout }) {
  const ref = given.ref ?? env.GITHUB_SHA;
  const credentials = Buffer.from(`x-access-token:${token}`).toString('base64');
  const git = (...args) =>
    run('git', ['-c', `http.extraHeader=Authorization: Basic ${credentials}`, ...args], { cwd });
  const origin = `${env.GITHUB_SERVER_URL}/${env.GITHUB_REPOSITORY}.git`;
  await git('init');
  if (given['fetch-depth'] === '0')
    await git('fetch', origin, '+refs/heads/*:refs/remotes/origin/*');
  else await git('fetch', '--depth=1', origin, ref);
  await git('checkout', ref);
  afterCheckout?.(cwd);
}

function deployPages({ artifact_name }, { workflowRun, state, permissions }) {
  if (permissions.pages !== 'write') throw new Error('Resource not accessible by integration');
  state.site = workflowRun.artifacts.find(({ name }) => name === artifact_name).folder;
}

export const ACTIONS = {
  'actions/setup-node': () => {},
  'mamba-org/setup-micromamba': () => {},
  'actions/checkout': checkout,
  'actions/upload-artifact': upload,
  'actions/upload-pages-artifact': upload,
  'actions/download-artifact': download,
  'actions/deploy-pages': deployPages,
};
