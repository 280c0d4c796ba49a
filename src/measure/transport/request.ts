/** Works out what all requests of one form share. */

import { isObject, type JsonObject } from '../../core/base/json.ts';
import { VERSION } from '../../core/base/package.ts';
import { API_TRAITS } from '../../core/schema/apis.ts';
import type { RequestShape } from '../../core/schema/request-shape.ts';
import type { DefaultField } from '../../core/schema/run.ts';
import type { DialectName, RequestSettings } from '../../core/schema/settings.ts';
import { API_DEFINITIONS } from '../apis/apis.ts';
import { objectIn } from '../apis/values.ts';
import { DIALECTS } from '../engines/engines.ts';
import { type Endpoint, routeTo } from './endpoint.ts';

/** What a part of a workload, or one of its rows, adds to its requests. */
export interface Additions {
  fields?: JsonObject;
  /** The reply's length is not known, so it must not be forced. */
  isLimit?: boolean;
}

/** The user's `body` overrides the additions, and they override the defaults. A null removes a field. */
export function shapeRequests(
  endpoint: Endpoint,
  dialectName: DialectName,
  model: string,
  settings: RequestSettings,
  refused: DefaultField[] = [],
  { fields: added, isLimit }: Additions = {},
): RequestShape {
  const { api: name, body } = settings;
  const [api, dialect] = [API_DEFINITIONS[name], DIALECTS[dialectName]];
  const { generates } = API_TRAITS[name];
  const isStreamed = generates && settings.stream !== false;

  const { target, headers } = routeTo(endpoint, api.route);
  const headerLines = Object.entries({
    'user-agent': `tokendyno/${VERSION}`,
    'content-type': 'application/json',
    accept: isStreamed ? 'text/event-stream' : 'application/json',
    'accept-encoding': 'identity',
    ...api.headers?.(headers),
    ...headers,
  }).map(([header, value]) => `${header}: ${value}\r\n`);

  const forcing = dialect.forcedBy?.[name] ?? api.forcedBy ?? 'none';
  const isWanted =
    generates && (settings.ignore_eos ?? dialect.ignoreEos) && !refused.includes('ignore_eos');
  const isConstrained = constrainsOutput({ ...added, ...body });
  const obstacle = isLimit ? 'limit' : isConstrained ? 'format' : forcing === 'none' && 'api';
  const forcedBy = isWanted && !obstacle && forcing !== 'none' ? forcing : undefined;

  const fields = {
    model,
    ...api.fields,
    ...(generates && {
      stream: isStreamed,
      ...(isStreamed && api.streamFields?.(dialect)),
      temperature: refused.includes('temperature') ? null : settings.temperature,
    }),
    ...added,
    ...(forcedBy === 'ignore_eos' && { ignore_eos: true }),
    ...body,
  };
  const isRemoved = body.ignore_eos === null || body.ignore_eos === false;
  return {
    api: name,
    isStreamed,
    dialect: {
      chatLimitField: refused.includes('max_tokens')
        ? 'max_completion_tokens'
        : dialect.chatLimitField,
    },
    head: `POST ${target} HTTP/1.1\r\n${headerLines.join('')}`,
    fields: Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null)),
    forcedBy: body.ignore_eos === true ? 'ignore_eos' : isRemoved ? undefined : forcedBy,
    unforced: isLimit ? 'limit' : (isWanted && !body.ignore_eos && obstacle) || undefined,
  };
}

/** These are the engines' own fields for a grammar. */
const GRAMMAR_FIELDS = /^(guided_\w+|structured_outputs|grammar|json_schema|regex|ebnf)$/;

/** A grammar allows nothing but the end once it is complete, and llama.cpp aborts if that is forbidden too. */
export function constrainsOutput(fields: JsonObject): boolean {
  const { response_format, text, output_config, tool_choice: choice } = fields;
  const format = response_format ?? objectIn(text).format ?? objectIn(output_config).format;
  const chosen = isObject(choice) ? choice.type : choice;
  return (
    (objectIn(format).type ?? 'text') !== 'text' ||
    !['auto', 'none'].includes(String(chosen ?? 'auto')) ||
    Object.keys(fields).some((name) => GRAMMAR_FIELDS.test(name) && fields[name])
  );
}
