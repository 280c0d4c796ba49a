import type { JsonObject } from '../../core/base/json.ts';
import { VERSION } from '../../core/base/package.ts';
import type { DefaultField } from '../../core/schema/run.ts';
import type { Api, DialectName, RequestSettings } from '../../core/schema/settings.ts';
import type { BodyDialect } from '../apis/api.ts';
import { API_DEFINITIONS } from '../apis/apis.ts';
import { DIALECTS } from '../engines/engines.ts';
import { type Endpoint, routeTo } from './endpoint.ts';

/** What all requests to a server share, including probes. It is plain data, and crosses threads. */
export interface RequestShape {
  api: Api;
  dialect: BodyDialect;
  /** The request line and the fixed headers. */
  head: string;
  fields: JsonObject;
}

export function shapeRequests(
  endpoint: Endpoint,
  dialectName: DialectName,
  model: string,
  settings: RequestSettings,
  refused: DefaultField[] = [],
): RequestShape {
  const dialect = DIALECTS[dialectName];
  const { target, headers } = routeTo(endpoint, API_DEFINITIONS[settings.api].route);
  const headerLines = Object.entries({
    'user-agent': `tokendyno/${VERSION}`,
    'content-type': 'application/json',
    accept: 'text/event-stream',
    'accept-encoding': 'identity',
    ...headers,
  }).map(([name, value]) => `${name}: ${value}\r\n`);

  const forcesLength =
    (settings.ignore_eos ?? dialect.ignoreEos) && !refused.includes('ignore_eos');
  const chatLimitField = refused.includes('max_tokens')
    ? 'max_completion_tokens'
    : dialect.chatLimitField;
  const fields = {
    model,
    stream: true,
    stream_options: {
      include_usage: true,
      ...(dialect.continuousUsage && { continuous_usage_stats: true }),
    },
    temperature: refused.includes('temperature') ? null : settings.temperature,
    ...(forcesLength && { ignore_eos: true }),
    ...settings.body,
  };

  return {
    api: settings.api,
    dialect: { chatLimitField },
    head: `POST ${target} HTTP/1.1\r\n${headerLines.join('')}`,
    // The user removes a default field by setting it to null.
    fields: Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null)),
  };
}
