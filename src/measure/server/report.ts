/** Reads a launch's settings and logs after each trial, so that a failed gate can say what differs. */

import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { ServerReport, ToldSettings } from '../../core/schema/server-report.ts';
import type { RunFolder } from '../../core/store/run-folder.ts';
import type { Workload } from '../workload/outline.ts';
import type { ProcessContext } from './child.ts';
import type { Log } from './log.ts';
import type { Target } from './target.ts';

export type ReadReport = (
  target: Target,
  workload: Pick<Workload, 'privateTexts'>,
) => Promise<ServerReport>;

/** The launches of one run share what was found out about each pattern of their logs. */
const SHAREABLE = new WeakMap<RunFolder, Map<string, string>>();

/**
 * Call this when the server is ready. A report covers the log of the start and that of one trial, since
 * the other side of a comparison may not have served the same checks and cells in between.
 */
export function reporterOf(
  logs: Log[],
  context: ProcessContext,
  signal: AbortSignal,
): () => ReadReport {
  const measureLogs = () =>
    logs.map((log) => {
      const path = join(context.logs.path, log.name);
      return { log, path, bytes: statSync(path, { throwIfNoEntry: false })?.size ?? 0 };
    });
  const atReady = measureLogs();
  const shareable = SHAREABLE.get(context.logs) ?? new Map<string, string>();
  SHAREABLE.set(context.logs, shareable);
  let settings: Promise<ToldSettings | undefined> | undefined;

  return () => {
    const atStart = measureLogs();
    return async ({ wire, engine }, { privateTexts }) => {
      const spans = measureLogs().map(({ log, path, bytes }, at) => ({
        path,
        readyAt: Math.min(atReady[at]?.bytes ?? 0, bytes),
        trialFrom: atStart[at]?.bytes ?? 0,
        trialTo: bytes,
        // A server may print a secret that it read from a file, which only its place in the line gives away.
        quotable: (lines: string) =>
          context.secrets.hideInSettings(log.quotable(lines).split('\n')).join('\n'),
      }));
      const { readSettings } = await import('./told-settings.ts');
      const { readPatterns } = await import('./log-patterns.ts');
      settings ??= readSettings(wire.endpoint, engine.dialect, context, signal);
      return {
        settings: await settings,
        log:
          spans.length > 0
            ? await readPatterns(spans, Boolean(privateTexts), shareable)
            : undefined,
      };
    };
  };
}
