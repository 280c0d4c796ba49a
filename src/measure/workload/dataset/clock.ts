/**
 * Reads a trace's times, which may be numbers, dates or times of day. Dates are not parsed with
 * date-fns: its `parse` drops microseconds and works in the machine's time zone, and `parseISO`
 * reads one spelling only and is too slow for millions of rows.
 */

import { UsageError } from '../../../core/base/errors.ts';
import { isBlank, quoted } from './fields.ts';
import type { TimeColumn, TimeUnit } from './time-column.ts';

const DAY_MS = 86_400_000;
const UNITS_MS = { s: 1000, ms: 1, us: 0.001, ns: 0.000001, d: DAY_MS };
const ASK_FOR_UNIT = "Give time-unit: s, ms, us, ns, or d for a spreadsheet's dates.";

/** A spreadsheet counts days since 1900. These are the years 2000 to 2099. */
const SERIAL_DATES = { from: 36_526, to: 73_051 };

/** If a format's usual unit puts requests closer than this on average, the file may have another. */
const MIN_USUAL_GAP_MS = 10;

const MONTHS = 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ');
const MOMENT =
  /^(?:(.+?)(?:T|,?\s+))?(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([ap]m)?\s*(z|utc|[+-]\d\d(?::?\d\d)?)?$/i;

/** A problem with the whole file, which skipping rows would not solve. */
export class WholeFileError extends UsageError {}

/** Returns the unit in which this is a Unix time between 2001 and 2096, if there is one. */
function unitSince1970(amount: number): TimeUnit | undefined {
  return (['s', 'ms', 'us', 'ns'] as const).find(
    (unit) => amount * UNITS_MS[unit] >= 1e12 && amount * UNITS_MS[unit] < 4e12,
  );
}

export class Clock {
  /**
   * The order in dates like 03/04/2024. It is unknown until one date can be read in only one way.
   */
  #isDayFirst: boolean | undefined;
  #unsettled: { date: string; dayFirst: number; monthFirst: number } | undefined;
  #originMs: number | undefined;
  #lastOfDayMs: number | undefined;
  /** Times of different kinds have different origins, so a file must keep to the first one's. */
  #first: { text: string; kind: string } | undefined;
  /** The numbers read so far, if their unit is only the one that is usual in the format. */
  #assumed:
    | { column: TimeColumn; count: number; min: number; max: number; hasFractions: boolean }
    | undefined;
  readonly #hasDecimalCommas: boolean;
  /** The unit of numeric times, once it is known. */
  unit: TimeUnit | undefined;

  constructor(unit: TimeUnit | undefined, hasDecimalCommas: boolean) {
    this.unit = unit;
    this.#hasDecimalCommas = hasDecimalCommas;
  }

  /**
   * Returns milliseconds from an arbitrary origin, so only differences are meaningful. Dates count
   * from the first one, so that floating point does not round their microseconds away.
   */
  read(value: unknown, column: TimeColumn, date?: unknown): number | undefined {
    if (isBlank(value)) return undefined;
    if (value instanceof Date) return this.#sinceOrigin(value.getTime());
    if (typeof value === 'object') throw new UsageError(`${quoted(value)} is not a time.`);
    // A date without punctuation has 14 digits, so a shorter whole number needs none of the patterns below.
    if (Number.isInteger(value) && Math.abs(value as number) < 1e13)
      return this.#readNumber(String(value), column);

    const text = String(value)
      .trim()
      .replace(/^(20\d\d)(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)(Z?)$/, '$1-$2-$3 $4:$5:$6$7');
    if (/^-?\d+([.,]\d+)?(e[+-]?\d+)?$/i.test(text)) return this.#readNumber(text, column);
    const ms = this.#readMoment(/^\d\d?:/.test(text) && !isBlank(date) ? `${date} ${text}` : text);
    this.#requireKind('date', text);
    return ms;
  }

  /** Gives the reason why the unit must be asked for, now that all times have been read. */
  doubtAboutUnit(): string | undefined {
    if (!this.#assumed || !this.unit) return undefined;
    const { column, count, min, max, hasFractions } = this.#assumed;
    const areSerialDates = hasFractions && min >= SERIAL_DATES.from && max < SERIAL_DATES.to;
    const gapMs = ((max - min) * UNITS_MS[this.unit]) / (count - 1);
    const isDoubted =
      areSerialDates ||
      (hasFractions && this.unit === 'ms') ||
      (gapMs < MIN_USUAL_GAP_MS && !column.isPublicFormat);
    return isDoubted && max > min
      ? `${column.name} runs from ${min} to ${max} and has no unit. ${ASK_FOR_UNIT}`
      : undefined;
  }

  #readNumber(text: string, column: TimeColumn): number {
    const amount = Number(text.replace(',', '.'));
    if (!Number.isFinite(amount)) throw new UsageError(`${quoted(text)} is not a time.`);
    if (!this.#hasDecimalCommas && /^[1-9]\d{0,2},\d{3}$/.test(text))
      throw new WholeFileError(
        `the comma in the time ${text} could mark thousands or decimals. Write times without commas.`,
      );
    this.unit ??= this.#unitOf(amount, text, column);

    const unitMs = UNITS_MS[this.unit];
    const isSince1970 = unitSince1970(amount) === this.unit;
    const [, decimals = '', exponent] =
      (isSince1970 && /(?:[.,](\d+))?e\+?(\d+)$/i.exec(text)) || [];
    if (exponent && 10 ** (Number(exponent) - decimals.length) * unitMs > 1000)
      throw new WholeFileError(
        `the time ${text} has lost its last digits, as when a spreadsheet rounds it. Export the column with all its digits.`,
      );
    this.#requireKind(isSince1970 ? 'since 1970' : 'offset', text);

    if (this.#assumed) {
      this.#assumed.count++;
      this.#assumed.min = Math.min(this.#assumed.min, amount);
      this.#assumed.max = Math.max(this.#assumed.max, amount);
      this.#assumed.hasFractions ||= !Number.isInteger(amount);
    }
    // A spreadsheet keeps times to the millisecond, and any further digits are rounding errors.
    return this.unit === 'd' ? Math.round(amount * unitMs) : amount * unitMs;
  }

  #unitOf(amount: number, text: string, column: TimeColumn): TimeUnit {
    const { namedUnit, usualUnit } = column;
    // An offset in a small unit soon reaches the size of a count of seconds since 1970.
    const isSmall = namedUnit === 'us' || namedUnit === 'ns';
    const unit = isSmall ? namedUnit : (unitSince1970(amount) ?? namedUnit);
    if (unit) return unit;
    if (!usualUnit) throw new WholeFileError(`the time ${text} has no unit. ${ASK_FOR_UNIT}`);
    this.#assumed = { column, count: 0, min: amount, max: amount, hasFractions: false };
    return usualUnit;
  }

  #requireKind(kind: 'date' | 'since 1970' | 'offset', text: string): void {
    this.#first ??= { text, kind };
    if (kind !== this.#first.kind)
      throw new UsageError(
        `the time ${text} has another unit or origin than the first, ${this.#first.text}. Write all times alike.`,
      );
  }

  /** A time without a date is placed on the day that puts it nearest to the previous time. */
  #nearLast(ms: number): number {
    this.#lastOfDayMs = ms + DAY_MS * Math.round(((this.#lastOfDayMs ?? ms) - ms) / DAY_MS);
    return this.#lastOfDayMs;
  }

  #sinceOrigin(ms: number): number {
    this.#originMs ??= ms;
    return ms - this.#originMs;
  }

  #readMoment(text: string): number {
    const [isMatch, date, hours, minutes, seconds, half, zone = ''] = MOMENT.exec(text) ?? [];
    const dayMs = date === undefined ? 0 : this.#readDate(date);
    if (!isMatch || Number.isNaN(dayMs) || Number(hours) > 23 || Number(minutes) > 59)
      throw new UsageError(`${quoted(text)} is not a time.`);
    if (date === undefined && seconds === undefined && !half)
      throw new WholeFileError(
        `${quoted(text)} could be hours and minutes, or minutes and seconds. Write times like 10:15:00.`,
      );

    const hour = half ? (Number(hours) % 12) + (/p/i.test(half) ? 12 : 0) : Number(hours);
    const [, sign = '', zoneHours = 0, zoneMinutes = 0] = /^([+-])(\d\d):?(\d\d)?/.exec(zone) ?? [];
    const offset = Number(`${sign}1`) * (60 * Number(zoneHours) + Number(zoneMinutes));
    const minuteMs = dayMs + 60_000 * (60 * hour + Number(minutes) - offset);
    return (
      this.#sinceOrigin(date === undefined ? this.#nearLast(minuteMs) : minuteMs) +
      1000 * Number(seconds?.replace(',', '.') ?? 0)
    );
  }

  #readDate(date: string): number {
    const month = MONTHS.findIndex((name) => date.toLowerCase().includes(name)) + 1;
    const [a = 0, b = 0, c = 0] = (date.match(/\d+/g) ?? []).map(Number);
    if (month) return a > 31 ? dayOf(a, month, b) : dayOf(b, month, a);
    if (a > 31) return dayOf(a, b, c);

    const [dayFirst, monthFirst] = [dayOf(c, b, a), dayOf(c, a, b)];
    if (date.includes('.') || Number.isNaN(monthFirst)) this.#isDayFirst ??= true;
    else if (Number.isNaN(dayFirst)) this.#isDayFirst ??= false;

    // An ambiguous date is harmless while all rows have that same date.
    const first = this.#unsettled;
    if (!first && this.#isDayFirst === undefined) this.#unsettled = { date, dayFirst, monthFirst };
    if (!first) return this.#isDayFirst ? dayFirst : monthFirst;
    if (this.#isDayFirst) return first.monthFirst + dayFirst - first.dayFirst;
    if (this.#isDayFirst === false || date === first.date) return monthFirst;
    throw new WholeFileError(
      `"${first.date}" and "${date}" could have the day or the month first. Write dates like 2024-03-04.`,
    );
  }
}

function dayOf(year: number, month: number, day: number): number {
  const date = new Date(Date.UTC(year < 100 ? 2000 + year : year, month - 1, day));
  return date.getUTCMonth() === month - 1 && date.getUTCDate() === day
    ? date.getTime()
    : Number.NaN;
}
