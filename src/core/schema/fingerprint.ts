import { hash } from 'node:crypto';
import { canonicalJson } from '../base/json.ts';
import { splitSecrets, withoutCredentials } from '../base/secrets.ts';
import type { ConnectionOptions } from '../options/connection.ts';
import type { Route } from './provenance.ts';
import type { CellSettings } from './settings.ts';

/** Raise this when a change to tokendyno changes what the same settings measure. */
const METHOD_VERSION = 1;

/** Hashes everything that decides what a cell runs. How the cell is judged plays no part. */
export function fingerprintOf(server: object, settings: CellSettings): string {
  const { slo, audit, counters, starts_cold, ...rest } = settings;
  // A search's SLO decides its loads. A dataset's name decides nothing.
  const work = {
    ...rest,
    slo: rest.search && slo,
    workload: { ...rest.workload, name: undefined },
  };
  return hashOf({ method: METHOD_VERSION, server, work });
}

/** Hashes data so that neither the order of its keys nor a secret that `splitSecrets` finds changes the result. */
export function hashOf(data: object): string {
  return hash('sha256', canonicalJson(splitSecrets(data).visible)).slice(0, 16);
}

export function routeOf(connection: ConnectionOptions & { url: string }): Route {
  const { url, dialect, proxy, headers = {} } = connection;
  const names = Object.keys(headers).map((name) => name.toLowerCase());
  return {
    url: withoutCredentials(url),
    dialect,
    proxy: proxy && withoutCredentials(proxy),
    headers: names.length > 0 ? names.sort() : undefined,
  };
}
