/** What a server says about itself at `/v1/models`. */
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { messageOf } from '../base/errors.ts';
import { excerpt, formatDuration } from '../base/format.ts';
import { isObject, type JsonObject, parseObject } from '../base/json.ts';
import { redact } from '../base/secrets.ts';
import type { Failure } from '../schema/record.ts';
import type { DialectName } from '../schema/settings.ts';
import { detectDialect } from './dialects.ts';
import { type Endpoint, routeTo } from './endpoint.ts';
import { unsent } from './exchange.ts';
import { serverMessage } from './server-message.ts';
import { openSocket } from './socket.ts';

export interface ListedModel {
  id: string;
  aliases: string[];
  contextTokens?: number;
}

export interface Catalogue {
  dialect: DialectName;
  models: ListedModel[];
  /** Why the server listed nothing. */
  failure?: Failure;
}

const ANSWER_TIMEOUT_MS = 5000;
const MAX_BODY_CHARACTERS = 16 * 1024 * 1024;

/** Throws only on abort. */
export async function readCatalogue(endpoint: Endpoint, signal: AbortSignal): Promise<Catalogue> {
  const answer = await get(endpoint, '/models', signal);
  signal.throwIfAborted();

  const listed = 'body' in answer && answer.status === 200 && parseObject(answer.body)?.data;
  const entries = Array.isArray(listed) ? listed.filter(isObject) : [];
  const dialect = detectDialect({
    owners: entries.map((entry) => entry.owned_by).filter((owner) => typeof owner === 'string'),
    serverHeader: 'body' in answer ? answer.serverHeader : '',
    hostname: endpoint.hostname,
  });
  const models = entries.filter((entry) => typeof entry.id === 'string').map(readModel);

  if (!('body' in answer)) return { dialect, models, failure: answer };
  if (answer.status === 200) return { dialect, models };

  const said = excerpt(redact(serverMessage(answer.body), endpoint.secrets), 200);
  const message = `HTTP ${answer.status} ${said}`.trim();
  return { dialect, models, failure: { cause: 'http-error', http_status: answer.status, message } };
}

function readModel(entry: JsonObject): ListedModel {
  const context = entry.max_model_len ?? (isObject(entry.meta) ? entry.meta.n_ctx : undefined);
  return {
    id: String(entry.id),
    aliases: Array.isArray(entry.aliases) ? entry.aliases.map(String) : [],
    contextTokens: typeof context === 'number' && context > 0 ? context : undefined,
  };
}

async function get(
  endpoint: Endpoint,
  route: string,
  signal: AbortSignal,
): Promise<{ status: number; serverHeader: string; body: string } | Failure> {
  const socket = await openSocket(endpoint, signal).catch(
    (error: unknown) => unsent(error, endpoint.secrets).failure as Failure,
  );
  if ('cause' in socket) return socket;

  const timeout = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
  try {
    const { target: path, headers } = routeTo(endpoint, route);
    const asking = request({
      path,
      headers,
      createConnection: () => socket,
      signal: AbortSignal.any([signal, timeout]),
    });
    const [response] = (await once(asking.on('error', () => {}).end(), 'response')) as [
      IncomingMessage,
    ];

    let body = '';
    for await (const text of response.setEncoding('utf8')) {
      body += text;
      if (body.length > MAX_BODY_CHARACTERS) throw new Error('the answer is over 16 MiB');
    }
    return { status: response.statusCode ?? 0, serverHeader: `${response.headers.server}`, body };
  } catch (error) {
    return timeout.aborted
      ? { cause: 'request-timeout', message: `no answer in ${formatDuration(ANSWER_TIMEOUT_MS)}` }
      : { cause: 'disconnected', message: messageOf(error) };
  } finally {
    socket.destroy();
  }
}
