import { formatKl } from './estimates.ts';

/** Shows small values with three significant digits, and values from 100 up as whole numbers with separators. */
export function formatNumber(value: number): string {
  const size = Math.abs(value);
  if (size > 0 && size < 0.1) return value.toFixed(size < 0.01 ? 4 : 3);
  return size >= 99.95 ? formatCount(value) : value.toFixed(size >= 9.995 ? 1 : 2);
}

/** A number of users has decimals only if it is a mean of several searches. */
export function formatFigure(value: number, metric?: string): string {
  if (metric === 'kl_divergence') return formatKl(value);
  const isCount = metric === 'highest_concurrency' && Number.isInteger(value);
  return isCount ? formatCount(value) : formatNumber(value);
}

/** `toLocaleString` would do, but its first call takes 25 ms to load its tables. */
export function formatCount(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function formatPercent(share: number): string {
  const percent = share * 100;
  return `${Math.abs(percent) >= 10 ? Math.round(percent) : Number(percent.toPrecision(2))}%`;
}

/** Writes a duration as `parseDuration` reads it, rounded for display. */
export function formatDuration(durationMs: number): string {
  if (durationMs < 1000) return `${Number(durationMs.toPrecision(3))}ms`;
  if (durationMs < 59_950) return `${Number((durationMs / 1000).toFixed(1))}s`;

  const seconds = Math.round(durationMs / 1000);
  const parts: [number, string][] = [
    [Math.floor(seconds / 3600), 'h'],
    [Math.floor(seconds / 60) % 60, 'm'],
    [seconds % 60, 's'],
  ];
  return parts.map(([amount, unit]) => (amount ? `${amount}${unit}` : '')).join('');
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** Writes a share as a signed percentage, like `+4.2%`. */
export function formatChange(share: number): string {
  const percent = (100 * Math.abs(share)).toFixed(Math.abs(share) < 0.9995 ? 1 : 0);
  return `${share < 0 && Number(percent) > 0 ? '-' : '+'}${percent}%`;
}
