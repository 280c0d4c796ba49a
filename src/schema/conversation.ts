/** The unit of work. It is plain data, so that it can cross threads and machines. */
export interface Conversation {
  /** Its place in the trial, from 0. */
  index: number;
  /** When it is due, from the trial's start. Without one, it is due when a user is free. */
  dueMs?: number;
  turns: Turn[];
}

export interface Turn {
  /** What the user says. Earlier turns and the server's replies to them are sent before it. */
  text: string;
  /** The planned length of the whole prompt as the server counts it, template included. */
  inputTokens: number;
  outputTokens: number;
  /** The pause between the previous reply and this turn. */
  thinkMs?: number;
}
