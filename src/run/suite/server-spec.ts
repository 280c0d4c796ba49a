/** Turns a server as it is written, and one row of its matrix, into the spec that starts it. */

import { resolve } from 'node:path';
import { OPENAI_KEY_VARIABLE } from '../../core/base/secrets.ts';
import { expand, lookupIn, unexpanded } from '../../core/base/variables.ts';
import { withDefaults } from '../../core/options/option.ts';
import type { WrittenProcess } from '../../core/options/process.ts';
import { LIFECYCLE, type WrittenServer } from '../../core/options/server.ts';
import type { WrittenSuite } from '../../core/options/suite.ts';
import {
  type ProcessSpec,
  portsMentionedIn,
  portVariableOf,
  type Readiness,
  type ServerSpec,
  type Task,
} from '../../core/schema/server.ts';

const DEFAULT_STARTUP_MS = 30 * 60_000;

/** The name of a server's only process. */
const SOLE_PROCESS = 'server';

export function specOf(
  name: string,
  server: WrittenServer,
  variables: Record<string, string>,
  suite: WrittenSuite,
  folder: string,
): ServerSpec {
  const { command, args, ready, logs, node, clientNodes } = server;
  const written = Object.entries(
    server.processes ?? (command ? { [SOLE_PROCESS]: { command, args, ready, logs, node } } : {}),
  );
  const portOf = (index: number): string =>
    index === written.length - 1 ? 'PORT' : portVariableOf(written[index]?.[0] ?? '');

  const model = server.model ?? suite.model;
  const fixedPorts = [
    ...written.map(([, own], index) => [portOf(index), (own as WrittenProcess).port]),
    ['PORT', server.port],
  ].filter(([, port]) => port !== undefined);
  const env: Record<string, string> = {
    ...suite.env,
    ...(model !== undefined && { MODEL: model }),
    ...server.env,
    ...Object.fromEntries(fixedPorts.map(([variable, port]) => [variable, String(port)])),
    ...variables,
  };

  const processes = written.map(
    ([processName, own]: [string, WrittenProcess], index): ProcessSpec => {
      const image = own.image ?? server.image;
      const container = { ...server.container, ...own.container };
      const isLast = index === written.length - 1;
      return {
        name: processName,
        command: own.command ?? '',
        args: own.args ?? {},
        env: { ...env, ...own.env, ...variables },
        container: image === undefined ? undefined : { image, args: {}, ...container },
        nodes: own.node,
        ready: readinessOf(own, ownPort(own, processName, isLast), isLast),
        logs: { require: [], forbid: [], during: {}, ...own.logs },
      };
    },
  );

  const { dialect, headers, ca, proxy } = server;
  // A key that the suite sets for this very server is meant for it.
  const hasOwnKey = Boolean(server.env?.[OPENAI_KEY_VARIABLE]);
  const apiKeyEnv = server.apiKeyEnv ?? (hasOwnKey ? OPENAI_KEY_VARIABLE : undefined);
  const startupTimeout =
    server.startupTimeout ??
    (processes.length > 0 ? (suite.startupTimeout ?? DEFAULT_STARTUP_MS) : undefined);
  const { setupTimeout, grace } = withDefaults(LIFECYCLE, { ...suite, ...server });
  return {
    name,
    model: env.MODEL === undefined ? undefined : expand('$MODEL', lookupIn(env, unexpanded)),
    env,
    processes,
    connection: {
      url: server.url ?? `http://${hostOf(processes.at(-1)?.nodes ?? (clientNodes && [0]))}:$PORT`,
      dialect,
      apiKeyEnv,
      headers,
      proxy,
      startupTimeout,
      ca: ca && resolve(folder, ca),
    },
    clientNodes,
    metricsUrl: server.metricsUrl,
    power: server.power ?? suite.power,
    setup: server.setup,
    version: server.version,
    stop: server.stop,
    setupMs: setupTimeout,
    graceMs: grace,
    isOptional: server.optional ?? false,
  };
}

function hostOf(nodes: number[] | undefined): string {
  return nodes ? `$NODE_${nodes[0]}` : '127.0.0.1';
}

/** The last process listens on `PORT`, unless its command names only its own variable. */
function ownPort({ command, args, env }: WrittenProcess, name: string, isLast: boolean): string {
  const mentioned = portsMentionedIn([command, args, env]);
  const named = portVariableOf(name);
  return isLast && (mentioned.includes('PORT') || !mentioned.includes(named)) ? 'PORT' : named;
}

/** The last process needs no condition, since it is asked for a token. */
function readinessOf(own: WrittenProcess, portVariable: string, isLast: boolean): Readiness {
  const ownAddress = `\${${portVariable}}`;
  const host = hostOf(own.node);
  if (!own.ready) {
    const listens = own.port !== undefined || portsMentionedIn(own).includes(portVariable);
    return listens && !isLast ? { host, port: ownAddress } : {};
  }
  const { port, http, log } = own.ready;
  return {
    host,
    port: port === 'true' ? ownAddress : port,
    http: http?.startsWith('/') ? `http://${host}:${ownAddress}${http}` : http,
    log,
  };
}

export function setupOf(settings: WrittenSuite): Task | undefined {
  const { setup: command, setupTimeout, grace } = withDefaults(LIFECYCLE, settings);
  if (!command) return undefined;
  const env = { ...settings.env, ...(settings.model !== undefined && { MODEL: settings.model }) };
  return { kind: 'setup', title: 'setup', command, env, graceMs: grace, timeoutMs: setupTimeout };
}
