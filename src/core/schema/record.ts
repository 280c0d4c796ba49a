export type FailureCause =
  | 'connect'
  | 'client-file-limit'
  | 'disconnected'
  | 'throttled'
  | 'http-error'
  | 'stream-error'
  | 'reply-error'
  | 'malformed'
  | 'not-a-stream'
  | 'not-a-reply'
  | 'bad-result'
  | 'truncated'
  | 'aborted'
  | 'empty'
  | 'too-large'
  | 'first-token-timeout'
  | 'stall-timeout'
  | 'request-timeout';

export interface Failure {
  cause: FailureCause;
  message: string;
  http_status?: number;
}

/** The times of a reply are those at which the kernel received it, or those at which this process read it. */
export type Clock = 'kernel' | 'process';

/** A length is not forced where the API cannot do it, where a format ends the reply, or where a log gives only a limit. */
export type Unforced = 'api' | 'format' | 'limit';

/** Holds the raw facts of one request, as one line of a records file. Times are exact to a microsecond. */
export interface RequestRecord {
  conversation: number;
  turn: number;
  /** In an agent's session, 0 is the main agent, and `turn` counts this agent's requests. */
  agent?: number;
  /** This names the request's part of a mix or of the long-document test. */
  part?: string;
  /** These are present if the load has several. The first is the name of an API, followed by `unstreamed` if it was. */
  api?: string;
  model?: string;
  /** The reply came whole, so it has no TTFT and no gaps. */
  unstreamed?: true;
  /** A request for embeddings or scores had this many inputs, and has no output tokens. */
  inputs?: number;
  /** A request is `cut-off` if it was still running when the drain ended or the run was interrupted. */
  status: 'ok' | 'failed' | 'cut-off';
  error?: Failure;

  /** These two times are measured from the trial's start. */
  due_ms: number;
  written_ms: number;

  /** These latencies are measured from `written_ms`. */
  ttft_ms?: number;
  first_answer_ms?: number;
  e2e_ms: number;
  /** The gaps between output events, in whole microseconds. */
  gaps_us: number[];

  /** How long the connection took to open, on the first request that used it. */
  connect_ms?: number;
  /** The client's estimate of how late it read the first output event. */
  client_delay_ms?: number;
  /** With the process's clock, this is how long the client did not run at all while the request was in flight. */
  client_stall_ms?: number;
  /** With the kernel's clock, this many reads came so late that their events may share the last one's time. */
  merged_reads?: number;
  /** Those reads together may have moved events by this much. */
  merged_ms?: number;
  /** The part of the wait in which the user's previous reply had finished, but had not yet sent `[DONE]`. */
  trailer_wait_ms?: number;
  /** In a closed loop, this is its user's first request, whose wait follows no earlier reply. */
  starts_user?: true;
  /** The request was sent again because the server had closed a reused connection. */
  retried?: true;
  finish_reason?: string;

  planned: {
    input: number;
    output: number;
    /** What an unlimited prefix cache would hold. */
    cached?: number;
    /** The input length was a guess. */
    estimated?: true;
    /** The fewest tokens that a prompt of guessed length can have. */
    least_input?: number;
    unforced?: Unforced;
    /** An agent's trace lists this many blocks for the prompt, and had listed the first `hit_blocks` before. */
    blocks?: number;
    hit_blocks?: number;
  };
  tokens: RecordTokens;
}

export interface RecordTokens {
  /** This is the planned count, unless the usage has one that can be true. */
  input: number;
  output: number;
  source: 'usage' | 'tokenizer' | 'events' | 'words';
  cached?: number;
  /** This counts the output tokens up to and including the first output event, if the stream reports them. */
  by_first_event?: number;
  /** This equals `output` if the stream shows that every token had come by then, though not one to an event. */
  by_last_event?: number;
  /** The part of `output` that the server counted apart from its completion tokens. */
  reasoning_beside?: number;
  /** The reasoning tokens that were streamed as if they were the answer. */
  reasoning_as_content?: number;
  /** The server's count of output tokens, where it was refuted and `output` is the client's own. */
  claimed?: number;
  conflict?: TokenConflict;
}

/** Why the witnesses of a reply's counts cannot all be true. `audit/conflicts.ts` words each. */
export type TokenConflict =
  | 'not-a-count'
  | 'usages-differ'
  | 'count-not-growing'
  | 'bad-sum'
  | 'above-limit'
  | 'above-text'
  | 'below-events'
  | 'below-text'
  | 'doubled-events'
  | 'input-above-request'
  | 'cached-above-input'
  | 'other-choices'
  | 'output-after-done';

/** A line of a trial's `.server.jsonl`. */
export interface ServerSample {
  at_ms: number;
  running?: number;
  queued?: number;
  kv_use_percent?: number;
  power_w?: number;
}
