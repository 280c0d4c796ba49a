/** Finds out whether a server takes requests with tools. */

import { randomBytes } from 'node:crypto';
import type { Failure } from '../../core/schema/record.ts';
import type { DialectName } from '../../core/schema/settings.ts';
import { ENGINES } from '../engines/engines.ts';
import type { Wire } from '../load/protocol.ts';
import { probe } from '../transport/probe.ts';

/** Resolves to the failure of a request with a tool, if it fails. Call it only once a plain probe has succeeded. */
export async function probeTools(
  { endpoint, shape, timeouts }: Pick<Wire, 'endpoint' | 'shape' | 'timeouts'>,
  maxTokens: number,
  signal: AbortSignal,
): Promise<Failure | undefined> {
  // A template puts tools first, so the workload's own would leave its prefix in the server's cache.
  const name = `t${randomBytes(4).toString('hex')}`;
  const parameters = { type: 'object', properties: {} };
  const tools = [{ type: 'function', function: { name, description: 'Waits.', parameters } }];
  const { failure } = await probe(
    endpoint,
    shape,
    { text: name, maxTokens, tools },
    timeouts,
    signal,
  );
  return failure;
}

export function blamesTools({ http_status: status = 0, message }: Failure): boolean {
  // llama.cpp refuses with HTTP 500.
  return [400, 422, 500].includes(status) && /tool|function/i.test(message);
}

export function adviceAboutTools({ message }: Failure, dialect: DialectName): string {
  const flag = ENGINES[dialect].flags?.toolChoice;
  const restart = flag ? `start it with ${flag}` : 'serve a model that takes tools';
  return /tool.choice/i.test(message)
    ? `Send the tools without offering a call, with --body '{"tool_choice":"none"}', or ${restart}.`
    : `Leave the tools out, or ${restart}.`;
}
