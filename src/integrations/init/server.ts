/** Settles which server a first suite is for, from the flags, a running server and the user's answers. */

import { UsageError } from '../../core/base/errors.ts';
import { REDACTED } from '../../core/base/secrets.ts';
import { suggest } from '../../core/base/suggest.ts';
import type { Api } from '../../core/schema/apis.ts';
import type { Diagnosis } from '../../core/schema/diagnosis.ts';
import type { DialectName } from '../../core/schema/settings.ts';
import { ENGINES, isPlaceholderModel } from '../../measure/engines/engines.ts';
import { type InitOptions, STARTABLE_ENGINES } from './options.ts';

/** Resolves to the user's answer, or to `undefined` if it is empty. */
export type Ask = (question: string) => Promise<string | undefined>;

export interface FirstServer {
  dialect: DialectName;
  model?: string;
  api: Api;
  contextTokens?: number;
  /** Without a command, the suite measures the server that is running. */
  command?: string;
  setup?: string;
  hasGate: boolean;
}

const ANY_COMMAND = './serve.sh --port "$PORT"';

/** Fills in `url` or `engine`, so that exactly one of them is set. */
export async function settleSource(options: InitOptions, ask?: Ask): Promise<InitOptions> {
  if (options.url && options.engine)
    throw new UsageError('give --url or --engine, not both. A running server names its engine.');
  if (options.url || options.engine || options.command) return options;

  const names = STARTABLE_ENGINES.join(', ');
  const answer = await ask?.(`The URL of a running server, or an engine (${names})`);
  if (!answer)
    throw new UsageError(
      `name a running server with --url http://127.0.0.1:8000, or an engine with --engine: ${names}.`,
    );
  const engine = STARTABLE_ENGINES.find((name) => name === answer.toLowerCase());
  if (engine) return { ...options, engine };
  if (answer.includes(':')) return { ...options, url: answer };
  throw new UsageError(`that is no URL and no engine. ${suggest(answer, STARTABLE_ENGINES)}`);
}

export async function settleServer(
  options: InitOptions,
  found: Diagnosis | undefined,
  ask?: Ask,
): Promise<FirstServer> {
  const dialect = found?.engine.dialect ?? options.engine ?? 'generic';
  const { start } = ENGINES[dialect];
  const command = options.command ?? (await askForCommand(options, start?.command, ask));
  if (options.setup && !command)
    throw new UsageError('--setup builds a server that the suite starts. Give its --command too.');

  const hasGate = command !== undefined && options.gate !== false;
  const isAsked = hasGate && !options.command;
  const setup =
    options.setup ??
    (isAsked ? await ask?.('The command that builds it from a checkout [none]') : undefined);
  const needsModel = /\$\{?MODEL\b/.test(command ?? '') || (command === start?.command && !found);
  const model =
    options.model ??
    (found && modelOf(found)) ??
    (needsModel ? await askForModel(start?.model, ask) : undefined);

  return {
    dialect,
    model,
    api: found?.apis[0] ?? 'chat',
    contextTokens: found?.context_tokens,
    command: command && withFreePort(command),
    setup,
    hasGate,
  };
}

/** A running server may have any flags, so its engine's usual command is only an example. */
async function askForCommand(
  { url, gate, workflow }: InitOptions,
  usual: string | undefined,
  ask?: Ask,
): Promise<string | undefined> {
  if (!url) return (await ask?.(`The command that starts the server [${usual}]`)) ?? usual;
  if (gate === false) return undefined;

  const example = usual ?? ANY_COMMAND;
  const isNeeded = gate || workflow;
  const answer = await ask?.(
    `A gate starts the server at two commits, with a command like\n  ${example}\nThe command that starts yours${isNeeded ? '' : ' [no gate]'}`,
  );
  if (!answer && isNeeded)
    throw new UsageError(
      `a gate starts the server at two commits, so it needs the command for that. Give it like --command '${example}'.`,
    );
  return answer;
}

async function askForModel(usual: string | undefined, ask?: Ask): Promise<string> {
  const model = (await ask?.(`The model's name or path${usual ? ` [${usual}]` : ''}`)) ?? usual;
  if (!model) throw new UsageError('the server needs a model. Give its name or path with --model.');
  return model;
}

function modelOf({ model }: Diagnosis): string | undefined {
  return isPlaceholderModel(model) || model.includes(REDACTED) ? undefined : model;
}

/** The server that the user took the command from may still hold its port. */
function withFreePort(command: string): string {
  if (/--port(=?\s*$|=\s|\s+-|[= ]+(""|''))/.test(command))
    throw new UsageError(
      `the command's --port has no value, so your shell may have replaced $PORT. Put the command in single quotes: --command '${ANY_COMMAND}'.`,
    );
  const ports = /(--port[= ]+)(["']?)\d+\2(?![^\s;&|)])/g;
  // With several ports, it is unknown which one takes the requests.
  return command.match(ports)?.length === 1 && !/\$\{?PORT\b/.test(command)
    ? command.replace(ports, '$1"$$PORT"')
    : command;
}
