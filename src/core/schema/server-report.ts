/** What a server told of itself during a trial, or during all the trials of a cell. */

import { difference, intersection, pickBy, uniq } from 'es-toolkit';

export interface ServerReport {
  /** This is absent if the engine told none. */
  settings?: ToldSettings;
  /** This is absent if the run did not start the server. */
  log?: LogPatterns;
}

export interface ToldSettings {
  /** The keys are paths in the engine's answer, such as `cache_config.block_size`. */
  values: Record<string, string>;
  /** These settings changed from one launch to the next, and so have no value. */
  varying: string[];
}

/** A pattern is a log line without its numbers, times, ids and paths. */
export interface LogPatterns {
  /** Every trial had these patterns, and only some had those of `sometimes`. */
  always: string[];
  sometimes: string[];
  /** The log was too long or too varied to be kept whole. */
  is_partial?: true;
}

export const MAX_LOG_PATTERNS = 400;

export function poolReports(reports: ServerReport[]): ServerReport | undefined {
  const settings = poolSettings(reports.flatMap((report) => report.settings ?? []));
  const log = poolLogs(reports.flatMap((report) => report.log ?? []));
  return settings || log ? { settings, log } : undefined;
}

function poolSettings(all: ToldSettings[]): ToldSettings | undefined {
  const [first] = all;
  if (!first) return undefined;
  const values = pickBy(first.values, (value, name) =>
    all.every((other) => other.values[name] === value),
  ) as ToldSettings['values'];
  const names = uniq(all.flatMap((one) => [...Object.keys(one.values), ...one.varying]));
  return { values, varying: difference(names, Object.keys(values)) };
}

function poolLogs(all: LogPatterns[]): LogPatterns | undefined {
  if (all.length === 0) return undefined;
  const always = all.map((log) => log.always).reduce((a, b) => intersection(a, b));
  const rest = difference(uniq(all.flatMap((log) => [...log.always, ...log.sometimes])), always);
  return {
    always,
    sometimes: rest.slice(0, MAX_LOG_PATTERNS),
    is_partial: rest.length > MAX_LOG_PATTERNS || all.some((log) => log.is_partial) || undefined,
  };
}
