import { groupBy } from '../../core/base/collections.ts';
import { describeMode } from '../../core/format/names.ts';
import { plural } from '../../core/format/numbers.ts';
import type { Difference, ParityMode, ParityResult, Standing } from '../../core/schema/checks.ts';
import { distanceSection } from './distance.ts';
import { notesOn, OUTCOME_TONES } from './outcome.ts';
import { type Note, numbers, type Row, type Section, section, words } from './section.ts';
import { toolCallSection } from './tool-calls.ts';

const FAILURES_SHOWN = 3;
const MAX_PROMPT_SHOWN = 300;

export const PRIVATE_PROMPT =
  'Your own prompts are not stored. "tokendyno parity check" shows the text.';

const COLUMNS = [
  words('Server'),
  words('Mode'),
  ...['EXACT', 'TOP_K_MATCH', 'FAIL'].map((label) => numbers(label)),
  numbers('Checked', 'tokens', 3),
  numbers('Drift', 'mean', 5),
  numbers('Drift', 'max', 2),
  numbers('Self', 'drift', 4),
  numbers('Self', 'differ', 1),
  words('Outcome'),
];

/** Gives the sections of each reference. That of its tokens has a row for each server and mode. */
export function paritySections(results: ParityResult[]): Section[] {
  // Checks of one name differ in their reference if their models do, or the machines that recorded it.
  const originOf = ({ name, reference }: ParityResult): string =>
    JSON.stringify([name, reference?.model, reference?.revision, reference?.versions]);
  return [...groupBy(results, originOf).values()].flatMap((same) => {
    const [{ name, reference }] = same;
    const versions = Object.entries(reference?.versions ?? {}).map(
      ([part, version]) => `${part} ${version}`,
    );
    const origin = reference && [
      `${reference.model} from ${reference.source}`,
      reference.dtype,
      ...versions,
    ];
    const isByToken = ({ modes, distance, tool_calls }: ParityResult): boolean =>
      modes.length > 0 || !(distance || tool_calls);
    const tables = [
      section(`Parity: ${name}`, {
        columns: COLUMNS,
        rows: same.filter(isByToken).flatMap(rowsOf),
      }),
      distanceSection(name, same),
      toolCallSection(name, same),
    ].filter(({ rows }) => rows.length > 0);
    return tables.map((table, at) => ({
      ...table,
      about: origin && at === 0 ? [origin.filter(Boolean).join(', ')] : [],
      notes: at === tables.length - 1 ? [...same.flatMap(notesOf), ...table.notes] : table.notes,
    }));
  });
}

function rowsOf({ server, modes, outcome }: ParityResult): Row[] {
  if (modes.length === 0) {
    const blanks = COLUMNS.slice(2).map(() => '-');
    return [{ values: [server, ...blanks, outcome], tone: OUTCOME_TONES[outcome] }];
  }
  const fine = (value: number | undefined): string => value?.toFixed(4) ?? '-';
  return modes.map(({ counts, positions: { checked, unchecked }, drift, noise, ...mode }) => ({
    values: [
      server,
      describeMode(mode) +
        (mode.cache_hits === undefined ? '' : `, ${plural(mode.cache_hits, 'hit')}`),
      ...Object.values(counts).map(String),
      unchecked > 0 ? `${checked}/${checked + unchecked}` : String(checked),
      fine(drift?.mean),
      fine(drift?.max),
      fine(noise?.mean),
      noise ? `${noise.diverged}/${noise.prompts}` : '-',
      mode.outcome,
    ],
    tone: OUTCOME_TONES[mode.outcome],
  }));
}

function notesOf(result: ParityResult): Note[] {
  const failures = result.modes.flatMap((mode) =>
    mode.prompts.filter(({ verdict }) => verdict === 'FAIL').map((prompt) => ({ mode, prompt })),
  );
  const distinct = [...groupBy(failures, ({ prompt }) => prompt.index).values()];
  const more =
    distinct.length > FAILURES_SHOWN
      ? ` The first ${FAILURES_SHOWN} follow, and the JSON holds all.`
      : '';
  return [
    ...notesOn({ ...result, message: result.message + more }, result.server),
    ...distinct.slice(0, FAILURES_SHOWN).map((same) => failureNote(result.server, same)),
    ...result.notes.map(
      (message): Note => ({ tone: 'quiet', label: 'note', heading: result.server, message }),
    ),
  ];
}

type Failure = { mode: ParityMode; prompt: ParityMode['prompts'][number] };

function failureNote(server: string, same: [Failure, ...Failure[]]): Note {
  const { index, prompt, differences } = same[0].prompt;
  const difference = differences.at(-1) as Difference;
  const quote = (text: string): string =>
    JSON.stringify(text.length > MAX_PROMPT_SHOWN ? `…${text.slice(-MAX_PROMPT_SHOWN)}` : text);
  const standing = (token: Standing): string =>
    `${quote(token.token)}: reference ${placeOf(token.reference_rank, token.reference_logprob)}; server ${placeOf(token.server_rank, token.server_logprob)}`;

  const texts = [
    `prompt     ${quote(prompt)}`,
    difference.prefix && `so far     ${quote(difference.prefix)}`,
    `reference  ${quote(difference.reference_continuation)}`,
    `server     ${quote(difference.server_continuation)}`,
  ];
  const tokens = [
    `expected   ${standing(difference.reference_token)}`,
    `chosen     ${standing(difference.server_token)}`,
  ];
  const lines = [
    `At position ${difference.position}, ${difference.reason}.`,
    ...(prompt ? texts : [PRIVATE_PROMPT]),
    ...(hasTokens(difference) ? tokens : []),
  ];
  const modes = same.map(({ mode }) => describeMode(mode)).join(', ');
  return {
    tone: 'bad',
    label: 'FAIL',
    prompt: index,
    heading: `${server}, prompt ${index + 1} (${modes})`,
    message: lines.filter(Boolean).join('\n'),
  };
}

export function placeOf(rank?: number, logprob?: number): string {
  return `${rank === undefined ? 'unranked' : `rank ${rank}`}${logprob === undefined ? '' : `, ${logprob.toFixed(3)}`}`;
}

/** A difference that is only in the reply's text has no tokens. */
export function hasTokens({ reference_token, server_token }: Difference): boolean {
  return reference_token.token !== '' || server_token.token !== '';
}
