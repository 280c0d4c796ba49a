import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { validateHeaderName, validateHeaderValue } from 'node:http';
import { unescape as percentDecode } from 'node:querystring';
import { messageOf, UsageError } from '../../core/base/errors.ts';
import { KnownSecrets } from '../../core/base/known-secrets.ts';
import { OPENAI_KEY_VARIABLE } from '../../core/base/secrets.ts';
import type { Environment } from '../../core/base/variables.ts';
import type { ConnectionOptions } from '../../core/options/connection.ts';
import type { RequestOptions } from '../../core/options/requests.ts';
import { API_DEFINITIONS } from '../apis/apis.ts';

export interface Address {
  secure: boolean;
  hostname: string;
  port: number;
  /** Host and port as the Host header gives them. */
  host: string;
}

/** Where and how to connect. It holds secrets, so only its `url` fields may be stored or shown. */
export interface Endpoint extends Address {
  /** The base URL, right above the API's routes, without credentials or a query. */
  url: string;
  basePath: string;
  /** The path as the user gave it, if `/v1` was added to it. The routes may be right under it. */
  givenPath?: string;
  query: string;
  headers: Record<string, string>;
  ca?: string;
  proxy?: Address & { url: string; headers: Record<string, string> };
  secrets: string[];
}

const OPENAI_ORIGIN = 'https://api.openai.com';
const FRAMING_HEADERS = ['content-length', 'transfer-encoding', 'accept-encoding'];
const ROUTES = [...Object.values(API_DEFINITIONS).map(({ route }) => route), '/models'];

/** A user may give the URL of one route in place of the base URL. */
const API_ROUTE = new RegExp(`(${ROUTES.join('|')})$`);

/** Adds the secrets of these options to those of the run. A server may repeat any of them in an error. */
export function resolveEndpoint(
  options: ConnectionOptions & Pick<RequestOptions, 'body'>,
  env: Environment,
  secrets = new KnownSecrets(),
): Endpoint {
  if (options.url === undefined) {
    throw new UsageError('no server was named. Give its URL, such as --url http://127.0.0.1:8000.');
  }
  const url = parseUrl(options.url, 'URL');
  const proxy = options.proxy === undefined ? undefined : parseUrl(options.proxy, 'proxy');
  const apiKey =
    options.apiKeyEnv === undefined ? openAiKeyFor(url, env) : readApiKey(options.apiKeyEnv, env);

  const headers = checkHeaders({
    ...(apiKey && { authorization: `Bearer ${apiKey}` }),
    ...basicAuthorization('authorization', url),
    ...options.headers,
  });
  const proxyHeaders = proxy ? basicAuthorization('proxy-authorization', proxy) : {};
  const { basePath, givenPath } = pathsOf(url);

  secrets.collect([options, { url: url.href, headers: { ...headers, ...proxyHeaders } }]);

  return {
    ...addressOf(url),
    url: url.origin + basePath,
    basePath,
    givenPath,
    query: url.search,
    headers,
    ca: options.ca === undefined ? undefined : readCertificates(options.ca),
    proxy: proxy && { ...addressOf(proxy), url: proxy.origin, headers: proxyHeaders },
    secrets: secrets.echoes.values,
  };
}

/** Returns the endpoint without the `/v1` that was added to its URL, if one was. */
export function asGiven({ givenPath, ...endpoint }: Endpoint): Endpoint | undefined {
  if (givenPath === undefined) return undefined;
  return { ...endpoint, url: new URL(endpoint.url).origin + givenPath, basePath: givenPath };
}

/** Returns the request target and headers for a route under `/v1`, or beside it if `isAtRoot`. */
export function routeTo(
  endpoint: Endpoint,
  route: string,
  isAtRoot = false,
): { target: string; headers: Record<string, string> } {
  const headers = { host: endpoint.host, ...endpoint.headers };
  const base = isAtRoot ? endpoint.basePath.replace(/\/v\d+$/, '') : endpoint.basePath;
  const path = base + route + endpoint.query;
  // A proxy forwards plain HTTP by its absolute URL. TLS goes through a tunnel instead.
  if (!endpoint.proxy || endpoint.secure) return { target: path, headers };
  return {
    target: `http://${endpoint.host}${path}`,
    headers: { ...headers, ...endpoint.proxy.headers },
  };
}

export function parseUrl(text: string, what: string): URL {
  const spelling = text.includes('://') ? text.trim() : `http://${text.trim()}`;
  const url = URL.canParse(spelling) ? new URL(spelling) : undefined;
  // The message leaves the text out, because it may hold a password.
  // A bare port number is refused, because it would parse as an IP address.
  if (!url || !['http:', 'https:'].includes(url.protocol) || /^\d+$/.test(text.trim())) {
    throw new UsageError(
      `the ${what} is not an HTTP address. Write one like http://127.0.0.1:8000.`,
    );
  }
  return url;
}

function addressOf(url: URL): Address {
  const secure = url.protocol === 'https:';
  return {
    secure,
    hostname: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port || (secure ? 443 : 80)),
    host: url.host,
  };
}

function pathsOf(url: URL): Pick<Endpoint, 'basePath' | 'givenPath'> {
  const path = url.pathname.replace(/\/+$/, '');
  if (API_ROUTE.test(path)) return { basePath: path.replace(API_ROUTE, '') };
  return /\/v\d+$/.test(path) ? { basePath: path } : { basePath: `${path}/v1`, givenPath: path };
}

function basicAuthorization(header: string, url: URL): Record<string, string> {
  if (!url.username && !url.password) return {};
  const credentials = percentDecode(`${url.username}:${url.password}`);
  return { [header]: `Basic ${Buffer.from(credentials).toString('base64')}` };
}

/** Unless the user names its variable, OpenAI's key goes only where OpenAI's own client would send it. */
function openAiKeyFor(url: URL, env: Environment): string | undefined {
  const origins = [OPENAI_ORIGIN, env.OPENAI_BASE_URL?.trim() ?? '']
    .filter((base) => URL.canParse(base))
    .map((base) => new URL(base).origin);
  return origins.includes(url.origin) ? env[OPENAI_KEY_VARIABLE]?.trim() : undefined;
}

function readApiKey(variable: string, env: Environment): string {
  const key = env[variable]?.trim();
  if (key) return key;
  // The user may have given the key itself, so only what looks like a variable's name is printed.
  const shown = /^[A-Z][A-Z0-9_]*$/.test(variable) ? ` ${variable}` : '';
  throw new UsageError(
    `the API key's variable${shown} is not set. api-key-env takes the name of an environment variable, not the key.`,
  );
}

function checkHeaders(headers: Record<string, string>): Record<string, string> {
  const entries = Object.entries(headers).map(([name, value]): [string, string] => {
    try {
      validateHeaderName(name);
    } catch {
      throw new UsageError('a header has a name that HTTP does not allow. Write "Name: value".');
    }
    try {
      validateHeaderValue(name, value);
    } catch {
      throw new UsageError(`the ${name} header holds a character that HTTP does not allow.`);
    }
    if (FRAMING_HEADERS.includes(name.toLowerCase())) {
      throw new UsageError(
        `the ${name} header cannot be set: it would change the stream's framing.`,
      );
    }
    return [name.toLowerCase(), value];
  });
  return Object.fromEntries(entries);
}

function readCertificates(path: string): string {
  try {
    const pem = readFileSync(path, 'utf8');
    new X509Certificate(pem);
    return pem;
  } catch (error) {
    throw new UsageError(`cannot read a PEM certificate from ${path}: ${messageOf(error)}`);
  }
}
