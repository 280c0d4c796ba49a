/** Lists what differs between two sides in how their servers were started, and in what those told. */

import { difference, mapValues, omit, union } from 'es-toolkit';
import { canonicalJson } from '../../core/base/json.ts';
import { excerpt } from '../../core/format/text.ts';
import type { SideDifference, Unknown } from '../../core/schema/explanation.ts';
import type { ProcessRecipe, Recipe } from '../../core/schema/provenance.ts';
import { hostOf } from '../../core/schema/run.ts';
import { type Arguments, flagFor } from '../../core/schema/server.ts';
import { isSameVersion } from '../../measure/server/version.ts';
import type { Entry } from '../gates/series.ts';
import { lacking } from './unknown.ts';

const MAX_DIFFERENCES = 40;
const MAX_VALUE_LENGTH = 300;

type Kind = SideDifference['kind'];
type Values = Record<string, string | undefined>;

export function differencesBetween(
  before: Entry,
  after: Entry,
): { differences: SideDifference[]; newLogLines: string[]; unknown: Unknown[] } {
  const [a, b] = [factsOf(before), factsOf(after)];
  const varying = [a, b].flatMap(({ settings }) => settings?.varying ?? []);
  const differences = [
    ...(a.recipe && b.recipe ? betweenRecipes(a.recipe, b.recipe) : []),
    ...(a.version && b.version && !isSameVersion(a.version, b.version)
      ? changed('version', { server: a.version }, { server: b.version })
      : []),
    ...changedWhereKnown('version', a.versions, b.versions),
    ...changedWhereKnown('machine', a.machine, b.machine),
    ...(a.settings && b.settings
      ? changed('setting', omit(a.settings.values, varying), omit(b.settings.values, varying))
      : []),
  ];
  // A line cannot be called new if a part of the baseline's log was not kept.
  const whole = a.log?.is_partial ? undefined : a.log;
  return {
    differences,
    newLogLines:
      whole && b.log ? difference(b.log.always, [...whole.always, ...whole.sometimes]) : [],
    unknown: [
      ...lacking('command', a.recipe?.processes.length, b.recipe?.processes.length),
      // An engine that tells its settings tells its version among them.
      ...(a.settings && b.settings ? [] : lacking('version', a.version, b.version)),
      ...lacking('settings', a.settings, b.settings),
      ...lacking('log', whole, b.log && !b.log.is_partial),
    ],
  };
}

/** Keeps as many differences as a report lists, and cuts their values short. */
export function bounded(differences: SideDifference[]): SideDifference[] {
  return differences
    .slice(0, MAX_DIFFERENCES)
    .map(
      (one) => mapValues(one, (text) => text && excerpt(text, MAX_VALUE_LENGTH)) as SideDifference,
    );
}

function factsOf({ run, cell }: Entry) {
  const recipe = run.provenance.servers?.[cell.server];
  const [trial] = cell.trials;
  const host = hostOf(run, cell);
  return {
    ...cell.server_report,
    recipe,
    version: trial?.launch?.version ?? recipe?.version,
    versions: {
      model: trial?.engine.model.split('/').at(-1),
      'model revision': trial?.launch?.model_revision,
      images: trial?.launch?.images?.join(' '),
      tokendyno: run.provenance.versions?.tokendyno,
      node: run.provenance.versions?.node,
    },
    machine: {
      host: trial?.launch?.host ?? host?.name,
      os: host?.os,
      cpu: host && `${host.cores} × ${host.cpu}`,
      accelerators: host?.accelerators?.join(', '),
    },
  };
}

function changed(kind: Kind, before: Values, after: Values): SideDifference[] {
  const [a, b] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  return union([...a.keys()], [...b.keys()])
    .map((name) => ({ kind, name, baseline: a.get(name), candidate: b.get(name) }))
    .filter(({ baseline, candidate }) => baseline !== candidate);
}

/** A fact that one side did not record is no difference. */
function changedWhereKnown(kind: Kind, before: Values, after: Values): SideDifference[] {
  return changed(kind, before, after).filter(({ baseline, candidate }) => baseline && candidate);
}

export function betweenRecipes(a: Recipe, b: Recipe): SideDifference[] {
  const isSingle = a.processes.length === 1 && b.processes.length === 1;
  const names = union(
    ...([a, b].map(({ processes }) => processes.map(({ name }) => name)) as [string[], string[]]),
  );
  const named = ({ processes }: Recipe, name: string) => processes.find((one) => one.name === name);
  const processes = isSingle
    ? betweenProcesses(a.processes[0], b.processes[0])
    : names.flatMap((process) =>
        betweenProcesses(named(a, process), named(b, process)).map((one) => ({ ...one, process })),
      );
  return [
    ...processes,
    ...changed('command', { url: a.url, model: a.model }, { url: b.url, model: b.model }),
    ...changedWords('setup', a.setup.join('\n'), b.setup.join('\n')),
    ...changed('file', a.watched, b.watched),
  ];
}

function betweenProcesses(a?: ProcessRecipe, b?: ProcessRecipe): SideDifference[] {
  return [
    ...changedWords('command', a?.command ?? '', b?.command ?? ''),
    ...changed('command', flagsOf(a?.args), flagsOf(b?.args)),
    ...changed('command', flagsOf(a?.container_args), flagsOf(b?.container_args)),
    ...changed('variable', a?.env ?? {}, b?.env ?? {}),
    ...changed('version', { image: a?.image }, { image: b?.image }),
  ];
}

function flagsOf(args: Arguments = {}): Values {
  const texts = mapValues(args, (value) =>
    typeof value === 'string' ? value : canonicalJson(value),
  );
  return Object.fromEntries(Object.entries(texts).map(([name, text]) => [flagFor(name), text]));
}

/** A flag stays together with the word after it, so that `--parallel 1` is one item. */
const ITEM = /--?[a-z][^\s=]*(?:=\S*|[ \t]+(?!--?[a-z])\S+)?|\S+/gi;

/** Gives the words that only one side has, or both commands whole if they differ only in order. */
function changedWords(kind: Kind, before: string, after: string): SideDifference[] {
  const [a = [], b = []] = [before, after].map((command) =>
    (command.replaceAll('\\\n', ' ').match(ITEM) ?? []).map((item) => item.replace(/\s+/, ' ')),
  );
  if (a.join(' ') === b.join(' ')) return [];
  const [removed, added] = [difference(a, b), difference(b, a)];
  const [baseline, candidate] = (removed.length + added.length > 0 ? [removed, added] : [a, b]).map(
    (items) => items.join(' ') || undefined,
  );
  return [{ kind, baseline, candidate }];
}
