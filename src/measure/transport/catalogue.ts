/** What a server says about itself at `/v1/models`. */

import { isObject, type JsonObject, parseObject } from '../../core/base/json.ts';
import { redact } from '../../core/base/redact.ts';
import type { Failure } from '../../core/schema/record.ts';
import type { DialectName } from '../../core/schema/settings.ts';
import { detectDialect } from '../engines/engines.ts';
import type { Endpoint } from './endpoint.ts';
import { ask } from './http.ts';

export interface ListedModel {
  id: string;
  /** The id without secrets, for messages. */
  shown: string;
  aliases: string[];
  contextTokens?: number;
}

export interface Catalogue {
  dialect: DialectName;
  models: ListedModel[];
  /** The server answered with a page for a browser, as a web server or a chat front end does. */
  isWebPage: boolean;
  /** Why the server listed nothing. */
  failure?: Failure;
}

const ANSWER_TIMEOUT_MS = 5000;

/** Reports a failure in the catalogue, and throws only if `signal` aborts. */
export async function readCatalogue(endpoint: Endpoint, signal: AbortSignal): Promise<Catalogue> {
  const { body, serverHeader, failure } = await ask(
    endpoint,
    { route: '/models', timeoutMs: ANSWER_TIMEOUT_MS },
    signal,
  );
  const listed = !failure && parseObject(body)?.data;
  const entries = Array.isArray(listed) ? listed.filter(isObject) : [];
  const owners = entries
    .map((entry) => entry.owned_by)
    .filter((owner) => typeof owner === 'string');
  const dialect = detectDialect(owners, serverHeader, endpoint.hostname);
  const models = entries
    .filter((entry) => typeof entry.id === 'string')
    .map((entry) => readModel(entry, endpoint));
  return { dialect, models, isWebPage: /^\s*<(!doctype html|html)/i.test(body), failure };
}

function readModel(entry: JsonObject, { secrets }: Endpoint): ListedModel {
  const context = entry.max_model_len ?? (isObject(entry.meta) ? entry.meta.n_ctx : undefined);
  return {
    id: String(entry.id),
    shown: redact(String(entry.id), secrets),
    aliases: Array.isArray(entry.aliases) ? entry.aliases.map(String) : [],
    contextTokens: typeof context === 'number' && context > 0 ? context : undefined,
  };
}
