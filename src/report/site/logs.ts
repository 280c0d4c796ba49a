/** Reads a run's logs for the pages, unless they may hold private prompts. */

import { createReadStream, statSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { uniqBy } from 'es-toolkit';
import { redact } from '../../core/base/redact.ts';
import { readEnd } from '../../core/base/text-file.ts';
import { printable } from '../../core/format/text.ts';
import { isUntrusted, type Run } from '../../core/schema/run.ts';
import type { RunFolder } from '../../core/store/run-folder.ts';
import { isFileInside } from './files.ts';

export interface FailedLog {
  server: string;
  /** The name is relative to the run's folder. */
  name: string;
}

/** The data at the path `log/RUN/INDEX`. It has no `text` if the server may have logged the run's private text. */
export interface Log {
  name: string;
  text?: string;
}

/** A longer log is shown as its start and its end, which have the settings and the crash. */
const MAX_WHOLE_BYTES = 2 ** 20;
const END_BYTES = 6000;

/** A server that never started leaves no trial, so only the message of its failure names its log. */
const LOG_NAME = /\blogs\/[\w.=-]+\.log\b/g;

export function failedLogsOf({ cells, checks = [] }: Run): FailedLog[] {
  const named = (server: string, message: string): FailedLog[] =>
    (message.match(LOG_NAME) ?? []).map((name) => ({ server, name }));
  const all = [
    ...cells
      .filter(isUntrusted)
      .flatMap(({ server, findings }) => findings.flatMap(({ message }) => named(server, message))),
    ...checks.flatMap(({ server, outcome, message }) =>
      outcome === 'error' ? named(server, message) : [],
    ),
  ];
  return uniqBy(all, ({ name }) => name);
}

/** A launch serves several cells and checks, so any one of them may have put its text in the log. What a launcher sent is unknown. */
function mayLogPrivateText({ cells, checks = [] }: Run): boolean {
  const workloads = cells.flatMap(({ settings }) => settings?.workload ?? []);
  return (
    checks.length > 0 ||
    cells.some(({ settings }) => !settings || settings.verify?.reference) ||
    workloads.some(
      ({ dataset, mix = {}, filler = 'natural' }) =>
        dataset || Object.values(mix).some((part) => part.dataset) || filler !== 'natural',
    )
  );
}

/** A line that was cut may start within a secret, which could then not be recognised. */
async function endOf(path: string, bytes: number): Promise<string> {
  const { end, isCut } = await readEnd(path, bytes);
  return isCut ? end.replace(/^.*/, '…') : end;
}

async function wholeOf(path: string): Promise<string> {
  if (statSync(path).size <= MAX_WHOLE_BYTES) return endOf(path, MAX_WHOLE_BYTES);
  const start = await text(createReadStream(path, { end: MAX_WHOLE_BYTES / 2 }));
  const gap = "[The middle is left out here. The run's folder has the whole file.]";
  const lines = start.slice(0, start.lastIndexOf('\n') + 1);
  return `${lines}…\n${gap}\n${await endOf(path, MAX_WHOLE_BYTES / 2)}`;
}

export async function readLog(
  run: Run,
  folder: RunFolder,
  name: string,
  part: 'whole' | 'end',
): Promise<Log | undefined> {
  if (!isFileInside(folder, name)) return undefined;
  if (mayLogPrivateText(run)) return { name };
  const path = join(folder.path, name);
  const own = await (part === 'end' ? endOf(path, END_BYTES) : wholeOf(path));
  // Earlier releases left credentials in their logs.
  return { name, text: printable(redact(own, [])) };
}
