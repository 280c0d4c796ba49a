/** Checks a server token by token: singly, in batches, streamed, under load, and from its cache. */

import { isDeepStrictEqual } from 'node:util';
import { chunk, compact } from 'es-toolkit';
import { ServerError } from '../../core/base/errors.ts';
import { parseObject } from '../../core/base/json.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { quoteRemover } from '../../core/base/private-text.ts';
import { plural } from '../../core/format/numbers.ts';
import type { JudgingOptions } from '../../core/options/parity.ts';
import type { ParityMode } from '../../core/schema/checks.ts';
import type { Watch } from '../../core/schema/events.ts';
import type { Reference } from '../../core/schema/reference.ts';
import { worstOf } from '../../core/schema/verification.ts';
import { askOnce, describeOtherPrompts, inputTokensOf } from './ask-once.ts';
import { CacheUse } from './cache-states.ts';
import type { ParityPart, ParitySubject } from './check.ts';
import { Client, RequestError } from './client.ts';
import { countVerdicts, isJudged, judgeMode, type Mode, noiseBetween } from './judge-mode.ts';
import { privateTextsIn } from './private-prompts.ts';
import { ParityRequester } from './requester.ts';
import type { Rule } from './swap.ts';
import { Walk } from './walk.ts';

const PROMPTS_REPEATED = 8;
const MAX_FAILED_REQUESTS = 3;
const MAX_NAMED = 5;

const OFFLOADED =
  "A hit does not say which tier it came from, so offloaded shows the second tier only if evict-tokens exceeds the engine's own cache.";

export async function checkTokens(
  subject: ParitySubject,
  reference: Reference,
  options: JudgingOptions,
  watch: Watch,
): Promise<ParityPart> {
  const client = new Client(subject, reference.top_k, watch.signal);
  const requester = new ParityRequester(client, reference);
  const rule: Rule = { name: options.rule, tie: options.tie, topK: reference.top_k };
  const isChat = reference.prompts.some(({ messages }) => messages);
  const privatePrompts = privateTextsIn(reference.prompts);
  const begin = (count?: number): Walk[] =>
    reference.prompts
      .slice(0, count)
      .map((recorded) => new Walk(recorded, rule, client.dialect.parity));

  const send = (walks: Walk[], mode: Mode, cache?: CacheUse): Promise<string[]> =>
    play(walks, mode, watch, async (group) => {
      const walk = group[0] as Walk;
      const manner = { isStreamed: mode.streamed, cacheKey: cache?.key };
      const ask = () => askOnce(client, walk, reference.max_tokens, manner);
      if (mode.cache === 'warm') await cache?.fill(walk.recorded);
      if (cache) await cache.watch(walk.recorded, ask);
      else if (isChat) await ask();
      else await requester.complete(group);
    });

  const passes: Walk[][] = [];
  const modes: ParityMode[] = [];
  for (const mode of modesOf(options, isChat)) {
    const walks = begin();
    const cache = mode.cache && new CacheUse(client, subject.scrape ?? (async () => undefined));
    const errors =
      cache && mode.cache !== 'warm'
        ? await errorsOf(cache.evict(reference.prompts, options.evictTokens ?? 0), watch)
        : [];
    if (errors.length === 0) errors.push(...(await send(walks, mode, cache)));
    const again = passes[0] ?? begin(errors.length > 0 ? 0 : PROMPTS_REPEATED);
    if (passes.length === 0) errors.push(...(await send(again, mode)));
    if (mode.cache && errors.length === 0) errors.push(...compact([cache?.doubtAbout(mode.cache)]));
    passes.push(walks);

    const failures = failuresOf(walks, again, passes.length === 1, mode);
    const hidden = errors.map(quoteRemover(errors, privatePrompts));
    modes.push({
      ...mode,
      cache_hits: cache && [...cache.hits.values()].filter(Boolean).length,
      ...judgeMode(walks, options, failures, hidden, isChat || cache !== undefined),
      noise: noiseBetween(walks, again),
    });
  }

  const verdicts = reference.prompts.flatMap((_, index) => {
    const all = passes.flatMap((walks) => (isJudged(walks[index]) ? walks[index].verdict : []));
    return (
      (['FAIL', 'TOP_K_MATCH', 'EXACT'] as const).find((verdict) => all.includes(verdict)) ?? []
    );
  });
  const counts = countVerdicts(verdicts);
  const problems = new Set(modes.flatMap((mode) => mode.problems));
  const tally = `${counts.EXACT} EXACT, ${counts.TOP_K_MATCH} TOP_K_MATCH and ${counts.FAIL} FAIL of ${plural(reference.prompts.length, 'prompt')}.`;
  return {
    outcome: (worstOf(modes) as ParityMode).outcome,
    message: [tally, ...problems].join(' '),
    counts,
    modes,
    notes: [
      ...requester.notes,
      ...(options.cache?.includes('offloaded') ? [OFFLOADED] : []),
      ...(isChat ? limitsOf(passes[0] as Walk[]) : []),
    ],
  };
}

/** A chat request holds one conversation, so it has no batches. */
function modesOf({ batchSizes, concurrency, cache = [] }: JudgingOptions, isChat: boolean): Mode[] {
  const single = { batch_size: 1, concurrency: 1 };
  return [
    ...(isChat
      ? [single, { ...single, streamed: true } as const]
      : batchSizes.map((batch_size) => ({ ...single, batch_size }))),
    ...(concurrency > 1 ? [{ ...single, concurrency }] : []),
    ...cache.map((state) => ({ ...single, cache: state })),
  ];
}

/**
 * Sends all prompts in one mode, and resolves to the error messages. A request may fail because of
 * its own prompt, so the others continue until several have failed.
 */
async function play(
  walks: Walk[],
  mode: Mode,
  watch: Watch,
  complete: (group: Walk[]) => Promise<void>,
): Promise<string[]> {
  const errors: string[] = [];
  const last = await errorsOf(
    inParallel(chunk(walks, mode.batch_size), mode.concurrency, async (group) => {
      watch.onWaiting({ done: walks.filter((walk) => walk.isDone).length, total: walks.length });
      await complete(group).catch((error: unknown) => {
        if (!(error instanceof RequestError) || errors.length + 1 >= MAX_FAILED_REQUESTS)
          throw error;
        errors.push(error.message);
      });
    }),
    watch,
  );
  return [...new Set([...errors, ...last])];
}

async function errorsOf(work: Promise<unknown>, { signal }: Watch): Promise<string[]> {
  try {
    await work;
    return [];
  } catch (error) {
    signal.throwIfAborted();
    if (!(error instanceof ServerError)) throw error;
    return [error.message];
  }
}

/** `others` are a repeat of the first mode's prompts, or for a later mode those of the first. */
function failuresOf(walks: Walk[], others: Walk[], isFirst: boolean, mode: Mode): string[] {
  const count = (has: (walk: Walk, other: Walk | undefined) => boolean): number =>
    walks.filter((walk, at) => has(walk, others[at])).length;
  const misspelt = count((walk) => walk.hasWrongText);
  const retemplated = count((walk) => walk.hasWrongPrompt);
  const relapsed = isFirst
    ? count((walk, again) => again?.verdict === 'FAIL' && walk.verdict !== 'FAIL')
    : 0;
  const split = walks.flatMap((walk, at) =>
    mode.streamed && others[at] && isSplit(walk, others[at]) ? at + 1 : [],
  );
  return compact([
    retemplated > 0 && describeOtherPrompts(retemplated),
    misspelt > 0 && `In ${plural(misspelt, 'prompt')} the tokens agree and the text does not.`,
    relapsed > 0 && 'A prompt that passed once failed when it was sent again.',
    split.length > 0 &&
      `For prompt ${split.slice(0, MAX_NAMED).join(', ')}${split.length > MAX_NAMED ? ' and others' : ''}, the streamed reply has the tokens of the whole one, and other content, reasoning or calls.`,
  ]);
}

/** A parser may treat a call that the limit cut short in either way, so only whole calls are compared. */
function isSplit(streamed: Walk, whole: Walk): boolean {
  const outputOf = ({ first }: Walk): unknown[] => [
    first?.content?.trim(),
    first?.reasoning?.trim(),
    first?.toolCalls?.map(({ function: own }) => [own.name, parseObject(own.arguments)]),
  ];
  const isComparable = ({ first, verdict, isBlind }: Walk): boolean =>
    first !== undefined && verdict === 'EXACT' && !isBlind && (!whole.isParsed || first.hasEnded);
  return (
    [streamed, whole].every(isComparable) && !isDeepStrictEqual(outputOf(streamed), outputOf(whole))
  );
}

/** Says what a check through chat could not show. */
function limitsOf(walks: Walk[]): string[] {
  const answered = walks.filter(({ first }) => first);
  const isUncounted = ({ recorded, first }: Walk): boolean =>
    inputTokensOf(recorded) === undefined || (first?.inputIds ?? first?.usage?.input) === undefined;
  const isBlind = answered.some((walk) => walk.isBlind);
  return compact([
    isBlind &&
      'The reference has no logprobs, so only texts were compared, and any difference may be a near tie. That shows a wrong template, or replies that mostly differ from their start. It cannot show a few wrong tokens, or drift. Record from a library to see more.',
    !isBlind &&
      answered.some((walk) => walk.isByText) &&
      "The server gave no logprobs, so its text was held against the reference's candidates. That shows a wrong template or a wrong token. It cannot show drift that leaves the likeliest token in place.",
    answered.some((walk) => walk.isUnjudged) &&
      'A reply whose tool call was parsed, and that has no logprobs, is checked only by its prompt.',
    answered.some(isUncounted) &&
      "One side does not count its prompt's tokens, so a wrong template shows only if it changes the output.",
  ]);
}
