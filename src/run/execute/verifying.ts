/** Gives a cell's trials their verifier, and the command that measures their load again. */

import { relative } from 'node:path';
import { commandOf, flagsSelecting } from '../../core/format/commands.ts';
import type { PlannedCell, RunPlan } from '../../core/schema/run-plan.ts';
import { type Load, loadOf } from '../../core/schema/settings.ts';
import { privateTextsIn } from '../../judge/parity/private-prompts.ts';
import { readReference } from '../../judge/parity/reference-file.ts';
import { Verifier } from '../../judge/verify/verifier.ts';
import type { TrialPlan } from '../../measure/trial/trial.ts';
import type { RunContext } from '../context.ts';

export function verifierOf(
  cell: PlannedCell,
  plan: RunPlan,
  context: RunContext,
): TrialPlan['verifierFor'] {
  const reference = cell.verifyReference ? readReference(cell.verifyReference) : undefined;
  for (const text of privateTextsIn(reference?.prompts ?? [])) context.privatePrompts.add(text);

  return (trial, controls) => {
    const words = plan.suite
      ? [
          'run',
          relative('.', plan.suite.path),
          ...flagsSelecting(cell, plan.suite.provenance),
          '--only',
          'cells',
        ]
      : context.typed && benchWords(context.typed, trial.settings.load);
    const command = words && commandOf(['tokendyno', ...context.secrets.hide(words)]);
    return new Verifier(
      { ...trial, reference, command, privateTexts: context.privateTexts },
      controls,
    );
  };
}

/** These flags choose the loads, or would make the command more than one new trial. The last may hold a secret. */
const REPLACED =
  /^--(concurrency|rate|speed|search|search-time|repeats|resume|salt|publish|force|power)(=|$)/;

function benchWords(typed: string[], load: Load): string[] {
  const kept = typed.flatMap((word, at) => {
    const before = typed[at - 1] ?? '';
    const isValue = !word.startsWith('--') && !before.includes('=');
    if (REPLACED.test(word) || (isValue && REPLACED.test(before))) return [];
    // The values of headers are never stored.
    const isHeader = word.startsWith('--header=') || (isValue && before === '--header');
    return isHeader ? word.replace(/(^(?:--header=)?[^:=]+).*/s, '$1: …') : word;
  });
  const chosen = load.shape ? { concurrency: load.rate && load.concurrency } : loadOf(load);
  const own = Object.entries(chosen).filter(([, value]) => value !== undefined);
  return [...kept, ...own.flatMap(([name, value]) => [`--${name}`, String(value)])];
}
