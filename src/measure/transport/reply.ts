import type { ToolCall } from '../../core/schema/conversation.ts';
import type { Failure } from '../../core/schema/record.ts';
import type { Usage } from '../apis/api.ts';
import type { StreamWitnesses } from '../apis/reconcile.ts';

/** What is known of one reply's body so far, whether it is streamed or comes whole. */
export interface Reply {
  readonly isStreamed: boolean;
  readonly failure: Failure | undefined;
  /** The body is of the kind that was asked for, so it need not be kept for an error message. */
  readonly isRecognised: boolean;
  readonly hasOutput: boolean;
  /** When the finish reason arrived, or any output that followed it. */
  readonly finishedAt: number | undefined;
  readonly finishReason: string | undefined;
  /** When the event arrived that ends a stream, such as `[DONE]`. */
  readonly doneAt: number | undefined;

  /** Only a stream has output events. */
  readonly outputEvents: number;
  readonly firstOutputAt: number | undefined;
  readonly firstAnswerAt: number | undefined;
  readonly lastOutputAt: number | undefined;
  /** No event or comment has followed the last output. */
  readonly endsWithOutput: boolean;

  /** A stream keeps these only if it is asked to. `output` holds both others, and tool calls. */
  readonly answer: string;
  readonly reasoning: string;
  readonly output: string;
  readonly toolCalls: ToolCall[];
  readonly words: number;
  /** The server's own word, from the place that is trusted most. */
  readonly usage: Usage | undefined;
  readonly witnesses: StreamWitnesses;

  feed(bytes: Buffer, start: number, end: number, readAt: number): void;
  /** `isComplete` says whether all of the body came. */
  end(isComplete: boolean): void;
  gapsUs(): number[];
}
