/** Writes one request to a connection, reads the reply, and decides the outcome. */

import { now } from '../../core/base/clock.ts';
import { codeOf, messageOf } from '../../core/base/errors.ts';
import { redact } from '../../core/base/redact.ts';
import { formatCount, formatDuration } from '../../core/format/numbers.ts';
import { excerpt } from '../../core/format/text.ts';
import type { Failure, RequestRecord } from '../../core/schema/record.ts';
import type { RequestShape } from '../../core/schema/request-shape.ts';
import type { Timeouts } from '../../core/schema/settings.ts';
import { API_DEFINITIONS } from '../apis/apis.ts';
import { Arrivals } from './arrivals.ts';
import type { Connection, ConnectionListener } from './connection.ts';
import {
  FramingError,
  type ResponseHead,
  type ResponseListener,
  ResponseParser,
} from './framing.ts';
import type { Reply } from './reply.ts';
import { overloadIn, serverMessage } from './server-message.ts';
import { StreamedReply } from './streamed-reply.ts';
import { WholeReply } from './whole-reply.ts';

export interface Request {
  /** A large request is made only when it is written, so that it is not held while its reply lasts. */
  bytes: Buffer | (() => Buffer);
  shape: Pick<RequestShape, 'api' | 'isStreamed'>;
  maxTokens: number;
  /** The reply must hold this many vectors or scores. */
  inputs?: number;
  keepsText: boolean;
}

export interface Outcome {
  status: RequestRecord['status'];
  failure?: Failure;
  reply: Reply;
  /** The limit and the size of the request bound what its usage can claim. */
  maxTokens: number;
  requestBytes: number;
  head?: ResponseHead;
  writtenAt: number;
  endedAt: number;
  clientDelayMs?: number;
  merged?: Pick<Arrivals, 'mergedReads' | 'mergedMs'>;
  /** A connection that had been idle closed before any byte of an answer. */
  mayBeStale: boolean;
  leavesConnectionUsable: boolean;
}

export interface ExchangeContext {
  timeouts: Timeouts;
  secrets: readonly string[];
  /** How long bytes that were read at `readAt` had probably been waiting for this thread. */
  estimateDelayMs?: (readAt: number, writtenAt: number) => number;
}

const MIB = 1024 * 1024;
const MAX_VECTOR_BYTES = 192 * 1024;
const MAX_MESSAGE_LENGTH = 400;
const KEPT_BODY_BYTES = 16 * 1024;

/** How long the body may take to end after [DONE], before the connection is closed. */
const BODY_END_GRACE_MS = 250;

/** How long usage and [DONE] may take to follow the finish reason. */
const TRAILER_GRACE_MS = 2000;

/** No server's idle timeout is shorter than this, so it cannot explain an earlier close. */
const MIN_IDLE_MS = 100;

export class Exchange implements ConnectionListener, ResponseListener {
  readonly outcome: Promise<Outcome>;

  readonly #connection: Connection;
  readonly #context: ExchangeContext;
  readonly #maxTokens: number;
  readonly #requestBytes: number;
  readonly #maxBytes: number;
  readonly #reply: Reply;
  readonly #parser = new ResponseParser(this);
  readonly #writtenAt: number;
  readonly #arrivals: Arrivals | undefined;
  #resolve: (outcome: Outcome) => void = () => {};
  #head: ResponseHead | undefined;
  #isAccepted = false;
  #bytesRead = 0;
  /** The body's start is kept until an event arrives, to be quoted if the reply is not a stream. */
  readonly #plainBody: Buffer[] = [];
  #plainBodyBytes = 0;
  #clientDelayMs: number | undefined;

  /** The constructor writes the request. */
  constructor(connection: Connection, request: Request, context: ExchangeContext) {
    this.#connection = connection;
    this.#context = context;
    this.#maxTokens = request.maxTokens;
    const bytes = typeof request.bytes === 'function' ? request.bytes() : request.bytes;
    this.#requestBytes = bytes.length;
    this.#maxBytes = 64 * MIB + 4096 * request.maxTokens + MAX_VECTOR_BYTES * (request.inputs ?? 0);
    this.#reply = replyTo(request);
    if (connection.stampedBy === 'kernel')
      this.#arrivals = new Arrivals(connection, request.maxTokens);
    this.outcome = new Promise((resolve) => {
      this.#resolve = resolve;
    });

    connection.listener = this;
    this.#writtenAt = connection.write(bytes);
    // A whole reply has the time of its last bytes, which a late read cannot change.
    if (connection.stampedBy === 'kernel' && !request.shape.isStreamed) connection.onFirstOutput();
  }

  onBytes(bytes: Buffer, length: number, at: number): void {
    const reply = this.#reply;
    this.#bytesRead += length;
    try {
      this.#parser.feed(bytes, length, at);
    } catch (error) {
      if (!(error instanceof FramingError)) throw error;
      this.#finish(at, { cause: 'malformed', message: error.message });
      return;
    }

    if (reply.isStreamed) this.#arrivals?.onRead(reply, at);
    const hasTimedOutput = reply.isStreamed ? reply.hasOutput : this.#parser.isComplete;
    if (this.#clientDelayMs === undefined && hasTimedOutput) {
      this.#clientDelayMs = this.#context.estimateDelayMs?.(at, this.#writtenAt) ?? 0;
      if (!reply.isStreamed) this.#arrivals?.onLastRead();
    }

    const isDoneAndClosing = reply.doneAt !== undefined && !this.#head?.keepAlive;
    if (this.#parser.isComplete || isDoneAndClosing || reply.failure) this.#finish(at);
    else this.#checkSize(at);
  }

  onClose(error: Error | undefined, at: number): void {
    if (this.#parser.endsAtClose && !error) {
      this.#finish(at);
      return;
    }
    const when = this.#bytesRead > 0 ? 'in the middle of its answer' : 'without an answer';
    const code = error ? ` (${codeOf(error) ?? messageOf(error)})` : '';
    const message = `the server closed the connection ${when}${code}`;
    this.#finish(at, { cause: 'disconnected', message });
  }

  onHead(head: ResponseHead): void {
    this.#head = head;
    this.#isAccepted = head.status === 200;
  }

  onBody(bytes: Buffer, start: number, end: number, readAt: number): void {
    if (this.#isAccepted) this.#reply.feed(bytes, start, end, readAt);
    if (!this.#reply.isRecognised && this.#plainBodyBytes < KEPT_BODY_BYTES) {
      this.#plainBody.push(Buffer.from(bytes.subarray(start, end)));
      this.#plainBodyBytes += end - start;
    }
  }

  /** Called a few times a second, which costs less than moving a timer on every event. */
  checkTimeouts(at: number): void {
    const { request_ms, first_token_ms, stall_ms } = this.#context.timeouts;
    const { doneAt, finishedAt, lastOutputAt, isStreamed } = this.#reply;
    const timeOut = (cause: Failure['cause'], what: string, limitMs: number): void =>
      this.#finish(at, { cause, message: `${what} ${formatDuration(limitMs)}` });

    if (doneAt !== undefined) {
      if (at - doneAt > BODY_END_GRACE_MS) this.#finish(at);
    } else if (finishedAt !== undefined) {
      if (at - finishedAt > TRAILER_GRACE_MS) this.#finish(at);
    } else if (isStreamed && lastOutputAt === undefined && at - this.#writtenAt > first_token_ms) {
      timeOut('first-token-timeout', 'no output within', first_token_ms);
    } else if (lastOutputAt !== undefined && at - lastOutputAt > stall_ms) {
      timeOut('stall-timeout', 'no more output for', stall_ms);
    } else if (at - this.#writtenAt > request_ms) {
      timeOut('request-timeout', 'the reply did not end within', request_ms);
    }
  }

  cutOff(): void {
    this.#finish(now(), 'cut-off');
  }

  #checkSize(at: number): void {
    const maxEvents = 1024 + 4 * this.#maxTokens;
    if (this.#reply.outputEvents > maxEvents) {
      const message = `the reply ran past ${formatCount(maxEvents)} output events`;
      this.#finish(at, { cause: 'too-large', message });
    } else if (this.#bytesRead > this.#maxBytes) {
      const message = `the reply ran past ${formatCount(this.#maxBytes / MIB)} MiB`;
      this.#finish(at, { cause: 'too-large', message });
    }
  }

  /** `interruption` says why the body ended early. It is ignored if the reply had already finished. */
  #finish(at: number, interruption?: Failure | 'cut-off'): void {
    const reply = this.#reply;
    this.#connection.listener = undefined;
    reply.end(this.#isAccepted && (this.#parser.isComplete || !interruption));

    const result = this.#findProblem(interruption);
    const failure = result === 'cut-off' ? undefined : result;
    this.#resolve({
      status: result === 'cut-off' ? result : failure ? 'failed' : 'ok',
      failure: failure && presentable(failure, this.#context.secrets),
      reply,
      maxTokens: this.#maxTokens,
      requestBytes: this.#requestBytes,
      head: this.#head,
      writtenAt: this.#writtenAt,
      endedAt: result ? at : (reply.finishedAt ?? reply.doneAt ?? at),
      clientDelayMs:
        this.#clientDelayMs === undefined
          ? undefined
          : (this.#arrivals?.firstDelayMs(reply) ?? this.#clientDelayMs),
      merged: this.#arrivals,
      mayBeStale:
        failure?.cause === 'disconnected' &&
        this.#bytesRead === 0 &&
        (this.#connection.requestsWritten > 1 ||
          this.#writtenAt - this.#connection.openedAt > MIN_IDLE_MS),
      leavesConnectionUsable: this.#parser.isComplete && this.#head?.keepAlive === true,
    });
  }

  #findProblem(interruption: Failure | 'cut-off' | undefined): Failure | 'cut-off' | undefined {
    const reply = this.#reply;
    const status = this.#head?.status ?? 200;
    const plainBody = (): string => Buffer.concat(this.#plainBody).toString();

    if (status !== 200) {
      const cause = status === 429 ? 'throttled' : 'http-error';
      return {
        cause,
        http_status: status,
        message: `HTTP ${status} ${serverMessage(plainBody())}`,
      };
    }
    if (reply.failure) return reply.failure;

    if (reply.finishedAt === undefined && reply.doneAt === undefined) {
      if (interruption) return interruption;
      return reply.isRecognised || this.#head?.headers.get('content-type')?.includes('event-stream')
        ? {
            cause: 'truncated',
            message: 'the stream ended with no finish reason and no last event, such as [DONE]',
          }
        : {
            cause: 'not-a-stream',
            message: `the answer is not an event stream: ${serverMessage(plainBody())}`,
            ...overloadIn(plainBody()),
          };
    }
    if (reply.finishReason === 'abort' || reply.finishReason === 'error') {
      return { cause: 'aborted', message: `the finish reason was "${reply.finishReason}"` };
    }

    const isOneSilentToken =
      this.#maxTokens === 1 && reply.usage?.output === 1 && reply.finishedAt !== undefined;
    if (!reply.hasOutput && !isOneSilentToken) {
      return { cause: 'empty', message: 'the reply finished without any output' };
    }
    return undefined;
  }
}

function replyTo({ shape, keepsText, inputs }: Request): Reply {
  const api = API_DEFINITIONS[shape.api];
  return shape.isStreamed ? new StreamedReply(api, keepsText) : new WholeReply(api, inputs);
}

export function connectFailure(error: unknown, secrets: readonly string[]): Failure {
  const isOutOfFiles = ['EMFILE', 'ENFILE'].includes(codeOf(error) ?? '');
  const cause = isOutOfFiles ? 'client-file-limit' : 'connect';
  return presentable({ cause, message: messageOf(error) }, secrets);
}

/** Returns the outcome of a request for which no connection could be opened. */
export function unsent(request: Request, error: unknown, { secrets }: ExchangeContext): Outcome {
  const at = now();
  return {
    status: 'failed',
    failure: connectFailure(error, secrets),
    reply: replyTo(request),
    maxTokens: 0,
    requestBytes: 0,
    writtenAt: at,
    endedAt: at,
    mayBeStale: false,
    leavesConnectionUsable: false,
  };
}

/** Secrets are masked before the message is shortened, so that no part of one is left. */
function presentable(failure: Failure, secrets: readonly string[]): Failure {
  return { ...failure, message: excerpt(redact(failure.message, secrets), MAX_MESSAGE_LENGTH) };
}
