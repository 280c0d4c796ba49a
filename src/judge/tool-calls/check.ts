/** Sends each case whole and streamed, and records or judges what the server made of it. */

import { compact, omit, uniqBy } from 'es-toolkit';
import { ServerError } from '../../core/base/errors.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { withoutQuotes } from '../../core/base/private-text.ts';
import { describeEstimate, formatShare } from '../../core/format/estimates.ts';
import { plural } from '../../core/format/numbers.ts';
import { excerpt } from '../../core/format/text.ts';
import type { ToolCallOptions } from '../../core/options/parity.ts';
import type { ToolCalls, ToolRate } from '../../core/schema/checks.ts';
import { textOf } from '../../core/schema/conversation.ts';
import type { Watch } from '../../core/schema/events.ts';
import type { RecordedCase, ToolCase } from '../../core/schema/reference.ts';
import { worstOf } from '../../core/schema/verification.ts';
import { BrokenAnswerError } from '../../measure/apis/answer.ts';
import { ENGINES } from '../../measure/engines/engines.ts';
import type { ParityPart } from '../parity/check.ts';
import { Client, RequestError, type Subject } from '../parity/client.ts';
import { compile, isPrivateCase, readCases, requestOf, textsOf } from './cases.ts';
import { isSplit, ratesOf } from './rates.ts';
import { brokenReply, type ReadReply, readReply } from './reply.ts';

const CASES_AT_ONCE = 4;
const MAX_EXAMPLES = 5;

/** A case on the edge between two answers splits five tries of each kind by chance once in 512 times. */
const CONFIRMING_TRIES = 3;

interface Tried extends ToolCase {
  replies: ReadReply[];
}

export async function recordCases(
  subject: Subject,
  options: ToolCallOptions,
  watch: Watch,
): Promise<RecordedCase[]> {
  const tried = await tryCases(subject, await readCases(options.cases), options, watch);
  const doubt = doubtAbout(tried);
  if (doubt) throw new ServerError(`The reference gives too little to judge by. ${doubt}`);
  return tried.map((one) => ({
    ...one,
    replies: one.replies.map((reply) => omit(reply, ['problem', 'text'])),
  }));
}

export async function checkToolCalls(
  subject: Subject,
  reference: RecordedCase[] | undefined,
  options: ToolCallOptions,
  watch: Watch,
): Promise<ParityPart> {
  const tried = await tryCases(
    subject,
    reference ?? (await readCases(options.cases)),
    options,
    watch,
  );
  const rates = ratesOf(tried, reference, options.toolLimits);

  // One case is too few to move a rate, so a case that seems to differ whenever it is streamed is sent again.
  const streamed = rates.find(({ name }) => name === 'streamed');
  const isOpen = streamed?.outcome !== 'failed' && options.toolLimits?.streamed === undefined;
  const suspects = tried.filter(
    ({ replies }, at) => isOpen && isSplit(replies) && !isSplit(reference?.[at]?.replies ?? []),
  );
  const again = await tryCases(subject, suspects, { ...options, tries: CONFIRMING_TRIES }, watch);
  const split = suspects.filter(({ replies }, at) =>
    isSplit([...replies, ...(again[at]?.replies ?? [])]),
  );
  if (streamed && split.length > 0) streamed.outcome = 'failed';

  const unmeasured = Object.keys(options.toolLimits ?? {}).find(
    (name) => !rates.some((rate) => rate.name === name),
  );
  const doubt = doubtAbout(tried) ?? (unmeasured && `No reply gave a sample for ${unmeasured}.`);
  const outcomes = [...rates, ...(doubt ? [{ outcome: 'error' as const }] : [])];
  const missed = rates.filter(({ outcome }) => outcome !== 'passed');
  const sentences = [
    `${rates.length - missed.length} of ${plural(rates.length, 'rate')} met their limits, over ${plural(tried.length, 'case')}.`,
    split.length > 0 &&
      `In ${plural(split.length, 'case')}, every streamed reply differed from the whole ones, which agreed.`,
    ...missed.filter((rate) => rate !== streamed || split.length === 0).map(describeMiss),
    missed.some(({ outcome }) => outcome === 'inconclusive') &&
      'A limit that lies within its interval needs more cases, a reference, or another limit in tool-limits.',
    doubt,
  ];
  return {
    outcome: worstOf(outcomes)?.outcome ?? 'error',
    message: compact(sentences).join(' '),
    notes: rates.some(({ name }) => name === 'called')
      ? []
      : [
          'No case expects a call, so lost calls are not counted. Give a reference, or expects_call.',
        ],
    tool_calls: { cases: tried.length, rates, examples: examplesOf(tried, missed) },
  };
}

async function tryCases(
  subject: Subject,
  cases: ToolCase[],
  { tries, replyTokens: maxTokens }: ToolCallOptions,
  watch: Watch,
): Promise<Tried[]> {
  const client = new Client(subject, 1, watch.signal);
  const tried = cases.map((one): Tried => ({ ...one, replies: [] }));
  let done = 0;
  await inParallel(tried, CASES_AT_ONCE, async (one) => {
    const compiled = compile(one);
    const question = { messages: one.messages, maxTokens, more: requestOf(one) };
    for (let sent = 0; sent < 2 * tries; sent++) {
      const isStreamed = sent % 2 === 1;
      const reply = await client.answer({ ...question, isStreamed }).then(
        (answer) => readReply(compiled, answer, isStreamed),
        (error: unknown) => brokenReply(faultIn(error, one, subject), isStreamed),
      );
      one.replies.push(reply);
    }
    watch.onWaiting({ done: ++done, total: cases.length });
  });
  return tried;
}

/** Gives the fault of a reply, and throws if the request never reached the model. */
function faultIn(error: unknown, one: ToolCase, { dialect }: Subject): string {
  if (error instanceof BrokenAnswerError) return 'the reply broke off, or was malformed';
  if (!(error instanceof RequestError)) throw error;
  if (error.failure.http_status === 500) return 'the server answered with HTTP 500';
  const { title, flags } = ENGINES[dialect];
  const remedy =
    error.isRefusal && one.tools && flags?.toolChoice
      ? ` For tools, start ${title} with ${flags.toolChoice}.`
      : '';
  throw new ServerError(
    withoutQuotes(error.message, isPrivateCase(one) ? textsOf(one) : []) + remedy,
  );
}

/** Without any call, the parser has not been shown to work. */
function doubtAbout(tried: Tried[]): string | undefined {
  const offered = tried.filter(({ tools }) => tools).flatMap(({ replies }) => replies);
  return offered.length > 0 && !offered.some(({ called }) => called)
    ? 'No reply made a tool call. Check that the model has tools in its template, and that the server has a parser for them.'
    : undefined;
}

function describeMiss(rate: ToolRate): string {
  const side = rate.name === 'leaked' ? 'most' : 'least';
  return `The rate ${rate.name} is ${describeEstimate(rate, formatShare)}, and must be at ${side} ${formatShare(rate.limit)}.`;
}

function examplesOf(tried: Tried[], missed: ToolRate[]): ToolCalls['examples'] {
  const examples = missed.flatMap(({ name, missed: places }) =>
    places.slice(0, 2).map((at) => {
      const one = tried[at] as Tried;
      const whole = one.replies[0] as ReadReply;
      const isMiss = (reply: ReadReply): boolean =>
        ({
          called: !reply.called,
          refrained: reply.called,
          parsed: reply.parsed === false,
          fitted: reply.fitted === false,
          streamed: reply.streamed && reply.output !== whole.output,
          leaked: reply.leaked,
        })[name];
      const reply = one.replies.find(isMiss) ?? whole;
      const problem = {
        called: 'it makes no call',
        refrained: 'it makes a call where none was expected',
        parsed: reply.problem,
        fitted: reply.problem,
        streamed: 'it differs from the whole reply',
        leaked: 'its content holds the markup of a call',
      }[name];
      const lines = [
        `prompt    ${excerpt(textOf(one.messages.at(-1) ?? { role: '', content: '' }), 200)}`,
        name === 'streamed' && `whole     ${excerpt(whole.text, 300)}`,
        `${reply.streamed ? 'streamed' : 'whole   '}  ${excerpt(reply.text, 300)}`,
      ];
      return {
        case: at,
        problem: `In a ${reply.streamed ? 'streamed' : 'whole'} reply, ${problem}.`,
        text: compact(lines).join('\n'),
        is_private: isPrivateCase(one),
      };
    }),
  );
  return uniqBy(examples, (example) => example.case).slice(0, MAX_EXAMPLES);
}
