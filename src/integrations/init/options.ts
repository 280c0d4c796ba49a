import { CONNECTION, MODEL } from '../../core/options/connection.ts';
import { group, option, type Parsed } from '../../core/options/option.ts';
import { choice, flag, text } from '../../core/options/values.ts';
import { DIALECT_NAMES } from '../../core/schema/settings.ts';
import { ENGINES } from '../../measure/engines/engines.ts';

export const STARTABLE_ENGINES = DIALECT_NAMES.filter((name) => ENGINES[name].start);

export const DEFAULT_RUNNER = 'self-hosted';

const { url, apiKeyEnv, headers, ca, proxy } = CONNECTION;

export const INIT = {
  url,
  model: { ...MODEL.model, otherwise: "the server's, or a small one for --engine" },
  apiKeyEnv,
  headers,
  ca,
  proxy,
  ...group('A first suite', [], {
    engine: option(choice(STARTABLE_ENGINES), 'The engine to start, in place of --url.'),
    command: option(text, 'Starts the server on "$PORT". Write it in single quotes.', {
      value: '<command>',
      otherwise: "the engine's usual one",
    }),
    setup: option(text, 'Builds the server from a checkout.', { value: '<command>' }),
    gate: option(flag, 'Write a gate, for run --against.', { otherwise: 'if there is a command' }),
    workflow: option(flag, 'Also write a GitHub workflow that gates pull requests.'),
    action: option(text, "The workflow's action, which is your copy of tokendyno.", {
      value: '<owner/name@ref>',
      otherwise: 'a placeholder',
    }),
    runner: option(text, "The label of the workflow's runner that measures.", {
      value: '<label>',
      otherwise: DEFAULT_RUNNER,
    }),
    force: option(flag, 'Replace files that exist.'),
  }),
};

export type InitOptions = Parsed<typeof INIT>;
