/** What a search for the highest load tried and found. This is part of `run.json`. */

/** One load that a search tried. A load that was repeated has a point for each time. */
export interface SearchPoint {
  value: number;
  /** The load met its limits, and there is no doubt of that. */
  passed: boolean;
  /** This says in words why the load did not pass. */
  reason?: string;
  /** The addresses of the metrics that were beyond their limits, or had no value. */
  missed_limits?: string[];
  /** These codes fail the load whatever its figures, as `failed-requests` and `queue-growing` do. */
  faults?: string[];
  /** These codes say why the load shows nothing about the server, so that it neither passed nor failed. */
  doubts?: string[];
  /** The client was the bottleneck, so the server may take more. */
  client_bound?: true;
  figures: Record<string, number>;
  records: string;
}

/**
 * A search is settled if it has `bracketed` the highest load, if its `ceiling` held, or if not even its
 * `floor` did. The other endings say what left it unsettled.
 */
export type SearchEnding =
  | 'bracketed'
  | 'ceiling'
  | 'floor'
  | 'client'
  | 'server-busy'
  | 'out-of-time'
  | 'interrupted'
  | 'unconfirmed';

export interface Search {
  by: 'rate' | 'concurrency';
  /** `low` is the highest load that met the limits, and `high` is the lowest that did not. Loads in doubt count for neither. */
  low?: number;
  high?: number;
  /** The search is settled, and `low` is its answer. */
  confirmed: boolean;
  ending: SearchEnding;
  /** An unsettled search could not decide this load. */
  unsettled_at?: number;
  /** This much was charged to the search's time limit. */
  elapsed_s?: number;
  /** This counts the points, and any load that only measured the server's throughput. */
  trials: number;
  points: SearchPoint[];
}
