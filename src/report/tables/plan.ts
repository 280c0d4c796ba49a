import { compact } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { unexpanded } from '../../core/base/variables.ts';
import { formatCount, formatDuration, plural } from '../../core/format/numbers.ts';
import { loadInWords, timeInWords } from '../../core/format/words.ts';
import type { Plan } from '../../core/schema/plan.ts';
import type { ProcessRecipe, Recipe } from '../../core/schema/provenance.ts';
import { wordsOf } from '../../core/schema/server.ts';
import { type Note, numbers, type Section, words } from './section.ts';

export function planSections(plan: Plan): Section[] {
  const time = (seconds: number): string => timeInWords(1000 * seconds);
  const parts = Object.entries(plan.longest_s_by_part)
    .filter(([, seconds]) => seconds > 0)
    .map(([part, seconds]) => `${part} ${time(seconds)}`);
  const launches = `${formatCount(plan.launches)} server ${plan.launches === 1 ? 'launch' : 'launches'}`;

  const checks = plan.checks.length > 0 && plural(plan.checks.length, 'check');
  const checksByName = groupBy(plan.checks, ({ kind, name }) => JSON.stringify([kind, name]));
  const about = [
    parts.length > 0 &&
      `At most ${time(plan.longest_s)}, if everything ran to its timeout: ${parts.join(', ')}`,
    ...plan.notes,
    plan.checks.some(({ kind }) => kind !== 'eval') &&
      'Parity and acceptance checks come on top of that.',
    ...[...checksByName.values()].map(
      (same) =>
        `Check ${same[0].kind} ${same[0].name}: ${same.map(({ server }) => server).join(', ')}`,
    ),
  ];

  return [
    {
      title: compact([plural(plan.cells.length, 'cell'), checks, launches]).join(', '),
      about: compact(about),
      columns: [
        ...['Server', 'Workload', 'Load'].map((label) => words(label)),
        ...['Requests', 'Duration', 'Trials', 'At most'].map((label) => numbers(label)),
        words(plan.cells.some(({ why }) => why) ? 'Why' : 'Fingerprint'),
      ],
      rows: plan.cells.map(({ settings, why, ...cell }) => ({
        values: [
          cell.server,
          cell.workload,
          loadInWords(cell.load),
          settings?.load.requests ? formatCount(settings.load.requests) : '-',
          settings?.load.duration_ms ? formatDuration(settings.load.duration_ms) : '-',
          String(cell.trials),
          time(cell.longest_s),
          why?.join('; ') ?? cell.fingerprint,
        ],
      })),
      notes: Object.entries(plan.servers).flatMap(([name, recipe]) =>
        recipe.for_checks
          ? [
              noteOn(`${name}, for throughput`, recipe),
              noteOn(`${name}, for checks`, recipe.for_checks),
            ]
          : [noteOn(name, recipe)],
      ),
    },
  ];
}

function noteOn(heading: string, { processes, url }: Recipe): Note {
  const message =
    processes.length === 0
      ? `Already up at ${url}`
      : ['', ...processes.map(commandLineOf)].join('\n');
  return { tone: 'quiet', label: 'server', heading, message };
}

/**
 * This is only for display. The real command gets its values as separate arguments, without this
 * quoting.
 */
export function commandLineOf({ command, args, env, image }: ProcessRecipe): string {
  const quote = (word: string): string => (/^[\w$./:=,+@%-]+$/.test(word) ? word : `'${word}'`);
  const flags = wordsOf(args, unexpanded).map(quote).join(' ');
  const variables = Object.entries(env).map(([name, value]) => `${name}=${quote(value)}`);
  const line = command.includes('"$@"')
    ? command.replace('"$@"', () => flags)
    : `${command} ${flags}`;
  return [image && `[${image}]`, ...variables, line.trim()].filter(Boolean).join(' ');
}
