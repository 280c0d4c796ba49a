/**
 * Defines a report's content, independent of its format. All text is plain and untrusted, so a
 * renderer must escape it.
 */

import { formatFigure } from '../../core/format/numbers.ts';
import type { Cell } from '../../core/schema/run.ts';

export type Tone = 'good' | 'quiet' | 'warn' | 'bad';

export interface Column {
  label: string;
  /** The statistic and the unit. */
  detail: string;
  isNumeric: boolean;
  /** If the table is too wide, columns are dropped in this order. Those without a number always stay. */
  dropOrder?: number;
}

export interface Row {
  values: string[];
  /** The tone of the last value, if that value is the row's verdict. */
  tone?: Tone;
  /** The cell that the row shows, so that a page can link to it. */
  cell?: Cell;
}

export interface Note {
  tone: Tone;
  /** One word, such as `suspect`. */
  label: string;
  /** Without a heading, the message follows the label on its line. */
  heading: string;
  /** The first line is prose. Any others, such as the end of a log, are shown as they are. */
  message: string;
  /** The index of the parity prompt that the note is about. */
  prompt?: number;
}

export interface Section {
  title: string;
  /** The title is a verdict with this tone. */
  tone?: Tone;
  /** Lines under the title, such as the model and the engine. */
  about: string[];
  columns: Column[];
  rows: Row[];
  notes: Note[];
}

export function words(label: string, dropOrder?: number): Column {
  return { label, detail: '', isNumeric: false, dropOrder };
}

export function numbers(label: string, detail = '', dropOrder?: number): Column {
  return { label, detail, isNumeric: true, dropOrder };
}

/** Gives a section in which the parts that are left out are empty. */
export function section(title: string, parts: Partial<Omit<Section, 'title'>>): Section {
  return { title, about: [], columns: [], rows: [], notes: [], ...parts };
}

/** Formats a number for a table, or gives a dash if there is none. */
export function figure(value: number | undefined, metric?: string): string {
  return value === undefined ? '-' : formatFigure(value, metric);
}
