/** Checks one prompt against its reference, token by token, over as many requests as that takes. */

import type { Difference, ParityVerdict } from '../../core/schema/checks.ts';
import type { Candidate, RecordedPrompt, Step } from '../../core/schema/reference.ts';
import type { Answer } from '../../measure/apis/answer.ts';
import type { Generation } from '../../measure/apis/logprobs.ts';
import { hasMarkup } from '../../measure/apis/markup.ts';
import type { ParityDialect } from '../../measure/engines/engine.ts';
import { hasAllTokens, hasSameText, isSpeltBy } from './spelling.ts';
import { isSame, isUnprintable, judgeSwap, nameOf, type Rule } from './swap.ts';
import { followText, wordsOf } from './text-steps.ts';

/** This stands for an end of sequence that has no logprobs entry of its own. */
const UNLISTED_END: Step = { end: true, logprob: Number.NaN, top: [] };
const MISSING_TOKEN: Step = { text: '', logprob: Number.NaN, top: [] };

function withEnding(steps: Step[], hasEnded: boolean | undefined): Step[] {
  const last = steps.at(-1);
  if (!hasEnded || last?.end) return steps;
  const isEnding = last && (!last.text || /^<.*>$/.test(last.text));
  return isEnding ? [...steps.slice(0, -1), { ...last, end: true }] : [...steps, UNLISTED_END];
}

function textOf(steps: Candidate[]): string {
  return steps.map(nameOf).join('');
}

export class Walk {
  readonly recorded: RecordedPrompt;
  readonly expected: Step[];
  readonly differences: Difference[] = [];
  readonly drifts: number[] = [];
  /**
   * The next position to check. The reference's tokens before it extend the prompt of the next
   * request.
   */
  position = 0;
  checked = 0;
  unchecked = 0;
  hasWrongText = false;
  hasWrongPrompt = false;
  /** A parser may have taken its markup out of the text, which then no longer spells the tokens. */
  isParsed = false;
  /** Nothing of the only reply could be compared. */
  isUnjudged = false;
  /** The server's first reply, which continues the original prompt. */
  first: (Generation & Partial<Answer>) | undefined;
  /** The reference has no logprobs, so any difference may be a tie. */
  readonly isBlind: boolean;
  /** Only the reply's text was compared, since one side had no logprobs. */
  isByText = false;
  readonly #rule: Rule;
  readonly #dialect: ParityDialect;

  constructor(recorded: RecordedPrompt, rule: Rule, dialect: ParityDialect) {
    this.recorded = recorded;
    this.isBlind = recorded.steps.length === 0 && recorded.text.trim() !== '';
    this.expected = this.isBlind
      ? wordsOf(recorded.text)
      : withEnding(recorded.steps, recorded.ended);
    this.#rule = rule;
    this.#dialect = dialect;
  }

  get verdict(): ParityVerdict {
    if (this.differences.length === 0) return 'EXACT';
    return this.differences.every(({ allowed }) => allowed) ? 'TOP_K_MATCH' : 'FAIL';
  }

  get isDone(): boolean {
    const endsAtSwap = this.#rule.name === 'top-k' && this.differences.length > 0;
    return this.position >= this.expected.length || this.verdict === 'FAIL' || endsAtSwap;
  }

  /**
   * Checks a reply that starts at `position`: its tokens up to the first difference, and all of its
   * text.
   */
  advance(generation: Generation): void {
    this.first ??= generation;
    const start = this.position;
    const actual = withEnding(generation.steps, generation.hasEnded);
    const matched = this.#matchTokens(actual);
    if (this.verdict !== 'FAIL') this.#checkText(generation.text, actual, start, matched);
  }

  /** Checks the only reply that this prompt gets, up to its first difference. */
  take(answer: Answer, isStreamed: boolean): void {
    const { text, steps, reasoning, toolCalls } = answer;
    this.first = answer;
    const isParsed = toolCalls.length > 0 || hasMarkup(textOf(this.expected));
    this.isParsed = isParsed;
    const hasTokens =
      !this.isBlind && steps.length > 0 && (!isStreamed || hasAllTokens(answer, this.#dialect));
    if (hasTokens && !isParsed && !reasoning && !isStreamed) {
      this.advance(answer);
    } else if (hasTokens) {
      this.#matchTokens(withEnding(steps, answer.hasEnded));
    } else if (!isParsed && this.expected.every((step) => step.end || step.text !== undefined)) {
      this.isByText = true;
      const followed = followText(text, answer.hasEnded, this.expected);
      this.#matchTokens(answer.hasEnded ? [...followed, UNLISTED_END] : followed);
    }
    this.isUnjudged = this.checked === 0;
    this.abandon();
  }

  /** Fails a conversation that the server's template has made another prompt of. */
  refuse(reason: string): void {
    this.hasWrongPrompt = true;
    this.isUnjudged = false;
    this.differences.push({
      position: 0,
      allowed: false,
      reason,
      prefix: '',
      reference_continuation: this.recorded.text,
      server_continuation: this.first?.text ?? '',
      reference_token: { token: '' },
      server_token: { token: '' },
    });
  }

  /** Advances over the reply's tokens while they match, and returns the reference's steps for them. */
  #matchTokens(actual: Step[]): Step[] {
    const matched: Step[] = [];
    while (this.position < this.expected.length) {
      const step = actual[matched.length];
      this.#passMerged(step);
      const expected = this.expected[this.position];
      if (!expected) break;
      if (!step || !(isSame(expected, step) || this.#mayEndCharacter(step))) {
        this.#differ(expected, actual.slice(matched.length));
        break;
      }
      const drift = Math.abs(expected.logprob - step.logprob);
      if (!Number.isNaN(drift)) this.drifts.push(drift);
      matched.push(expected);
      this.checked++;
      this.position++;
    }
    return matched;
  }

  /** A library gives a character's last token the whole character as its text, and an engine only its last bytes. */
  #mayEndCharacter(step: Step): boolean {
    return (
      step.id === undefined &&
      isUnprintable(step) &&
      this.expected[this.position - 1]?.partial === true
    );
  }

  #checkText(text: string, actual: Step[], start: number, matched: Step[]): void {
    const isSameOutput =
      start === 0 && this.differences.length === 0 && matched.length === actual.length;
    // The reference's token texts are preferred, since the server's may be absent or altered like
    // its reply.
    const candidates = this.expected.flatMap((step) => [step, ...step.top]);
    const tokens = actual.map((step, at): Candidate => {
      const known = matched[at] ?? candidates.find(({ id }) => id !== undefined && id === step.id);
      const isOwnBetter = known?.text === undefined || (!matched[at] && step.text !== undefined);
      return isOwnBetter ? step : known;
    });
    const isRight = isSameOutput
      ? hasSameText(text, this.recorded.text, [...this.expected, ...actual])
      : isSpeltBy(text, tokens, this.#dialect.givesPieces);
    if (isRight) return;

    this.hasWrongText = true;
    this.differences.push({
      position: start,
      allowed: false,
      reason: "the server's text is not that of its tokens",
      prefix: textOf(this.expected.slice(0, start)),
      reference_continuation: isSameOutput ? this.recorded.text : textOf(tokens),
      server_continuation: text,
      reference_token: { token: '' },
      server_token: { token: '' },
    });
  }

  /**
   * Withdraws a failure that was caused by retokenizing the prefix, and counts its position as
   * unchecked.
   */
  forgive(): void {
    this.differences.pop();
    this.checked--;
    this.unchecked++;
  }

  /** Counts the rest of the reference as unchecked, when it cannot be sent as a prefix. */
  abandon(): void {
    this.unchecked += this.expected.length - this.position;
    this.position = this.expected.length;
  }

  /** Some engines report a character of several tokens as one entry, with the id of its last token. */
  #passMerged(step: Step | undefined): void {
    if (!this.#dialect.mergesPartialTokens) return;
    let end = this.position;
    while (this.expected[end]?.partial) end++;
    const last = this.expected[end];
    if (last && step ? isSame(last, step) : !last && !step) {
      this.unchecked += end - this.position;
      this.position = end;
    }
  }

  #differ(expected: Step, rest: Step[]): void {
    const [step] = rest;
    const { position } = this;
    const isNear = ({ logprob }: { logprob: number }): boolean =>
      expected.logprob - logprob <= this.#rule.tie;
    const mayBeMergedTie =
      this.#dialect.mergesPartialTokens &&
      /\P{ASCII}/u.test(step?.text ?? '') &&
      expected.top.some((other) => other.partial && isNear(other));

    if (mayBeMergedTie) {
      this.unchecked++;
    } else {
      const swap = judgeSwap(expected, step ?? MISSING_TOKEN, this.#rule);
      const isShort =
        this.#rule.name === 'top-k' &&
        !rest.at(-1)?.end &&
        position + rest.length < this.expected.length;
      this.checked++;
      this.differences.push({
        position,
        ...swap,
        ...((!step || (isShort && !this.isByText)) && {
          allowed: false,
          reason: "the server's output is cut short",
        }),
        prefix: textOf(this.expected.slice(0, position)),
        reference_continuation: textOf(this.expected.slice(position)),
        server_continuation: textOf(rest),
      });
    }

    // A prompt that ends inside a character makes some engines fail, so the rest of the character
    // is skipped.
    while (this.expected[this.position++]?.partial && this.position < this.expected.length)
      this.unchecked++;
  }
}
