/** Turns a failed first request into the cause and what to try. */

import { redact } from '../../core/base/redact.ts';
import { formatDuration } from '../../core/format/numbers.ts';
import { excerpt } from '../../core/format/text.ts';
import type { Failure } from '../../core/schema/record.ts';
import type { Catalogue, ListedModel } from '../transport/catalogue.ts';
import type { Endpoint } from '../transport/endpoint.ts';

const MODELS_SHOWN = 8;

/** The server answered with status 200, and with something else than the API gives. */
export function isOtherAnswer(cause: Failure['cause']): boolean {
  return cause === 'not-a-stream' || cause === 'not-a-reply';
}

export function listModels(models: ListedModel[]): string {
  const names = models.slice(0, MODELS_SHOWN).map(({ shown }) => `"${excerpt(shown, 100)}"`);
  return names.join(', ') + (models.length > MODELS_SHOWN ? ' and more' : '');
}

export function explainConnection(
  { message }: Failure,
  { url, proxy, secure }: Endpoint,
  env: Record<string, string | undefined>,
): string {
  const route = proxy ? `${url} through the proxy ${proxy.url}` : url;
  if (/wrong version number|packet length too long/i.test(message)) {
    return `cannot connect to ${route}: it does not speak TLS. Try http:// in place of https://.`;
  }

  const hasProxyVariable = Object.keys(env).some((name) => /^https?_proxy$/i.test(name));
  const advice = [
    /certificate/i.test(message) && secure
      ? 'For a private certificate authority, give its file with --ca.'
      : 'Check the address and that the server is up; --startup-timeout 10m waits for one that is starting.',
    secure && /no connection within/.test(message) && 'If it does not speak TLS, use http://.',
    hasProxyVariable && !proxy && 'Proxy variables are ignored; name a proxy with --proxy.',
  ];
  return [`cannot connect to ${route}: ${message}.`, ...advice].filter(Boolean).join(' ');
}

/** Says what to try if a server's message blames a part of the request that the user can turn off. */
export function adviceAboutField(message: string): string | undefined {
  if (/ignore_eos/.test(message)) return 'Try --no-ignore-eos.';
  if (/stream_options|continuous_usage/.test(message)) {
    return `Try --body '{"stream_options":null}'.`;
  }
  return /chat.template/i.test(message) ? 'Try --api completions.' : undefined;
}

/** What the server's list of models adds to a refusal. */
export interface Listing {
  catalogue: Catalogue;
  /** The model that was asked for, if the server does not list it. */
  unlisted?: string;
}

export function explainWebPage({ url }: Endpoint): string {
  return `${url} is not an inference server: it answers with a web page. Check the port and the path. If a proxy hides only its list of models, name the model with --model.`;
}

export function explainRefusal(
  { cause, message, http_status: status = 0 }: Failure,
  endpoint: Endpoint,
  listing?: Listing,
): string {
  const { url, secure, headers, secrets } = endpoint;
  const { models = [], isWebPage = false } = listing?.catalogue ?? {};
  const lacksRoute = isOtherAnswer(cause) || [404, 405, 501].includes(status);
  if (isWebPage && lacksRoute && /<html|<!doctype/i.test(message)) return explainWebPage(endpoint);

  const advise = (): string => {
    if (status === 401 || status === 403) {
      return headers.authorization
        ? 'It did not accept the key. Name the variable that holds the right one, like --api-key-env OPENAI_API_KEY.'
        : 'It needs a key, and none was sent. Add --api-key-env OPENAI_API_KEY, or name another variable that holds one.';
    }
    if (status === 407) return 'Put the user and password in the URL of --proxy.';
    if (status >= 300 && status < 400) return 'Redirects are not followed; give the final URL.';
    const aboutField = adviceAboutField(message);
    if (aboutField) return aboutField;
    if (listing?.unlisted !== undefined && models.length > 0) {
      const asked = excerpt(redact(listing.unlisted, secrets), 100);
      return `It has no model "${asked}". The server lists ${listModels(models)}.`;
    }
    if (status === 404 || status === 405) return 'Check the path of the URL, --api and --model.';
    if (cause === 'disconnected' && !secure)
      return 'It may be no inference server. If it expects TLS, use https://.';
    if (cause === 'not-a-stream' && /"(choices|output|content)"/.test(message))
      return 'It does not stream; measure it with --no-stream.';
    if (status === 0 || status === 501)
      return 'It may be no inference server. Check that the URL is that of a streaming OpenAI-compatible server.';
    return 'Check --model, --api and --body.';
  };
  return `${url} refused a request: ${message.replace(/\.$/, '')}. ${advise()}`;
}

export function explainUnready(
  { message, http_status: status }: Failure,
  { url }: Endpoint,
  waitedMs: number,
): string {
  const advice =
    status === 503 && /load(?<!overload)|start|initiali[sz]|warm/i.test(message)
      ? 'It is still loading. Wait for it with a longer startup-timeout, such as 10m.'
      : 'If it is still starting, give it a longer startup-timeout.';
  return `${url} generated no token within ${formatDuration(waitedMs)}: ${message.replace(/\.$/, '')}. ${advice}`;
}
