/** Keeps count of how a log's requests are replayed, and tells the user before the run. */

import { compact, countBy, omit } from 'es-toolkit';
import { UsageError } from '../../../../core/base/errors.ts';
import { formatCount, plural } from '../../../../core/format/numbers.ts';
import { excerpt } from '../../../../core/format/text.ts';
import { type ContentOptions, MAX_MODELS } from '../../../../core/options/content.ts';
import type { PartOptions } from '../../../../core/options/workload.ts';
import { API_TRAITS } from '../../../../core/schema/apis.ts';
import { describeForm, formOf, type LoggedPart } from '../../../../core/schema/request-kind.ts';
import type { RequestSettings } from '../../../../core/schema/settings.ts';
import type { Row } from '../rows.ts';
import { keepsTemperature, type Replayed } from './request.ts';

const MAX_NAMED = 10;

type LoggedRow = Row & { replayed: Replayed };

export function loggedAmong(rows: Row[]): LoggedRow[] {
  const logged = rows.filter((row): row is LoggedRow => row.replayed !== undefined);
  if (new Set(logged.map(({ replayed }) => replayed.form.model)).size > MAX_MODELS)
    throw new UsageError(
      `the log names over ${formatCount(MAX_MODELS)} models, which is the limit.`,
    );
  return logged;
}

/** A fingerprint covers these parts, so a log that changes nothing keeps the one that it has as a plain dataset. */
export function loggedPartsOf(
  rows: LoggedRow[],
  hasFixedLength: boolean,
  readsStatus: boolean,
): LoggedPart[] {
  const differs: Record<LoggedPart, (replayed: Replayed, row: Row) => boolean> = {
    api: ({ form }) => form.api !== 'chat',
    fields: ({ logged, outputTokens, hasOwnPrompt }, { reply, session, atMs }) =>
      hasOwnPrompt ||
      readsStatus ||
      ((outputTokens ?? reply) === undefined && !hasFixedLength) ||
      // A plain dataset joins such rows into one conversation.
      (session !== undefined && atMs === undefined) ||
      Object.keys(omit(logged.fields, ['temperature', 'stream_options'])).length > 0,
    model: ({ form }) => form.model !== undefined,
    stream: ({ form }) => form.isStreamed === false,
    temperature: ({ logged }) => (logged.fields.temperature ?? (logged.isWhole ? 1 : 0)) !== 0,
  };
  const parts = Object.keys(differs) as LoggedPart[];
  return parts.filter((part) => rows.some((row) => differs[part](row.replayed, row)));
}

function listOf(names: string[], describe: (name: string, count: number) => string): string {
  const counts = Object.entries(countBy(names, (name) => ` ${name}`)).sort(([, a], [, b]) => b - a);
  const named = counts
    .slice(0, MAX_NAMED)
    .map(([name, count]) => describe(excerpt(name, 80).trim(), count));
  return (
    named.join(', ') + (counts.length > MAX_NAMED ? ` and ${counts.length - MAX_NAMED} more` : '')
  );
}

export function describeReplay(
  name: string,
  rows: LoggedRow[],
  request: RequestSettings,
  { outputTokens, api, stream, models: ownModels }: PartOptions & ContentOptions,
): string[] {
  const hasFixedLength = outputTokens !== undefined;
  const chosen = { api, isStreamed: stream, model: ownModels && Object.keys(ownModels).join(', ') };
  const sent = rows.map((row) => ({
    ...row.replayed,
    to: formOf({ ...chosen, logged: row.replayed.form }, request),
    row,
  }));
  const count = (holds: (one: (typeof sent)[number]) => unknown): number =>
    sent.filter(holds).length;
  const inRows = (rowCount: number, change: string): string | false =>
    rowCount > 0 && `in ${plural(rowCount, 'row')} ${change}`;
  const generating = ({ to }: (typeof sent)[number]): boolean => API_TRAITS[to.api].generates;
  const isSized = (one: (typeof sent)[number]): boolean =>
    generating(one) && (hasFixedLength || (one.outputTokens ?? one.row.reply) !== undefined);

  const forms = listOf(
    sent.map(({ to }) => describeForm(to)),
    (form, n) => `${formatCount(n)} ${form}`,
  );
  const models = listOf(compact(sent.map(({ to }) => to.model)), (model) => `"${model}"`);
  const changes = compact([
    inRows(
      count(isSized),
      `the limit is ${hasFixedLength ? 'output-tokens' : "the logged reply's length"}${request.ignore_eos === false ? '' : ', forced with ignore_eos or min_tokens where the API can'}`,
    ),
    inRows(
      count((one) => isSized(one) && one.isConstrained && one.to.api === one.form.api),
      'of those a format or a tool choice may end it sooner',
    ),
    inRows(
      count(({ logged }) => !logged.prompt),
      'the log lacks the text, so a prompt of the logged length stands in',
    ),
    inRows(
      count(({ to, form }) => to.api !== form.api),
      `the API is ${api ?? request.api}, with only the prompt, tools, temperature and top_p`,
    ),
    inRows(
      count(({ to, form }) => form.model !== undefined && to.model !== form.model),
      'the model is the one that was asked for',
    ),
    inRows(
      count(
        (one) =>
          generating(one) && one.to.isStreamed !== (one.form.isStreamed ?? one.to.isStreamed),
      ),
      `stream is ${stream ?? request.stream !== false}`,
    ),
    inRows(
      count(
        (one) =>
          generating(one) &&
          !keepsTemperature(one.logged, request) &&
          one.logged.fields.temperature !== request.temperature,
      ),
      `the temperature is ${request.temperature}`,
    ),
    count(({ to }) => to.isStreamed) > 0 &&
      'streams ask for usage with stream_options, where the API has that',
    count(({ logged }) => logged.prompt) > 0 &&
      'a prompt that is sent again opens with a tag of three tokens, unless verbatim is set',
    Object.keys(request.body).length > 0 &&
      `body sets ${excerpt(Object.keys(request.body).join(', '), 200)}`,
  ]);
  const unsized = count((one) => generating(one) && !isSized(one));
  const dropped = sent.flatMap((one) => one.dropped);
  return compact([
    `${name} is sent as logged, with each row's prompt, tools, format and sampling: ${forms}${models && `; to ${models}`}.`,
    unsized > 0 &&
      `In ${plural(unsized, 'row')} the log gives no length for the reply. Each keeps its own limit, if it has one, and ends where the model ends it. For a batch, give its output file with replies.`,
    changes.length > 0 && `Changed: ${changes.join('; ')}.`,
    dropped.length > 0 &&
      `Dropped: ${listOf(dropped, (field, n) => `${field} in ${plural(n, 'row')}`)}.`,
  ]);
}
