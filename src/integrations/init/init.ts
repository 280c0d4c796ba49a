/** `init`: writes a first suite, and on request a workflow. It writes nothing unless all of it is sound. */

import { existsSync, writeFileSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { isEqual, pickBy, uniq } from 'es-toolkit';
import { ServerError, UsageError } from '../../core/base/errors.ts';
import type { KnownSecrets } from '../../core/base/known-secrets.ts';
import { checkOutput } from '../../core/base/output-file.ts';
import { withTemporaryFolder } from '../../core/base/temporary-folder.ts';
import { writeTextFile } from '../../core/base/text-file.ts';
import { commandOf } from '../../core/format/commands.ts';
import { VARIABLE_NAME } from '../../core/options/process.ts';
import type { Diagnosis } from '../../core/schema/diagnosis.ts';
import { checkSuite } from '../../run/suite/read.ts';
import { connectionOf } from './connection.ts';
import { DEFAULT_RUNNER, type InitOptions } from './options.ts';
import { findRepository, isUntracked, realPathOf } from './repository.ts';
import { type Ask, type FirstServer, settleServer, settleSource } from './server.ts';
import { suiteText } from './suite.ts';
import { PLACEHOLDER_ACTION, WORKFLOW_PATH, workflowText } from './workflow.ts';

export interface InitContext {
  secrets: KnownSecrets;
  diagnose(options: InitOptions): Promise<Diagnosis>;
  /** This is absent where there is no terminal. */
  ask?: Ask;
}

export interface Initialised {
  files: string[];
  /** What the user should know or do before a run. */
  notes: string[];
  /** The commands to type next. */
  next: string[];
}

const SCRIPT = /\.(sh|bash|py|[cm]?[jt]s|ya?ml)$/;

export async function init(
  file: string,
  given: InitOptions,
  { secrets, diagnose, ask }: InitContext,
): Promise<Initialised> {
  if (!/^[^\n]*\.ya?ml$/.test(file))
    throw new UsageError(
      'the name of a suite ends in .yaml. To name a server, give --url or --engine.',
    );
  if (given.apiKeyEnv && !VARIABLE_NAME.test(given.apiKeyEnv))
    throw new UsageError('--api-key-env takes the name of a variable, and not the key itself.');
  if (!given.workflow && (given.action || given.runner))
    throw new UsageError('--action and --runner are for the workflow. Add --workflow.');
  const folder = dirname(resolve(file));
  const repository = await findRepository(folder);
  const workflowFile = given.workflow ? workflowFileOf(given, repository?.root) : undefined;
  const files = [file, ...(workflowFile ? [workflowFile] : [])];
  for (const path of files) checkOutput(path, { inputs: [], force: given.force });

  const options = await settleSource(given, ask);
  const found = options.url ? await diagnose(options) : undefined;
  if (found && !found.measurable)
    throw new ServerError(`no stream of ${found.url} lasts. "tokendyno doctor" says why.`);
  const server = withModelFrom(folder, await settleServer(options, found, ask));
  const { command, setup, model, hasGate } = server;
  refuseSecrets({ command, setup, model }, secrets);

  const isStarted = command !== undefined;
  const connection = connectionOf(options, { baseUrl: found?.url, isStarted, folder }, secrets);
  const against = hasGate ? ['--against', repository?.branch ?? 'main'] : [];
  const runLine = commandOf(['tokendyno', 'run', file, ...against]);
  const isShared = hasGate && model !== undefined && (await isUntracked(folder, model));
  const suite = suiteText(server, connection, { runLine, shared: isShared ? model : undefined });
  await refuseMistakes(suite);

  const notes = Object.entries(connection.variables).map(
    ([name, meaning]) => `The suite holds no secret, so set $${name} to ${meaning}.`,
  );
  if (repository && workflowFile) {
    const { action = PLACEHOLDER_ACTION, runner = DEFAULT_RUNNER, apiKeyEnv } = options;
    const variables = [...Object.keys(connection.variables), ...(apiKeyEnv ? [apiKeyEnv] : [])];
    const path = relative(repository.root, realPathOf(resolve(file)));
    writeTextFile(workflowFile, workflowText({ suite: path, action, runner }));
    if (!options.action)
      notes.push(
        `In the workflow, put your fork of tokendyno on GitHub in place of ${PLACEHOLDER_ACTION}.`,
      );
    if (!options.runner)
      notes.push(
        `It measures on a ${DEFAULT_RUNNER} runner. For another, change runs-on or give --runner.`,
      );
    if (variables.length > 0)
      notes.push(`The workflow's job measure needs these variables: ${variables.join(', ')}.`);
    if (isShared) notes.push(`A runner's checkout lacks ${model}, so let a setup fetch it.`);
  }
  writeTextFile(file, suite);

  const named = filesNamedIn(folder, `${command ?? ''} ${setup ?? ''}`);
  if (command && hasGate && !setup && named.length === 0)
    notes.push(
      'Both commits may start the same installed engine, and the gate then sees only changes to the suite.\nTo gate your own code, add a setup that builds it, and start that build.',
    );
  if (!isStarted && options.gate === undefined)
    notes.push('It has no gate, since that needs the --command that starts the server.');
  const scripts = await untrackedScriptsIn(folder, named);
  const commit = [
    ...(repository ? [] : ['git init -b main']),
    `${commandOf(['git', 'add', ...files, ...scripts])} && git commit -m 'Add a performance gate'`,
  ];
  return { files, notes, next: [...(hasGate ? commit : []), runLine] };
}

function workflowFileOf({ gate }: InitOptions, root: string | undefined): string {
  if (gate === false) throw new UsageError('the workflow runs the gate, so it takes no --no-gate.');
  if (!root) throw new UsageError('a workflow belongs in a git repository. Run git init first.');
  return relative(realPathOf(resolve('.')), join(root, WORKFLOW_PATH));
}

/** The user gave a model's path from the current folder, but a suite's paths start at its own. */
function withModelFrom(folder: string, server: FirstServer): FirstServer {
  const { model, command } = server;
  const isPath = command && model && !isAbsolute(model) && existsSync(model);
  return isPath && folder !== resolve('.') ? { ...server, model: relative(folder, model) } : server;
}

function filesNamedIn(folder: string, commands: string): string[] {
  const words = uniq(commands.match(/[\w./-]+/g) ?? []);
  return words.filter((word) => !isAbsolute(word) && existsSync(join(folder, word)));
}

/** The baseline's checkout would lack these. Other files that a command names may be weights or builds, which are not for git. */
async function untrackedScriptsIn(folder: string, paths: string[]): Promise<string[]> {
  const scripts: string[] = [];
  for (const path of paths)
    if (SCRIPT.test(path) && (await isUntracked(folder, path)))
      scripts.push(relative('.', join(folder, path)));
  return scripts;
}

function refuseSecrets(written: Record<string, string | undefined>, secrets: KnownSecrets): void {
  const shown = secrets.collect(written).hideInSettings(written);
  const [key] = Object.keys(pickBy(written, (value, name) => !isEqual(value, shown[name])));
  if (key)
    throw new UsageError(
      `the ${key} holds a secret, and a suite gets committed: ${shown[key]}\nWrite a variable in its place, like "$API_KEY", and put the ${key} in single quotes.`,
    );
}

async function refuseMistakes(suite: string): Promise<void> {
  const mistakes = await withTemporaryFolder('tokendyno-init-', (scratch) => {
    const draft = join(scratch, 'suite.yaml');
    writeFileSync(draft, suite);
    return checkSuite(draft);
  });
  if (mistakes.length > 0) throw new UsageError(mistakes.map(({ message }) => message).join('\n'));
}
