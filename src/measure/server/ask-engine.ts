/** Asks a running server which engine it is, and which version. */

import { parseObject } from '../../core/base/json.ts';
import { excerpt } from '../../core/format/text.ts';
import type { DialectName } from '../../core/schema/settings.ts';
import type { EngineDefinition } from '../engines/engine.ts';
import { ENGINES } from '../engines/engines.ts';
import type { Endpoint } from '../transport/endpoint.ts';
import { ask } from '../transport/http.ts';

const ANSWER_TIMEOUT_MS = 5000;

/** A gateway has no dialect of its own, so it is known only by the route that tells its version. */
const GATEWAYS = Object.values(ENGINES).filter(({ dialect, version }) => version && !dialect);

export async function askEngine(
  endpoint: Endpoint,
  dialect: DialectName,
  signal: AbortSignal,
): Promise<{ engine?: EngineDefinition; version?: string }> {
  const versionOf = async ({ version }: EngineDefinition): Promise<string | undefined> => {
    if (!version) return undefined;
    const question = { route: version.route, isAtRoot: true, timeoutMs: ANSWER_TIMEOUT_MS };
    const { body, failure } = await ask(endpoint, question, signal);
    const told = !failure && parseObject(body)?.[version.field];
    return typeof told === 'string' ? excerpt(told, 100) : undefined;
  };

  if (dialect !== 'generic')
    return { engine: ENGINES[dialect], version: await versionOf(ENGINES[dialect]) };
  for (const engine of GATEWAYS) {
    const version = await versionOf(engine);
    if (version) return { engine, version };
  }
  return {};
}
