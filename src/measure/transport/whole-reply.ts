/** Reads a reply that is not streamed. Its bytes are parsed only once the last of them has its time. */

import { isObject } from '../../core/base/json.ts';
import type { ToolCall } from '../../core/schema/conversation.ts';
import type { Failure } from '../../core/schema/record.ts';
import { type ApiDefinition, type Decoded, NOTHING, type Usage } from '../apis/api.ts';
import { gatherToolCalls } from '../apis/chunk.ts';
import type { StreamWitnesses } from '../apis/reconcile.ts';
import { withoutThinkTags } from '../apis/think-tags.ts';
import type { Reply } from './reply.ts';
import { overloadIn, serverMessage } from './server-message.ts';
import { TextTally } from './text-tally.ts';

const QUOTED_CHARACTERS = 16 * 1024;

export class WholeReply implements Reply {
  readonly isStreamed = false;
  readonly outputEvents = 0;
  readonly endsWithOutput = false;
  readonly doneAt = undefined;
  readonly firstOutputAt = undefined;
  readonly firstAnswerAt = undefined;
  readonly lastOutputAt = undefined;
  readonly toolCalls: ToolCall[] = [];
  failure: Failure | undefined;
  finishedAt: number | undefined;

  readonly #api: ApiDefinition;
  readonly #inputs: number | undefined;
  readonly #pieces: Buffer[] = [];
  readonly #text = new TextTally();
  #lastReadAt: number | undefined;
  #decoded: Decoded = NOTHING;

  /** `inputs` is the number of vectors or scores that were asked for. */
  constructor(api: ApiDefinition, inputs: number | undefined) {
    this.#api = api;
    this.#inputs = inputs;
  }

  feed(bytes: Buffer, start: number, end: number, readAt: number): void {
    this.#pieces.push(Buffer.copyBytesFrom(bytes, start, end - start));
    this.#lastReadAt = readAt;
  }

  end(isComplete: boolean): void {
    const pieces = this.#pieces.splice(0);
    if (!isComplete) return;
    const body = (pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces)).toString();
    this.failure = this.#read(body);
    if (!this.failure) this.finishedAt = this.#lastReadAt;
  }

  get isRecognised(): boolean {
    return this.#lastReadAt !== undefined;
  }

  get hasOutput(): boolean {
    return this.#inputs !== undefined || this.output !== '';
  }

  get finishReason(): string | undefined {
    return this.#decoded.finish;
  }

  get answer(): string {
    return this.#decoded.answer;
  }

  get reasoning(): string {
    return this.#decoded.reasoning;
  }

  get output(): string {
    return this.reasoning + this.answer + this.#decoded.toolCall;
  }

  get words(): number {
    return this.#text.words;
  }

  get usage(): Usage | undefined {
    return this.#decoded.usage;
  }

  get witnesses(): StreamWitnesses {
    const { usages, toolCall, choiceCount, answer, reasoning } = this.#decoded;
    return {
      text: this.#text,
      toolCallEvents: toolCall ? 1 : 0,
      emptyEvents: 0,
      silentTokens: 0,
      hasReasoning: reasoning !== '' || withoutThinkTags(answer) !== answer,
      answerWords: this.#text.words,
      usages,
      running: { highest: 0 },
      stray: choiceCount > 1 ? 'other-choices' : undefined,
      finishReason: this.finishReason,
      isWhole: true,
    };
  }

  gapsUs(): number[] {
    return [];
  }

  #read(body: string): Failure | undefined {
    const quoted = (): string => body.slice(0, QUOTED_CHARACTERS);
    let json: unknown;
    try {
      json = JSON.parse(body);
    } catch {
      // A reply that is cut short or holds NaN starts as JSON, and a stream or a web page does not.
      const cause = /^\s*[[{]/.test(body) ? 'malformed' : 'not-a-reply';
      return { cause, message: `the answer is not JSON: ${quoted()}` };
    }

    const isError = isObject(json) && (json.error || [json.object, json.type].includes('error'));
    const decoded = isError
      ? { ...NOTHING, error: json }
      : this.#api.decodeWhole(json, this.#inputs ?? 0);
    if (!decoded) {
      const message = `the answer is no reply of this API: ${serverMessage(quoted())}`;
      return { cause: 'not-a-reply', message, ...overloadIn(json) };
    }
    const { error, flaw, reasoning, answer, toolCallDeltas = [] } = decoded;
    if (error) return { cause: 'reply-error', message: serverMessage(error), ...overloadIn(error) };
    if (flaw) return { cause: 'bad-result', message: flaw };

    this.#decoded = decoded;
    if (reasoning || answer) this.#text.addText(reasoning + answer);
    gatherToolCalls(toolCallDeltas, this.toolCalls);
    return undefined;
  }
}
