/** Runs one of a suite's commands in a process group of its own. */

import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { delimiter } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { mapValues } from 'es-toolkit';
import { sleep } from '../../core/base/clock.ts';
import { messageOf, UsageError } from '../../core/base/errors.ts';
import type { KnownSecrets } from '../../core/base/known-secrets.ts';
import { packagePath } from '../../core/base/package.ts';
import { type Environment, type Lookup, lookupIn, required } from '../../core/base/variables.ts';
import type { Container, ShellCommand } from '../../core/schema/server.ts';
import { nodesOf, scriptOf, wordsOf } from '../../core/schema/server.ts';
import { openLog, type RunFolder } from '../../core/store/run-folder.ts';
import type { Stopping } from '../engines/engine.ts';
import type { CleanupProcess } from './cleanup-process.ts';
import { clientFor, containerWords, IMAGE_SHELL } from './container.ts';
import { Log } from './log.ts';
import { type Footprint, findMembers, tearDown } from './teardown.ts';

/** The nodes that a scheduler has given a job. */
export interface Allocation {
  nodes: { name: string; address: string }[];
  /** Returns the prefix, such as `srun` and its flags, that runs a command on these nodes. */
  wordsOn(
    nodes: number[],
    container?: Container & { folder: string; lookup: Lookup; variables: string[] },
  ): string[];
}

/** Where commands run. */
export interface ProcessContext {
  /** The suite's folder. */
  folder: string;
  env: Environment;
  secrets: KnownSecrets;
  logs: RunFolder;
  cleanup: CleanupProcess;
  allocation?: Allocation;
  /** The text from the user's files that a server may have been sent. */
  privateTexts?(): Iterable<string>;
}

export interface Ending {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** Such as "exited with code 1". */
  description: string;
}

export interface Child {
  log: Log;
  lookup: Lookup;
  footprint: Footprint;
  /** Resolves when the command has exited and its remaining output has been read. */
  ended: Promise<Ending>;
  /** Ends the command and its descendants. Resolves to a description of each that survived. */
  end(): Promise<string[]>;
  /** Lists the ids of the command's process and its descendants. */
  pids(): number[];
  /** Changes how it is ended, here and in the cleanup process. */
  stopBy(stopping: Stopping | undefined): Promise<void>;
  /** With `separatesStdout`, this gives the last lines of stdout. */
  stdout(): string[];
}

export interface ChildOptions {
  /** It gets the log before the command can print anything. */
  prepare?(log: Log): void;
  stopping?: Stopping;
  /** Stdout is kept apart from stderr, and joins the log when the command has ended. */
  separatesStdout?: boolean;
}

type Pipes = [input: Writable, output: Readable, unused: null, apart: Readable | null];

const OWN_BIN = packagePath('bin');

/**
 * This wrapper waits for a line on stdin, so that the command starts only after the cleanup process
 * has been told of it.
 */
const WAIT_THEN_EXEC = 'read -r _ && exec "$@" </dev/null 2>&1';
/** With this after it, stderr still goes to the log's pipe, and stdout goes to a pipe of its own. */
const STDOUT_APART = '>&3 3>&-';
const MAX_STDOUT_LENGTH = 2 ** 20;

/** How long to wait for output after an exit, since a grandchild may hold the pipe open. */
const DRAIN_MS = 200;

export function environmentFor(
  variables: Record<string, string>,
  context: Pick<ProcessContext, 'env' | 'folder'>,
): { env: Environment; own: Record<string, string>; lookup: Lookup } {
  const outer = {
    TOKENDYNO_REVISION: 'working-tree',
    ...context.env,
    PATH: [OWN_BIN, context.env.PATH].join(delimiter),
    PWD: context.folder,
  };
  const lookup = lookupIn(variables, required(outer));
  // Python buffers output to a pipe, which would delay the line that signals readiness.
  const own = { PYTHONUNBUFFERED: '1', ...mapValues(variables, (_, name) => lookup(name)) };
  return { env: { ...outer, ...own }, own, lookup };
}

export async function startChild(
  spec: ShellCommand,
  context: ProcessContext,
  { prepare, stopping, separatesStdout }: ChildOptions = {},
): Promise<Child> {
  const { folder } = context;
  const { command, args = {}, container, graceMs } = spec;
  const { env, own, lookup } = environmentFor(spec.env, context);
  const mark = `TOKENDYNO_${randomBytes(8).toString('hex').toUpperCase()}`;
  const isScheduled = container?.engine === 'cluster';
  const place = { folder, lookup, variables: Object.keys(own) };
  const client = container && !isScheduled ? clientFor(container, { ...place, env }) : undefined;

  const nodes = nodesOf(spec);
  const scheduled = isScheduled ? { ...container, ...place } : undefined;
  const onNodes = (nodes && context.allocation?.wordsOn(nodes, scheduled)) ?? [];
  const shell =
    container && client
      ? containerWords(container, { engine: client.program, mark, ...place })
      : ['/bin/sh'];
  if (container) shell.push('-c', IMAGE_SHELL, 'sh');
  const words = wordsOf(args, lookup);
  const commandLine = [...onNodes, ...shell, '-c', scriptOf({ command, args }), 'sh', ...words];
  const wrapper = separatesStdout ? `${WAIT_THEN_EXEC} ${STDOUT_APART}` : WAIT_THEN_EXEC;
  const child = spawn('/bin/sh', ['-c', wrapper, 'sh', ...commandLine], {
    cwd: folder,
    env: { ...env, [mark]: '1' },
    detached: true,
    stdio: ['pipe', 'pipe', 'ignore', separatesStdout ? 'pipe' : 'ignore'],
  });
  await once(child, 'spawn').catch((error: unknown) => {
    throw new UsageError(`cannot start a shell in ${folder}: ${messageOf(error)}.`);
  });

  const footprint: Footprint = {
    group: child.pid as number,
    mark,
    graceMs,
    stopping,
    containerClient: client,
  };
  let release = await context.cleanup.assign({ footprint });
  // A secret may be put together from variables, so the command is looked at again with their values.
  const secrets = context.secrets.collect({ command, words, env: own });
  const log = new Log(openLog(context.logs, spec.title), secrets.echoes, context.privateTexts);
  prepare?.(log);

  const [input, output, , apart] = child.stdio as unknown as Pipes;
  const drained = Promise.all([once(output, 'close'), apart && once(apart, 'close')]);
  const ended = once(child, 'exit').then(async ([code, signal]): Promise<Ending> => {
    await Promise.race([drained, sleep(DRAIN_MS)]);
    return {
      code,
      signal,
      description: signal ? `was killed by ${signal}` : `exited with code ${code}`,
    };
  });
  let stdout = '';
  apart?.setEncoding('utf8').on('data', (text: string) => {
    if (stdout.length < MAX_STDOUT_LENGTH) stdout += text;
  });
  output.setEncoding('utf8').on('data', (text: string) => log.write(text));
  input.on('error', () => {}).end('\n');

  const end = async (): Promise<string[]> => {
    const left = await tearDown(footprint);
    await Promise.race([drained, sleep(DRAIN_MS)]);
    output.destroy();
    apart?.destroy();
    child.unref();
    if (stdout) log.write(`\n${stdout}`);
    log.close();
    release();
    return left;
  };
  const stopBy = async (stopping: Stopping | undefined): Promise<void> => {
    footprint.stopping = stopping;
    // The new task is sent first, so that the cleanup process always has one.
    const releaseEarlier = release;
    release = await context.cleanup.assign({ footprint });
    releaseEarlier();
  };
  const pids = (): number[] => findMembers(footprint, new Set()).map(({ pid }) => pid);
  return {
    log,
    lookup,
    footprint,
    ended,
    end,
    pids,
    stopBy,
    stdout: () => log.lastOf(stdout.split(/[\r\n]/)),
  };
}
