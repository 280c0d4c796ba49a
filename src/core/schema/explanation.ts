/** The evidence on why a cell failed its gates. It holds ids and figures, and a report makes the words. */

export interface Explanation {
  /** The cell whose server the candidate's was compared with. It is absent if there is no baseline. */
  baseline?: { server: string; run: string };
  commits?: CommitRange;
  differences: SideDifference[];
  /** Every trial of the candidate logged these patterns, and no trial of the baseline did. */
  new_log_lines: string[];
  /** The lists above are bounded, and leave out this many items. */
  omitted: { differences: number; new_log_lines: number };
  /** This phase grew by the most time. It is absent unless that growth is beyond the noise. */
  phase?: Phase;
  /** The mean times of a request, in ms. */
  phases: PhaseTime[];
  /** These other figures moved beyond the noise. */
  moved: (Shift & { figure: Companion })[];
  /** These were read on both sides, and did not move beyond the noise. */
  steady: Companion[];
  unknown: Unknown[];
}

/** A check has no times, so only the differences between its sides explain it. */
export interface CheckExplanation
  extends Pick<Explanation, 'baseline' | 'commits' | 'differences'> {
  omitted: { differences: number };
}

export interface Checkout {
  commit: string;
  dirty?: boolean;
}

export interface CommitRange {
  baseline: Checkout;
  candidate: Checkout;
  /** The candidate has this many commits that the baseline lacks. It is absent if git could not tell. */
  ahead?: number;
  /** The baseline has this many commits that the candidate lacks. */
  behind?: number;
  /** The newest few of the commits that it is ahead by. */
  newest: { commit: string; subject: string }[];
}

/** A side that lacks the thing has no value. */
export interface SideDifference {
  kind: 'command' | 'variable' | 'setup' | 'file' | 'version' | 'machine' | 'setting';
  name?: string;
  /** This names the process, if the server has several. */
  process?: string;
  baseline?: string;
  candidate?: string;
}

/**
 * `outside` is what the server's queue and prefill leave of TTFT. If the server does not time its queue,
 * `before-prefill` stands for both that and the queue. If it times nothing, `first-token` is all of TTFT.
 */
export type Phase = 'queue' | 'outside' | 'before-prefill' | 'prefill' | 'first-token' | 'decode';

export interface Shift {
  baseline?: number;
  candidate: number;
  /** Whether the difference is beyond the noise between trials. It is absent if that is unknown. */
  beyond_noise?: boolean;
}

export interface PhaseTime extends Shift {
  phase: Phase;
  /** A `remainder` is the client's time less the server's. */
  source: 'client' | 'server' | 'remainder';
}

export type Companion =
  | 'cache_hits'
  | 'batch_size'
  | 'running'
  | 'queued'
  | 'kv_use'
  | 'preemptions'
  | 'acceptance'
  | 'input_length'
  | 'output_length'
  | 'tpot'
  | 'client_wait'
  | 'failed_requests';

export interface Unknown {
  /**
   * `noise` lacks trials, and `run-noise` is that between two runs. With `work`, the sides did different
   * work, so their figures were not compared.
   */
  what:
    | Companion
    | 'commits'
    | 'command'
    | 'version'
    | 'settings'
    | 'log'
    | 'phases'
    | 'server-phases'
    | 'noise'
    | 'run-noise'
    | 'work';
  /** Only this side lacks it. */
  side?: 'baseline' | 'candidate';
}
