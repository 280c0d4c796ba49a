/** An agent's recorded session, as a graph of requests. It is plain data, so that it can cross threads. */

/** Block ids are mostly consecutive, so they are kept as pairs of a first id and a count. */
export type BlockRuns = number[];

/** A request is due once the latest of its waits is over. */
export interface Wait {
  /** This is an index into the session's requests. */
  request: number;
  on: 'start' | 'end';
  delayMs: number;
}

export interface SessionRequest {
  /** The main agent is 0. */
  agent: number;
  turn: number;
  /** When it started in the recording, and how long it took there. */
  atMs: number;
  durationMs: number;
  inputTokens: number;
  outputTokens: number;
  /** These fill the prompt. The rest of its length is text of its own. */
  blocks: BlockRuns;
  /** This indexes the prompt's last message among the session's `messages`. */
  lastMessage: number;
  /** The trace lists this many blocks for it, and had listed the first `hitBlocks` before. */
  listedBlocks: number;
  hitBlocks: number;
  /** This many of its blocks come before the marker, so that every play of the session has them. */
  systemBlocks: number;
  /** The first is for its agent's previous request or its fork. The others only keep an order. */
  waits: Wait[];
}

/** Prompts of one agent share their first messages, so each message points to the one before it. */
export interface SessionMessage {
  role: 'system' | 'user' | 'assistant';
  /** The message ends before this block of the prompt. */
  toBlock: number;
  previous: number;
}

export interface Session {
  id: string;
  blockTokens: number;
  /** These are in the order of their recorded starts. */
  requests: SessionRequest[];
  messages: SessionMessage[];
}

/** One lane's pass through a session, or through a part of it. */
export interface Play {
  /** This is an index into the replay's sessions. */
  session: number;
  /** Plays are numbered through the warm-up and the load, and each number has a marker of its own. */
  number: number;
  isMarked: boolean;
  /** An earlier play has left the session's system message in the cache. */
  isRepeated: boolean;
  /** The requests before `from` are history. */
  from: number;
  /** This moment of the recording is the start of the play. */
  atMs: number;
  /** In the warm-up, just these requests are sent, one after another and for one token each. */
  primes?: number[];
}

/** What a load thread needs to play any session of a workload. */
export interface SessionReplay {
  sessions: Session[];
  sessionIdleCapMs: number;
  idleCapMs: number;
  salt: string;
  words: readonly string[];
  tokensPerWord: number;
}

export function* idsOf(runs: BlockRuns): Generator<number> {
  for (let at = 0; at < runs.length; at += 2)
    for (let step = 0; step < (runs[at + 1] as number); step++) yield (runs[at] as number) + step;
}
