/** The user's input is wrong. The message gives the cause and what to try. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}

/** The input looks right, but the server cannot be measured. */
export class ServerError extends Error {
  override readonly name = 'ServerError';
}

/** Results could not be written. */
export class StoreError extends Error {
  override readonly name = 'StoreError';
  /** The id of the run that was being measured, if there was one. */
  run: string | undefined;
}

/** Gives nothing if `read` finds a mistake in the user's input. */
export function unlessMistaken<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof UsageError) return undefined;
    throw error;
  }
}

export function messageOf(error: unknown): string {
  // Node reports a failed connection to several addresses as an AggregateError with no message.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  // `JSON.parse` quotes the text around a mistake, which may be part of a secret or a prompt.
  if (error instanceof SyntaxError)
    return error.message.replace(/, (\.{3})?".*"(\.{3})? is not valid JSON$/s, ' in JSON');
  return error instanceof Error ? error.message : String(error);
}

/** Gives the code of a system error, such as `ENOSPC`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error ? String(error.code) : undefined;
}

export const DEBUG_VARIABLE = 'TOKENDYNO_DEBUG';

export function showsStacks(env: Record<string, string | undefined>): boolean {
  return !['', '0', 'false'].includes(env[DEBUG_VARIABLE] ?? '');
}
