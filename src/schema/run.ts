/** The shape of `run.json`. Fields may be added within a format; none may change or go. */
import type { Metrics } from './metrics.ts';
import type { FailureCause } from './record.ts';
import type { CellSettings, DialectName, Load } from './settings.ts';

export const FORMAT = 1;

/** From best to worst. `failed`: never measured. */
export const VERDICTS = ['valid', 'suspect', 'invalid', 'failed'] as const;
export type Verdict = (typeof VERDICTS)[number];

export interface Finding {
  code: string;
  severity: 'note' | 'suspect' | 'invalid' | 'failed';
  message: string;
}

export interface Figures {
  requests: {
    sent: number;
    ok: number;
    failed: number;
    cut_off: number;
    retried: number;
    peak_in_flight: number;
    failed_by_cause: Partial<Record<FailureCause, number>>;
  };
  /** Of successful requests. */
  tokens: { input: number; output: number; cached?: number };
  /** From the first request's writing to the last one's end. */
  duration_s?: number;
  /** The length of the window behind `steady_output_tokens_per_s`. */
  steady_s?: number;
  metrics: Metrics;
}

export interface Measurement extends Figures {
  verdict: Verdict;
  findings: Finding[];
}

/** What was found out about the server before a trial. */
export interface Engine {
  url: string;
  dialect: DialectName;
  model: string;
  context_tokens?: number;
  /** Whether requests forced their length with `ignore_eos`. */
  ignore_eos: boolean;
  /** How prompts were brought to their length. */
  prompt_lengths: 'tokenizer' | 'server' | 'assumed';
  /** Tokens that the server adds to every prompt. */
  template_tokens: number;
  /** One-token requests sent so far, none of which counts as a result. */
  probes: number;
  proxy?: string;
  /** The names of the extra headers. Their values are never stored. */
  headers: string[];
}

export interface Trial extends Measurement {
  /** Which repeat it is, from 1. Servers' trials of the same round ran next to each other. */
  round: number;
  started_at: string;
  salt: string;
  threads: number;
  engine: Engine;
  /** The records file, relative to the run's folder. */
  records: string;
}

export interface CellIdentity {
  server: string;
  workload: string;
  load: Load;
  fingerprint: string;
}

/** Its figures are those of all its trials together. */
export interface Cell extends CellIdentity, Measurement {
  simulated: boolean;
  settings: CellSettings;
  trials: Trial[];
}

export interface Provenance {
  started_at: string;
  /** Of the git checkout that the command ran in, if any. */
  commit?: string;
  dirty?: boolean;
  host: { name: string; os: string; cpu: string; cores: number; memory_gib: number };
  versions: { tokendyno: string; node: string };
}

export interface Run {
  format: typeof FORMAT;
  id: string;
  /** `running` is left behind by a process that was killed. */
  status: 'running' | 'complete' | 'interrupted';
  provenance: Provenance;
  cells: Cell[];
}

export function measurementOf(trial: Trial): Measurement {
  const { verdict, findings, requests, tokens, duration_s, steady_s, metrics } = trial;
  return { verdict, findings, requests, tokens, duration_s, steady_s, metrics };
}
