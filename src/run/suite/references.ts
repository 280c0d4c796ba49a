/** Decides which reference each server of a parity check is held against. */

import { UsageError } from '../../core/base/errors.ts';
import { expand, lookupIn, referencesIn, unexpanded } from '../../core/base/variables.ts';
import type { WrittenParity } from '../../core/options/checks.ts';
import { TOOL_CALLS_NAME } from '../../core/options/parity.ts';
import type { WrittenSuite } from '../../core/options/suite.ts';
import type { PlannedServer } from '../../core/schema/run-plan.ts';
import { choose, rowsLike } from './choose.ts';

/** The `reference` and `record` are the suite's, with the checked server's own variables filled in. */
export interface ServerReference extends Pick<WrittenParity, 'reference' | 'record'> {
  checked: PlannedServer;
  name: string;
  /** A library records this model, unless `record` names another. */
  model?: string;
  /** The reference is recorded from this server. */
  source?: PlannedServer;
}

export function referencesOf(
  { reference, record, servers: names, toolCalls, cases }: WrittenParity,
  servers: PlannedServer[],
  suite: WrittenSuite,
): ServerReference[] {
  if ((toolCalls || cases) && !reference && !record)
    return choose(servers, names).map((checked) => ({ checked, name: cases ?? TOOL_CALLS_NAME }));
  if ([reference, record?.library, record?.server, record?.baseline].filter(Boolean).length !== 1) {
    throw new UsageError(
      'parity needs one source: a reference file, or a library or a server under record, or baseline: true there.',
    );
  }
  if (reference && record) throw new UsageError('record does not go with a reference file.');

  const sources = record?.server ? choose(servers, [record.server]) : [];
  const isSource = new Set(sources);
  const chosen = choose(servers, names).filter((server) => !isSource.has(server));
  if (chosen.length === 0)
    throw new UsageError('there is no server to check besides the reference.');

  return chosen.map((checked): ServerReference => {
    const usual = { checked, record, model: suite.model };
    if (record?.baseline) return { ...usual, name: 'baseline' };
    if (record?.server) {
      const source = sourceFor(checked, sources);
      return { ...usual, name: source.name, source };
    }

    const fill = (text?: string): string | undefined => text && filled(text, checked, suite);
    if (!record?.library)
      return { ...usual, name: fill(reference) ?? '', reference: fill(reference) };
    if (!(record.model ?? checked.spec.model))
      throw new UsageError(
        `recording with a library needs a model, and "${checked.name}" has none.`,
      );
    return {
      checked,
      name: record.library,
      record: {
        ...record,
        model: fill(record.model),
        revision: fill(record.revision),
        python: fill(record.python),
      },
      model: record.model ? suite.model : checked.spec.model,
    };
  });
}

/** A text that means the same for the whole suite stays as it is written, since fingerprints hash it. */
function filled(text: string, { spec }: PlannedServer, { env = {} }: WrittenSuite): string {
  const own = lookupIn(spec.env, unexpanded);
  const shared = lookupIn(env, unexpanded);
  return referencesIn(text).some((name) => own(name) !== shared(name)) ? expand(text, own) : text;
}

/** Of several servers, the source is the one with the checked server's variables, and then its model. */
function sourceFor(checked: PlannedServer, sources: PlannedServer[]): PlannedServer {
  const rows = sources.length === 1 ? sources : rowsLike(checked, sources);
  const [source, ...others] =
    rows.length === 1 ? rows : rows.filter(({ spec }) => spec.model === checked.spec.model);
  if (source && others.length === 0) return source;
  const problem = source
    ? 'could be held against several servers'
    : 'shares its model and variables with no server to record from';
  throw new UsageError(
    `${checked.name} ${problem}. Name one, like "${(source ?? sources[0])?.name}".`,
  );
}
