/** Reads the events of one streamed reply, and notes when each arrived. */

import { StringDecoder } from 'node:string_decoder';
import { createParser, type EventSourceMessage, type ParseError } from 'eventsource-parser';
import { type JsonObject, parseObject } from '../../core/base/json.ts';
import type { ToolCall } from '../../core/schema/conversation.ts';
import type { Failure } from '../../core/schema/record.ts';
import { type ApiDefinition, type Decoded, NOTHING, type Usage } from '../apis/api.ts';
import { gatherToolCalls } from '../apis/chunk.ts';
import type { StreamWitnesses } from '../apis/reconcile.ts';
import { SilentTokens } from '../apis/silent-tokens.ts';
import { ThinkTags } from '../apis/think-tags.ts';
import { EventPattern } from './event-pattern.ts';
import type { Reply } from './reply.ts';
import { overloadIn, serverMessage } from './server-message.ts';
import { TextTally } from './text-tally.ts';

const LF = 10;

/** After this many patterns in a row have matched no event, a reply stops building new ones. */
const MAX_UNUSED_PATTERNS = 8;

export class StreamedReply implements Reply {
  readonly isStreamed = true;
  outputEvents = 0;
  finishedAt: number | undefined;
  finishReason: string | undefined;
  doneAt: number | undefined;
  failure: Failure | undefined;
  isRecognised = false;
  endsWithOutput = false;
  answer = '';
  reasoning = '';
  output = '';
  readonly toolCalls: ToolCall[] = [];

  #outputTimes = new Float64Array(128);
  #readAt = 0;
  #hasReasoning = false;
  #firstToolCallAt: number | undefined;
  #toolCallEvents = 0;
  #emptyEvents = 0;
  #wordsBeforeAnswer: number | undefined;
  #wasFinishEarly = false;
  #choice = 0;
  #opening: Usage | undefined;
  #stray: StreamWitnesses['stray'];
  /** The last usage in each place, by the place's number. */
  readonly #usages: (Usage | undefined)[] = [];
  readonly #running: StreamWitnesses['running'] = { first: undefined, last: undefined, highest: 0 };
  readonly #text = new TextTally();
  readonly #tags = new ThinkTags();
  readonly #silent = new SilentTokens((at, count) => this.#stampCounted(at, count));
  #pattern: EventPattern | undefined;
  #patternIsAnswer = false;
  #unusedPatterns = 0;
  #isBetweenEvents = true;
  readonly #decode: (json: JsonObject) => Decoded;
  readonly #keepsText: boolean;
  readonly #decoder = new StringDecoder('utf8');
  readonly #events = createParser({
    onEvent: (event) => this.#onEvent(event),
    onComment: () => {
      this.endsWithOutput = false;
    },
    onError: (error) => this.#onUnknownField(error),
  });

  constructor({ decode = () => NOTHING }: ApiDefinition, keepsText: boolean) {
    this.#decode = decode;
    this.#keepsText = keepsText;
  }

  feed(bytes: Buffer, start: number, end: number, readAt: number): void {
    const rest = this.#isBetweenEvents ? this.#readRepeats(bytes, start, end, readAt) : start;
    if (rest === end) return;

    this.#readAt = readAt;
    this.#catchUpOnUsage();
    this.#events.feed(this.#decoder.write(bytes.subarray(rest, end)));
    this.#isBetweenEvents = end - rest >= 2 && bytes[end - 1] === LF && bytes[end - 2] === LF;
  }

  end(): void {
    const { failure } = this;
    this.#catchUpOnUsage();
    // Some servers leave the blank line off their last event.
    this.#events.feed('\n\n');
    // Half an event means that the stream was cut short, not that it was malformed.
    if (this.failure?.cause === 'malformed') this.failure = failure;
    this.#addUncountedTokens();
  }

  get hasOutput(): boolean {
    return this.outputEvents > 0;
  }

  get firstOutputAt(): number | undefined {
    return this.outputEvents > 0 ? this.#outputTimes[0] : undefined;
  }

  get lastOutputAt(): number | undefined {
    return this.outputEvents > 0 ? this.#outputTimes[this.outputEvents - 1] : undefined;
  }

  /** Times are rounded before they are subtracted, so that the gaps add up. */
  gapsUs(): number[] {
    const microsecondAt = (event: number): number =>
      Math.round(((this.#outputTimes[event] ?? 0) - (this.#outputTimes[0] ?? 0)) * 1000);
    const gaps: number[] = [];
    for (let event = 1; event < this.outputEvents; event++) {
      gaps.push(microsecondAt(event) - microsecondAt(event - 1));
    }
    return gaps;
  }

  get firstAnswerAt(): number | undefined {
    const { answerAt } = this.#tags;
    const callAt = this.#firstToolCallAt;
    return answerAt === undefined ? callAt : Math.min(answerAt, callAt ?? answerAt);
  }

  get usage(): Usage | undefined {
    return this.#usages.find(Boolean);
  }

  get words(): number {
    return this.#text.words;
  }

  get witnesses(): StreamWitnesses {
    return {
      text: this.#text,
      toolCallEvents: this.#toolCallEvents,
      emptyEvents: this.#emptyEvents - this.#silent.events,
      silentTokens: this.#silent.tokens,
      hasReasoning: this.#hasReasoning || this.#tags.hasReasoning,
      answerWords: this.#text.words - (this.#wordsBeforeAnswer ?? this.#text.words),
      usages: this.#usages.filter((usage) => usage !== undefined),
      running: this.#running,
      stray: this.#stray,
      finishReason: this.finishReason,
    };
  }

  /** Consumes the events that match an earlier event's pattern, and returns where they end. */
  #readRepeats(bytes: Buffer, start: number, end: number, readAt: number): number {
    const pattern = this.#pattern;
    let at = start;
    while (pattern && at < end && !this.failure && this.doneAt === undefined) {
      const eventEnd = pattern.match(bytes, at, end);
      if (eventEnd < 0) break;
      at = eventEnd;
      this.#unusedPatterns = 0;
      this.#stampOutput(readAt);
      const { unescaped, textStart, textEnd } = pattern;
      if (unescaped === undefined) this.#text.add(bytes, textStart, textEnd);
      else this.#text.addText(unescaped);

      if (!this.#keepsText) continue;
      const text = unescaped ?? bytes.toString('utf8', textStart, textEnd);
      this.output += text;
      if (this.#patternIsAnswer) this.answer += text;
      else this.reasoning += text;
    }
    return at;
  }

  /** Events that match the pattern are not parsed, but the last of them may hold the final usage. */
  #catchUpOnUsage(): void {
    const pattern = this.#pattern;
    if (!pattern?.hasNewDigits) return;
    pattern.hasNewDigits = false;
    const { usage, usages } = this.#decode(parseObject(pattern.data) ?? {});
    this.#noteUsages(usages);
    this.#running.last = usage?.output;
  }

  #noteUsages(usages: Usage[]): void {
    for (const usage of usages) {
      const opening = usage.input === undefined ? this.#opening : undefined;
      this.#usages[usage.place] = opening
        ? { ...usage, input: opening.input, cached: opening.cached }
        : usage;
      this.#running.highest = Math.max(this.#running.highest, usage.output);
    }
  }

  /** The reply has ended, but a gateway may still append its usage. */
  #onEventAfterDone(data: string): void {
    const { answer, reasoning, toolCall, usages } = this.#decode(parseObject(data) ?? {});
    this.#noteUsages(usages);
    if (answer || reasoning || toolCall) this.#stray ??= 'output-after-done';
  }

  #onEvent({ event, data }: EventSourceMessage): void {
    this.endsWithOutput = false;
    if (this.failure) return;
    if (this.doneAt !== undefined) {
      this.#onEventAfterDone(data);
      return;
    }
    this.isRecognised = true;
    if (event === 'error') {
      this.#fail(data);
      return;
    }

    // This is tested before parsing, because a failed parse pays for a stack trace.
    if (data.trim() === '[DONE]') {
      this.doneAt = this.#readAt;
      return;
    }
    const chunk = parseObject(data);
    if (chunk) this.#onChunk(chunk, data, event);
    else if (data.trim() !== '' && (event ?? 'message') === 'message') {
      this.failure = { cause: 'malformed', message: `an event is not a JSON object: ${data}` };
    }
  }

  /** llama.cpp before September 2025 sent errors in a field of their own. */
  #onUnknownField({ field, value }: ParseError): void {
    if (field === 'error') this.#fail(value);
  }

  #fail(error: unknown): void {
    this.failure ??= { cause: 'stream-error', message: serverMessage(error), ...overloadIn(error) };
  }

  #onChunk(chunk: JsonObject, data: string, name: string | undefined): void {
    if (chunk.error || chunk.object === 'error') {
      this.#fail(chunk);
      return;
    }

    const decoded = this.#decode(chunk);
    const { answer, reasoning, toolCall, usages, finish } = decoded;
    if (decoded.error) {
      this.#fail(decoded.error);
      return;
    }
    if (decoded.isLast) this.doneAt = this.#readAt;
    this.#opening ??= decoded.opening;
    this.#noteUsages(usages);
    if (answer || reasoning || toolCall) this.#onOutput(decoded);
    else this.#onEmpty(decoded);

    if (finish && (this.finishedAt === undefined || this.#wasFinishEarly)) {
      this.#wasFinishEarly = false;
      this.finishReason = finish;
      this.finishedAt = this.#readAt;
    }
    // Output after the finish moves the reply's end, and content near a tag has to be read.
    if (this.finishedAt !== undefined || (answer && !this.#tags.isSettled)) {
      this.#pattern = undefined;
    } else if (answer || reasoning) {
      this.#learnPattern(decoded, data, name);
    }
  }

  #onEmpty(decoded: Decoded): void {
    this.#emptyEvents++;
    if (this.finishedAt !== undefined) return;
    const before = this.outputEvents === 0 ? 0 : this.#running.last || undefined;
    this.#silent.readEmpty(decoded, this.#readAt, before);
  }

  #addUncountedTokens(): void {
    const { usage, lastOutputAt } = this;
    if (!usage || lastOutputAt === undefined) return;
    const times = this.#silent.settle(usage, this.outputEvents, lastOutputAt);
    if (times.length === 0) return;
    for (const at of times) this.#stampOutput(at);
    this.#outputTimes.subarray(0, this.outputEvents).sort();
    // Each event holds one token, so a count that came with the first text no longer applies.
    this.#running.first = undefined;
  }

  #onOutput(decoded: Decoded): void {
    const { answer, reasoning, toolCall, toolCallDeltas, usage } = decoded;
    const at = this.#readAt;
    this.#noteChoice(decoded);
    if (this.outputEvents === 0) this.#silent.readFirstText(decoded);
    this.#stampCounted(at, usage?.output);
    if (this.finishedAt !== undefined) {
      this.finishedAt = at;
      this.#wasFinishEarly = true;
    }

    if (reasoning) this.#hasReasoning = true;
    if (answer) {
      this.#wordsBeforeAnswer ??= this.#text.words;
      this.#tags.read(answer, at);
    }
    if (toolCall) {
      this.#firstToolCallAt ??= at;
      this.#toolCallEvents++;
    } else {
      this.#text.addText(reasoning + answer);
    }

    if (!this.#keepsText) return;
    this.answer += answer;
    this.reasoning += reasoning;
    this.output += reasoning + answer + toolCall;
    if (toolCall && toolCallDeltas) gatherToolCalls(toolCallDeltas, this.toolCalls);
  }

  /** Some servers number their events or content blocks in `index`, so one that only rises is no second choice. */
  #noteChoice({ choice, choiceCount }: Decoded): void {
    const isNext = choice !== this.#choice && this.finishedAt !== undefined;
    if (choiceCount > 1 || choice < this.#choice || isNext) this.#stray ??= 'other-choices';
    if (choice !== this.#choice) this.#pattern = undefined;
    this.#choice = choice;
  }

  #learnPattern({ answer, reasoning, toolCall }: Decoded, data: string, name?: string): void {
    if (toolCall || (answer && reasoning)) return;
    if (this.#unusedPatterns++ >= MAX_UNUSED_PATTERNS) return;
    this.#pattern = EventPattern.of(data, answer || reasoning, name);
    this.#patternIsAnswer = answer !== '';
  }

  #stampCounted(at: number, count: number | undefined): void {
    if (this.outputEvents === 0) this.#running.first = count || undefined;
    this.#running.last = count;
    this.#stampOutput(at);
  }

  #stampOutput(at: number): void {
    if (this.outputEvents === this.#outputTimes.length) {
      const grown = new Float64Array(this.outputEvents * 2);
      grown.set(this.#outputTimes);
      this.#outputTimes = grown;
    }
    this.#outputTimes[this.outputEvents++] = at;
    this.endsWithOutput = true;
  }
}
