/** Turns a trial's records into figures, findings and a verdict. */

import type { RequestRecord } from '../../core/schema/record.ts';
import type { Figures, Finding, Measurement, Verdict } from '../../core/schema/run.ts';
import { VERDICTS } from '../../core/schema/run.ts';
import { computeFigures } from '../metrics/figures.ts';
import { Samples } from '../metrics/samples.ts';
import { cacheHits } from './cache.ts';
import { clientBound, rateMissed } from './client.ts';
import { mixedStream, tokenConflict } from './conflicts.ts';
import { cutPrompts } from './cut-prompts.ts';
import { drift } from './drift.ts';
import { cutOff, emptyResponses, failedRequests, fewSamples, retriedRequests } from './outcomes.ts';
import { notRecovered } from './recovery.ts';
import { changedRequests } from './request-fields.ts';
import type { AuditContext, AuditRule, ServerCounts } from './rule.ts';
import { bufferedStream, silentTail, slowTrailer } from './streams.ts';
import {
  assumedInput,
  estimatedTokens,
  inputDrift,
  longOutput,
  shortOutput,
  unforcedLength,
} from './tokens.ts';

/** Every rule that audits a trial. `doubts.ts` says which figures each finding affects. */
const RULES: ((context: AuditContext) => AuditRule)[] = [
  failedRequests,
  emptyResponses,
  silentTail,
  bufferedStream,
  mixedStream,
  tokenConflict,
  shortOutput,
  unforcedLength,
  longOutput,
  inputDrift,
  cutPrompts,
  cacheHits,
  clientBound,
  rateMissed,
  slowTrailer,
  drift,
  notRecovered,
  cutOff,
  retriedRequests,
  estimatedTokens,
  assumedInput,
  changedRequests,
  fewSamples,
];

/** Takes one trial's records as they arrive. */
export class Assessment {
  readonly samples: Samples;
  readonly #context: AuditContext;
  readonly #rules: AuditRule[];

  constructor(context: AuditContext) {
    this.samples = new Samples(context.settings);
    this.#context = context;
    this.#rules = RULES.map((create) => create(context));
  }

  add(record: RequestRecord): void {
    this.samples.add(record);
    for (const rule of this.#rules) rule.observe?.(record);
  }

  figures(): Figures {
    return computeFigures([this.samples], this.#context.settings);
  }

  /** `known` are findings that the records cannot show, such as an interruption. */
  conclude(known: Finding[] = [], figures = this.figures(), counts?: ServerCounts): Measurement {
    const found = this.#rules.flatMap((rule) => rule.conclude(figures, counts) ?? []);
    // Whatever ended the trial early is also why its last requests were cut off.
    const others = found.filter(({ code }) => code !== 'cut-off' || known.length === 0);
    const causes = known.map(
      (cause): Finding => (figures.requests.ok > 0 ? cause : { ...cause, severity: 'invalid' }),
    );
    return { ...judge([...causes, ...others]), ...figures };
  }
}

function rankOf({ severity }: Finding): number {
  return severity === 'note' ? 0 : VERDICTS.indexOf(severity);
}

/** The worst finding decides the verdict, and comes first. */
export function judge(findings: Finding[]): { verdict: Verdict; findings: Finding[] } {
  const verdict = VERDICTS[Math.max(0, ...findings.map(rankOf))] as Verdict;
  return { verdict, findings: findings.toSorted((a, b) => rankOf(b) - rankOf(a)) };
}

/** Returns an empty measurement, for a cell that could not be measured. */
export function unmeasured(finding: Finding): Measurement {
  const { requests } = new Samples({ multi_turn: false });
  return {
    ...judge([finding]),
    requests: { ...requests, peak_in_flight: 0 },
    tokens: { input: 0, output: 0 },
    metrics: {},
  };
}
