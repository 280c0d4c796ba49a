/**
 * Describes how to start a server. The texts are as the user wrote them, so they may refer to variables
 * and hold secrets.
 */

import { isObject, type JsonObject } from '../base/json.ts';
import { expand, type Lookup, referencesIn } from '../base/variables.ts';
import type { ConnectionOptions } from '../options/connection.ts';

/** As a flag's value, `true` gives the bare flag, a list gives several words, and a map gives one word of JSON. */
export type Argument = boolean | string | string[] | JsonObject;
export type Arguments = Record<string, Argument>;

export const CONTAINER_ENGINES = ['docker', 'podman'] as const;

export interface Container {
  image: string;
  /** With `cluster`, the scheduler starts the container. */
  engine?: (typeof CONTAINER_ENGINES)[number] | 'cluster';
  args: Arguments;
}

/** Every condition that is given must hold. */
export interface Readiness {
  /** `port` is checked on this host. */
  host?: string;
  port?: string;
  http?: string;
  log?: string;
}

interface Command {
  command: string;
  /** These are the suite's, the server's and the matrix row's variables, with the command's own. */
  env: Record<string, string>;
  container?: Container;
  /** A copy runs on each of these nodes of the job, which are counted from 0. */
  nodes?: number[];
}

export interface ProcessSpec extends Command {
  name: string;
  args: Arguments;
  ready: Readiness;
  logs: { require: string[]; forbid: string[]; during: Record<string, string[]> };
}

/** A commit that is checked out outside the user's tree. */
export interface Checkout {
  commit: string;
  root: string;
  /** The root of the user's own checkout. */
  workingTree: string;
  /** The checkout may use these absolute paths of the working tree. */
  shared: string[];
  /** The suite's folder in that checkout. */
  folder: string;
  /** The suite's own setup, as it is at that commit. */
  setup?: Task;
}

export interface ServerSpec {
  name: string;
  /** The server is set up and started there, and not in the plan's folder. */
  checkout?: Checkout;
  model?: string;
  env: Record<string, string>;
  /** The list is empty for a server that is already running. */
  processes: ProcessSpec[];
  connection: ConnectionOptions & { url: string };
  /** These nodes of the server's job generate its load together. */
  clientNodes?: number[];
  metricsUrl?: string | string[];
  power?: string;
  setup?: string;
  version?: string;
  stop?: string;
  setupMs: number;
  graceMs: number;
  isOptional: boolean;
}

export interface ShellCommand extends Command {
  /** The command's log file is named after this. */
  title: string;
  args?: Arguments;
  graceMs: number;
}

/** A command that is run to its end. */
export interface Task extends ShellCommand {
  /** The kind names a failure. For example, a failed `setup` has the code `setup-failed`. */
  kind: string;
  timeoutMs: number;
}

/** Counts the nodes that a server needs. The count is 0 if it needs no cluster. */
export function nodeCountOf({ processes, clientNodes = [] }: ServerSpec): number {
  const serverNodes = processes.flatMap((process) => nodesOf(process) ?? []);
  return 1 + Math.max(-1, ...clientNodes, ...serverNodes);
}

export function nodesOf(process: Pick<ProcessSpec, 'nodes' | 'container'>): number[] | undefined {
  return process.nodes ?? (process.container?.engine === 'cluster' ? [0] : undefined);
}

export function nodeVariablesOf(addresses: string[]): Record<string, string> {
  return Object.fromEntries(addresses.map((address, node) => [`NODE_${node}`, address]));
}

export function isPortVariable(name: string): boolean {
  return /^PORT(_[A-Z\d_]+)?$/.test(name);
}

export function portVariableOf(processName: string): string {
  return `PORT_${processName.toUpperCase().replace(/\W/g, '_')}`;
}

/** Lists the port variables that any text in `data` refers to. */
export function portsMentionedIn(data: unknown): string[] {
  return referencesIn(JSON.stringify(data)).filter(isPortVariable);
}

/** A name without dashes gets two, or one if it is a single letter. */
export function flagFor(name: string): string {
  return name.startsWith('-') ? name : `${name.length === 1 ? '-' : '--'}${name}`;
}

export function wordsOf(args: Arguments, lookup: Lookup): string[] {
  return Object.entries(args).flatMap(([name, written]) => {
    const value = expandArgument(written, lookup);
    if (typeof value === 'boolean') return value ? [flagFor(name)] : [];
    return [flagFor(name), isObject(value) ? JSON.stringify(value) : value].flat();
  });
}

/** A value that is one variable takes on its type, so a matrix can switch a flag or set a number. */
export function expandArgument(written: Argument, lookup: Lookup): Argument {
  const typed = (text: string, types: RegExp): Argument => {
    const value = expand(text, lookup);
    const isOneVariable = /^\$(\w+|\{\w+\})$/.test(text);
    return isOneVariable && types.test(value) ? JSON.parse(value.toLowerCase()) : value;
  };
  if (typeof written === 'boolean') return written;
  if (typeof written === 'string') return typed(written, /^(true|false)$/i);
  if (Array.isArray(written)) return written.map((word) => expand(word, lookup));
  return JSON.parse(JSON.stringify(written), (_, value: unknown) =>
    typeof value === 'string' ? typed(value, /^(true|false|-?(0|[1-9]\d*)(\.\d+)?)$/i) : value,
  );
}

/** The arguments go where the command says `"$@"`, or else at its end. */
export function scriptOf({ command, args }: Pick<ProcessSpec, 'command' | 'args'>): string {
  const isPlaced = Object.keys(args).length === 0 || command.includes('$@');
  return isPlaced ? command : `${command.trimEnd()} "$@"`;
}

/** A pattern is plain text, or a regular expression between slashes. */
export function matcherFor(pattern: string): (line: string) => boolean {
  const [, source, flags] = /^\/(.+)\/(i?)$/s.exec(pattern) ?? [];
  if (source === undefined) return (line) => line.includes(pattern);
  const expression = new RegExp(source, flags);
  return (line) => expression.test(line);
}

/** Gives stand-in ports for whatever is resolved or run before a launch has its real ones. */
export function placeholderPorts(spec: ServerSpec): Record<string, string> {
  const names = spec.processes.length > 0 ? portsMentionedIn(spec) : [];
  return Object.fromEntries(names.map((name) => [name, '1']));
}
