/** Reads OpenTelemetry's spans, by its conventions for generative AI. They hold no wire body. */

import { isUndefined, omitBy } from 'es-toolkit';
import { isObject, type JsonObject } from '../../../../core/base/json.ts';
import { objectIn, objectsIn, stringIn } from '../../../apis/values.ts';
import { parsedCell } from './cells.ts';
import { type Entry, FAILED } from './entry.ts';

const OPERATIONS = ['chat', 'text_completion', 'embeddings', 'generate_content'];
const PARAMETERS = [
  ...['model', 'max_tokens', 'temperature', 'top_p', 'top_k', 'seed'],
  ...['frequency_penalty', 'presence_penalty'],
];
const ERROR_STATUS = [2, 'STATUS_CODE_ERROR', 'ERROR'];

/** A line of a collector's file holds many spans. An exporter may also write each span by itself. */
export function spansIn(entry: JsonObject): JsonObject[] | undefined {
  const scopesOf = (resource: JsonObject): JsonObject[] => objectsIn(resource.scopeSpans);
  if (Array.isArray(entry.resourceSpans) || Array.isArray(entry.scopeSpans)) {
    const scopes = [entry, ...objectsIn(entry.resourceSpans)].flatMap(scopesOf);
    return scopes.flatMap((scope) => objectsIn(scope.spans));
  }
  const id = entry.spanId ?? entry.span_id ?? objectIn(entry.context).span_id;
  return id !== undefined && typeof entry.attributes === 'object' ? [entry] : undefined;
}

/** OTLP wraps each value in an object that names its type. */
function unwrap(value: unknown): unknown {
  const [type, inner] = Object.entries(objectIn(value))[0] ?? [];
  if (type === 'arrayValue') return objectsIn(objectIn(inner).values).map(unwrap);
  if (type === 'kvlistValue') return attributesOf(objectIn(inner).values);
  return type === 'intValue' || type === 'doubleValue' ? Number(inner) : inner;
}

function attributesOf(list: unknown): JsonObject {
  if (isObject(list)) return list;
  return Object.fromEntries(objectsIn(list).map(({ key, value }) => [key, unwrap(value)]));
}

export function readSpan(span: JsonObject): Entry {
  const attributes = attributesOf(span.attributes);
  const get = (name: string): unknown => attributes[`gen_ai.${name}`];
  const inputTokens = get('usage.input_tokens') ?? get('usage.prompt_tokens');
  const outputTokens = get('usage.output_tokens') ?? get('usage.completion_tokens');
  // Spans from before the convention named operations are known by their counts.
  const operation = stringIn(get('operation.name') ?? (inputTokens && outputTokens && 'chat'));
  if (!OPERATIONS.includes(operation)) return { row: {}, leftOut: 'were spans of no request' };
  const { code, status_code } = objectIn(span.status);
  if (ERROR_STATUS.includes((code ?? status_code) as string) || attributes['error.type'])
    return { row: {}, leftOut: FAILED };

  // Nanoseconds since 1970 are past what a number holds exactly, and a microsecond is enough.
  const nanoseconds = span.startTimeUnixNano;
  const row = {
    ...(nanoseconds
      ? { start_time_us: Math.round(Number(nanoseconds) / 1000) }
      : { start_time: span.start_time }),
    prompt_tokens: inputTokens,
    completion_tokens: outputTokens,
    session_id: get('conversation.id'),
  };
  const system = objectsIn(parsedCell(get('system_instructions')));
  const turns = objectsIn(parsedCell(get('input.messages')));
  const messages = [
    ...(system.length > 0 ? [{ role: 'system', parts: system }] : []),
    ...turns,
  ].flatMap(messagesOf);
  const texts = messages.map(({ content }) => stringIn(content));
  const prompts: Record<string, JsonObject> = {
    embeddings: { input: texts },
    text_completion: { prompt: texts.join('') },
  };
  const tools = objectsIn(parsedCell(get('tool.definitions'))).map(({ type, ...tool }) => ({
    type: 'function',
    function: tool.function ?? tool,
  }));
  const body = {
    ...Object.fromEntries(PARAMETERS.map((name) => [name, get(`request.${name}`)])),
    n: get('request.choice.count'),
    stop: get('request.stop_sequences'),
    // A span says that it streamed only if it did.
    stream:
      get('request.stream') ??
      (get('response.time_to_first_chunk') === undefined ? undefined : true),
    ...(turns.length > 0 && turns.every(isText) && (prompts[operation] ?? { messages })),
    tools: tools.length > 0 ? tools : undefined,
  };
  return { row, request: { body: omitBy(body, isUndefined), route: operation, isWhole: true } };
}

/** A message with a file or a blob cannot be sent again, so a prompt of its length stands in. */
function isText({ parts }: JsonObject): boolean {
  const known = ['text', 'reasoning', 'tool_call', 'tool_call_response'];
  return objectsIn(parts).every(({ type }) => known.includes(stringIn(type)));
}

function messagesOf({ role, parts, content }: JsonObject): JsonObject[] {
  const all = (wanted: string): JsonObject[] =>
    objectsIn(parts).filter(({ type }) => type === wanted);
  const asText = (value: unknown): string =>
    typeof value === 'string' ? value : JSON.stringify(value ?? {});
  const results = all('tool_call_response').map(({ id, response, result }) => ({
    role: 'tool',
    tool_call_id: id,
    content: asText(response ?? result),
  }));
  if (results.length > 0) return results;
  const calls = all('tool_call').map((call) => ({
    id: call.id,
    type: 'function',
    function: { name: call.name, arguments: asText(call.arguments) },
  }));
  const text =
    stringIn(content) +
    all('text')
      .map((part) => stringIn(part.content))
      .join('');
  return [{ role, content: text, ...(calls.length > 0 && { tool_calls: calls }) }];
}
