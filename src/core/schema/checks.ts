/** The results of checking that a server is right. They are part of `run.json`. */

import type { CheckExplanation } from './explanation.ts';
import type { Reference } from './reference.ts';

/** `error` and `not-comparable` both mean that no judgement was possible. */
export type Outcome = 'passed' | 'failed' | 'inconclusive' | 'not-comparable' | 'error' | 'skipped';

export interface CheckIdentity {
  kind: 'parity' | 'eval' | 'acceptance';
  server: string;
  /** A check is named after its reference, its eval or its golden file. */
  name: string;
  fingerprint: string;
}

interface Judged extends CheckIdentity {
  outcome: Outcome;
  message: string;
  /** What the server's version command printed. */
  version?: string;
  /** This is the id of the run that made the check, if it was reused from another run. */
  reused_from?: string;
  /** A failed check has this, if the run has a server to hold its own against. */
  explanation?: CheckExplanation;
}

export type ParityVerdict = 'EXACT' | 'TOP_K_MATCH' | 'FAIL';
export type ParityCounts = Record<ParityVerdict, number>;

/**
 * Says how each side ranks one token, from 1. A rank is absent if the token is not among that side's top
 * candidates.
 */
export interface Standing {
  token: string;
  reference_rank?: number;
  reference_logprob?: number;
  server_rank?: number;
  server_logprob?: number;
}

export interface Difference {
  /** Positions are counted from 0. */
  position: number;
  allowed: boolean;
  reason: string;
  /** `prefix` is the output before the position, and the continuations are each side's output from there on. */
  prefix: string;
  reference_continuation: string;
  server_continuation: string;
  reference_token: Standing;
  server_token: Standing;
}

export interface ParityPrompt {
  index: number;
  /** A stored run keeps this text, and those of the differences, only for a built-in prompt. */
  prompt: string;
  verdict: ParityVerdict;
  differences: Difference[];
}

/** Absolute differences between the logprobs of the same token in the same context. */
export interface Drift {
  mean: number;
  p99: number;
  max: number;
}

export const CACHE_STATES = ['warm', 'evicted', 'offloaded'] as const;
export type CacheState = (typeof CACHE_STATES)[number];

export interface ParityMode {
  /** Each request holds this many prompts. */
  batch_size: number;
  concurrency: number;
  streamed?: true;
  /** Each prompt had been sent before. */
  cache?: CacheState;
  /** The server reported a cache hit for this many prompts. */
  cache_hits?: number;
  outcome: Outcome;
  counts: ParityCounts;
  positions: { checked: number; swapped: number; unchecked: number };
  drift?: Drift;
  /**
   * Noise compares the server with itself. The first mode is compared with a repeat, and other modes with
   * the first.
   */
  noise?: Drift & { prompts: number; diverged: number };
  /** Only the prompts that are not EXACT are listed. */
  prompts: ParityPrompt[];
  /** These say why the mode failed or could not be judged, apart from any single prompt. */
  problems: string[];
}

/** An estimate from `samples` observations, with its 95% interval. */
export interface Estimate {
  value: number;
  /** It is absent if all samples come from one prompt. */
  interval?: [low: number, high: number];
  samples: number;
}

/** How far the server's next-token distributions are from the reference's, on the reference's own text. */
export interface Distance {
  /** In nats for each token, over the candidates that both sides list. */
  kl_divergence: Estimate;
  /** The share of positions at which both sides' likeliest token is the same. */
  top_token_agreement: Estimate;
  method: 'prompt-logprobs' | 'by-position';
  unchecked: number;
  /** Two distances with the same hash were measured on the same text, with as many candidates. */
  text_hash: string;
  /** The reference was recorded from this server of the run. */
  from_server?: string;
}

export const TOOL_RATES = [
  'called',
  'refrained',
  'parsed',
  'fitted',
  'streamed',
  'leaked',
] as const;
export type ToolRateName = (typeof TOOL_RATES)[number];

export interface ToolRate extends Estimate {
  name: ToolRateName;
  /** The reference's own rate. For `called` and `refrained`, that is how often it agrees with itself. */
  reference?: number;
  /** This is a ceiling for `leaked`, and a floor for the others. */
  limit: number;
  outcome: Outcome;
  /** The cases that missed, counted from 0. */
  missed: number[];
}

export interface ToolCalls {
  cases: number;
  /** A rate without samples is left out. */
  rates: ToolRate[];
  /** These are some of the replies that missed. A stored run keeps their text only for a built-in case. */
  examples: { case: number; problem: string; text?: string; is_private: boolean }[];
}

export interface ParityResult extends Judged {
  kind: 'parity';
  passed: boolean;
  /** Each prompt counts once, with its worst verdict in any mode. */
  counts: ParityCounts;
  modes: ParityMode[];
  distance?: Distance;
  tool_calls?: ToolCalls;
  notes: string[];
  reference?: Reference['provenance'];
}

export interface Score {
  task: string;
  /** The name includes the harness's filter, as in `exact_match,strict-match`. */
  metric: string;
  value?: number;
  stderr?: number;
  samples?: number;
  minimum: number;
  /** The model whose threshold applied, or `default`. */
  minimum_for: string;
  outcome: Outcome;
}

export interface EvalResult extends Judged {
  kind: 'eval';
  scores: Score[];
  /** A launcher's suite failed the checks with these names, which give no score, such as parity. */
  failed_checks?: string[];
}

export interface AcceptanceResult extends Judged {
  kind: 'acceptance';
  golden: number;
  measured?: number;
}

export type CheckResult = ParityResult | EvalResult | AcceptanceResult;

/** If several checks measured a server's distance, the first counts. */
export function distanceOf(server: string, checks: CheckResult[] = []): Distance | undefined {
  return distancesIn(checks.filter((check) => check.server === server))[0];
}

export function distancesIn(checks: CheckResult[] = []): Distance[] {
  return checks.flatMap((check) => (check.kind === 'parity' && check.distance) || []);
}

export function checkIdentityOf({ kind, server, name, fingerprint }: CheckIdentity): CheckIdentity {
  return { kind, server, name, fingerprint };
}

/** An eval that failed before it gave a score or a verdict is not judged, so that it is tried again. */
export function isJudged(result: CheckResult): boolean {
  if (result.outcome !== 'failed') return result.outcome === 'passed';
  if (result.kind !== 'eval' || result.failed_checks) return true;
  return result.scores.some(({ value }) => value !== undefined);
}
