/** Reads a dataset's files row by row, and refuses or skips each bad row with its place. */

import { dirname } from 'node:path';
import { UsageError } from '../../../core/base/errors.ts';
import { unreadable } from '../../../core/base/text-file.ts';
import type { PartOptions } from '../../../core/options/workload.ts';
import { WholeFileError } from './clock.ts';
import { openTable } from './formats.ts';
import { ImageFiles } from './image-files.ts';
import { Entries } from './logs/entries.ts';
import type { Entry } from './logs/entry.ts';
import { RowReader, type Rows, TOTAL } from './rows.ts';
import type { RawRow, Table } from './table.ts';

export interface DatasetFiles {
  file: string;
  /** This is the second file of an OpenAI batch. */
  replies?: string;
}

export async function readRows(
  { file, replies }: DatasetFiles,
  name: string,
  options: PartOptions,
  signal?: AbortSignal,
): Promise<Rows> {
  const table = await openTable(file, name);
  const entries = new Entries(options, table.format === 'CSV');
  const reader = new RowReader(table, options, new ImageFiles(dirname(file)));
  const firstPlaces = new Map<string, string>();
  const dropAt = (place: string, reason: string): void => {
    if (!firstPlaces.has(reason)) firstPlaces.set(reason, place);
    reader.drop(`${reason}, first at ${firstPlaces.get(reason)}`);
  };
  const refuse = (error: unknown, place: string): void => {
    if (!(error instanceof UsageError)) throw error;
    const message = `${place}: ${error.message}`;
    if (error instanceof WholeFileError) throw new UsageError(message);
    if (!options.skipBadRows)
      throw new UsageError(`${message} To go on without such rows, add skip-bad-rows.`);
    dropAt(place, 'could not be parsed');
  };
  const add = (entry: Entry, shown: string, place: string): void => {
    signal?.throwIfAborted();
    try {
      const reason = entry.leftOut ?? reader.add(entry, place);
      if (reason === TOTAL) dropAt(shown + place, reason);
      else if (reason) reader.drop(reason);
    } catch (error) {
      refuse(error, shown + place);
    }
  };
  const readAll = (source: Table, shown: string, take: (data: unknown, place: string) => Entry[]) =>
    source
      .read(({ place, data, problem, leftOut }: RawRow) => {
        signal?.throwIfAborted();
        if (leftOut) return dropAt(shown + place, leftOut);
        let found: Entry[] = [];
        try {
          if (problem) throw new UsageError(problem);
          found = take(data, place);
        } catch (error) {
          refuse(error, shown + place);
        }
        for (const entry of found) add(entry, shown, place);
      })
      .catch((error: unknown) => {
        signal?.throwIfAborted();
        throw error instanceof UsageError ? error : unreadable(shown, error);
      });

  await readAll(table, name, (data, place) => entries.in(data, name, place));
  if (replies) {
    const shown = options.replies ?? replies;
    await readAll(await openTable(replies, shown), shown, (data, place) => {
      entries.addToBatch(data, shown, place);
      return [];
    });
  }
  for (const { entry, file: shown, place } of entries.rest(name)) add(entry, shown, place);
  return reader.finish(name, entries.source);
}
