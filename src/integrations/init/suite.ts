/** Writes the text of a first suite. */

import { stringify } from 'yaml';
import { UsageError } from '../../core/base/errors.ts';
import { API_TRAITS } from '../../core/schema/apis.ts';
import { DIALECTS } from '../../measure/engines/engines.ts';
import type { FirstConnection } from './connection.ts';
import type { FirstServer } from './server.ts';

const INPUT_TOKENS = 128;
const OUTPUT_TOKENS = 32;

/** A chat template adds about this many tokens to a prompt. */
const TEMPLATE_TOKENS = 48;

/** A map goes through the YAML library, so that no value can change the file's structure. */
function block(comment: string, keys: object, indent = ''): string[] {
  const lines = stringify(keys, { lineWidth: 0 }).trimEnd();
  if (lines === '{}') return [];
  return [...(comment ? [`# ${comment}`] : []), ...lines.split('\n')].map((line) => indent + line);
}

function scenarioOf({ api, contextTokens = Number.POSITIVE_INFINITY }: FirstServer): string {
  const { generates, isTemplated } = API_TRAITS[api];
  const room = contextTokens - (isTemplated ? TEMPLATE_TOKENS : 0);
  // Half of the room is left, since a rerank request also holds its query.
  const share = Math.min(1, room / 2 / (INPUT_TOKENS + OUTPUT_TOKENS));
  const [input = 0, output = 0] = [INPUT_TOKENS, OUTPUT_TOKENS].map((n) => Math.floor(n * share));
  if (output < 2)
    throw new UsageError(
      `the server's context of ${contextTokens} tokens is too short to measure. Start it with a longer one.`,
    );
  return generates ? `D(${input},${output})` : `D(${input})`;
}

function serverLines(server: FirstServer, { keys }: FirstConnection): string[] {
  const { command, setup, hasGate, dialect } = server;
  const indent = '    ';
  const building =
    hasGate && !setup
      ? [
          '# To gate your own code, build it here and start that build. Each commit is built in its own folder.',
          '# setup: make',
        ].map((line) => indent + line)
      : block('Builds the server. Each commit is built in its own folder.', { setup }, indent);
  return [
    'servers:',
    `  ${dialect === 'generic' ? 'server' : dialect}:`,
    ...building,
    ...block('Starts the server in the foreground. $PORT is a free port.', { command }, indent),
    ...block(
      command ? '' : 'This server must be running. A gate needs a command in its place.',
      keys,
      indent,
    ),
  ];
}

function gateLines({ api, dialect }: FirstServer): string[] {
  const { generates } = API_TRAITS[api];
  const throughChat = DIALECTS[dialect].parity.lacksLogprobs ? ', api: chat' : '';
  return [
    '# A run exits 1 if it is surely slower by more than this, and 3 if it cannot tell.',
    '# It takes as many rounds as it needs, from 3 to 30. A smaller limit needs more.',
    'gates:',
    `  max-regression: { ${generates ? 'output_tokens_per_s' : 'requests_per_s'}: 10% }`,
    '  all-completed: true',
    '# Without --against, a run is held against earlier runs on this machine.',
    'baseline: history',
    ...(generates
      ? [
          '# With --against, this also checks that both commits give the same tokens.',
          `# parity: { record: { baseline: true${throughChat} } }`,
        ]
      : []),
  ];
}

/** `runLine` is the command that runs the suite, and `shared` a path of weights that git does not track. */
export function suiteText(
  server: FirstServer,
  connection: FirstConnection,
  { runLine, shared }: { runLine: string; shared?: string },
): string {
  const { model, api, command, hasGate } = server;
  const { generates } = API_TRAITS[api];
  const parts = [
    [`# Run this with: ${runLine}`],
    [
      ...block(/\$\{?MODEL\b/.test(command ?? '') ? 'The command gets this as $MODEL.' : '', {
        model,
      }),
      ...block('Git does not track this, so the other commit gets a link to it.', {
        shared: shared && [shared],
      }),
      ...block('The server does not answer chat requests.', {
        api: api === 'chat' ? undefined : api,
      }),
    ],
    serverLines(server, connection),
    [
      `# ${generates ? 'Tokens in and out' : 'Tokens'} of each request. These are short, for a quick verdict; put in your own.`,
      'workloads:',
      `  short: { scenario: "${scenarioOf(server)}" }`,
      '# Each trial has this many users, who send one request after another for this long.',
      `load: { concurrency: ${hasGate ? 4 : '[1, 4, 16]'}, duration: ${hasGate ? 5 : 10}s }`,
    ],
    hasGate ? gateLines(server) : [],
  ];
  return `${parts
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n')}\n`;
}
