/** The entries of `perf-changelog.yaml`, and the work that each of them asks for. */

import * as z from 'zod';
import { globMatcher } from '../../core/base/glob.ts';
import type { Mistake } from '../../core/base/mistakes.ts';
import type { Problem } from '../../core/options/validate.ts';
import type { Reason } from '../../core/schema/reasons.ts';
import type { PlannedCell, PlannedServer } from '../../core/schema/run-plan.ts';
import { parseYaml, validated } from '../suite/yaml-file.ts';

export const SCENARIO_TYPES = ['fixed-seq-len', 'agentic-coding'] as const;
export type ScenarioType = (typeof SCENARIO_TYPES)[number];

const texts = z.array(z.string()).min(1, 'must not be empty.');

export const ENTRIES = z.array(
  z.strictObject({
    'config-keys': texts,
    description: texts,
    'pr-link': z.string(),
    'evals-only': z.boolean().default(false),
    'all-evals': z.boolean().default(false),
    'append-only': z.boolean().default(false),
    'no-evals': z.boolean().optional(),
    'eval-min-prefill-ep': z.int().min(1).optional(),
    'scenario-type': z.array(z.enum(SCENARIO_TYPES)).min(1, 'must not be empty.').optional(),
  }),
);

export type ChangelogEntry = z.output<typeof ENTRIES>[number];

/** A cell or a check, as an entry sees it. */
export interface Subject {
  /** This is a server's name without its row of a matrix, or a key of a master config. */
  key: string;
  kind: 'cell' | 'check';
  /** A suite's checks belong to no scenario. */
  scenario?: ScenarioType;
  /** It depends on the launch code that the keys of its master config share. */
  hasSharedCode?: boolean;
}

/** Throws a `MistakesError` if the text is no changelog. */
export function parseEntries(text: string, file: string): ChangelogEntry[] {
  const yaml = parseYaml(text, file, { version: '1.1' });
  const locate = (problem: Problem): Mistake => yaml.locate(namingItsField(problem));
  return validated({ ...yaml, locate, data: yaml.data ?? [] }, ENTRIES);
}

/** A missing field has no line of its own, so its message must name it. */
export function namingItsField(problem: Problem): Problem {
  return {
    ...problem,
    message: problem.message.replace(/^is missing/, `${problem.path.at(-1)} $&`),
  };
}

export function scenarioOf({ settings }: PlannedCell): ScenarioType {
  return settings.multi_turn ? 'agentic-coding' : 'fixed-seq-len';
}

export function subjectOfCell({ family }: PlannedServer, cell: PlannedCell): Subject {
  return { key: family, kind: 'cell', scenario: scenarioOf(cell) };
}

export function subjectOfChecks({ family }: PlannedServer): Subject {
  return { key: family, kind: 'check' };
}

/** Only `*` is a wildcard here. */
export function matchesKey(pattern: string, key: string): boolean {
  return pattern.includes('*') && !pattern.includes('?')
    ? globMatcher([pattern])(key)
    : pattern === key;
}

/** Whether the entry accounts for a change to the subject. */
export function covers(entry: ChangelogEntry, { key, kind, scenario }: Subject): boolean {
  if (kind === 'cell' && (entry['evals-only'] || entry['all-evals'])) return false;
  if (scenario && entry['scenario-type']?.includes(scenario) === false) return false;
  return entry['config-keys'].some((pattern) => matchesKey(pattern, key));
}

/**
 * Whether the entry asks for the subject to be measured again. An `append-only` entry asks only for the cells
 * that are new, and those need no entry to be selected.
 */
export function asksFor(entry: ChangelogEntry, subject: Subject): boolean {
  if (entry['append-only'] || (subject.kind === 'check' && entry['no-evals'])) return false;
  return covers(entry, subject);
}

/** Gives a reason for each of these entries that asks for the subject. */
export function reasonsFrom(entries: ChangelogEntry[], subject: Subject): Reason[] {
  return entries
    .filter((entry) => asksFor(entry, subject))
    .map(({ description: [description = ''] }) => ({ kind: 'changelog', description }));
}
