/** Says whether results are of one model. */

import { isPlaceholderModel } from '../../measure/engines/engines.ts';
import type { Entry } from './series.ts';

/**
 * Gives the model's name in the suite and as the server reports it. Either may be a path, whose
 * folder can differ.
 */
function namesOf({ run, cell }: Entry): string[] {
  const names = [
    run.provenance.servers?.[cell.server]?.model,
    cell.imported?.model,
    cell.trials[0]?.engine.model,
  ];
  return names.flatMap((name) =>
    name && !isPlaceholderModel(name) ? name.replace(/\/+$/, '') : [],
  );
}

export function describeModels(entries: Entry[]): string | undefined {
  const stem = (name: string): string => name.slice(name.lastIndexOf('/') + 1).toLowerCase();
  const [first = [], ...others] = entries.map(namesOf).filter((names) => names.length > 0);
  // If both suites name the model, those names decide, since different files can share a name like
  // model.gguf.
  const agree = (names: string[]): boolean =>
    names.length > 1 && first.length > 1
      ? stem(names[0] ?? '') === stem(first[0] ?? '')
      : names.some((name) => first.map(stem).includes(stem(name)));
  const other = others.find((names) => !agree(names));
  return other && `The models differ: ${first[0]} and ${other[0]}.`;
}
