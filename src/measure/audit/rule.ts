import { formatCount } from '../../core/format/numbers.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import type { Engine, Figures, Finding } from '../../core/schema/run.ts';
import type { CellSettings } from '../../core/schema/settings.ts';

export interface AuditContext {
  settings: CellSettings;
  engine: Pick<
    Engine,
    | 'dialect'
    | 'ignore_eos'
    | 'template_tokens'
    | 'prompt_lengths'
    | 'refused_fields'
    | 'probe_tokens'
    | 'replaced_models'
  >;
}

/** What the server itself counted during a trial. */
export interface ServerCounts {
  /** How much the server's own counter of output tokens grew. */
  countedOutput?: number;
  /** How many input tokens came from the cache, by the server's own counters. */
  countedCached?: number;
}

/** A rule looks for one kind of problem. It sees each record once, and keeps only counts. */
export interface AuditRule {
  observe?(record: RequestRecord): void;
  conclude(figures: Figures, counts?: ServerCounts): Finding | undefined;
}

export function outOf(count: number, total: number): string {
  return `${formatCount(count)} of ${formatCount(total)}`;
}
