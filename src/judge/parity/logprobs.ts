import { UsageError } from '../../core/base/errors.ts';
import type { DialectName } from '../../core/schema/settings.ts';
import { DIALECTS, ENGINES } from '../../measure/engines/engines.ts';

/** Refuses an engine that parity can check and record from only through chat. */
export function requireLogprobs(dialect: DialectName, subject = 'the server'): void {
  if (!DIALECTS[dialect].parity.lacksLogprobs) return;
  throw new UsageError(
    `${subject} is ${ENGINES[dialect].title}, whose /v1/completions returns no logprobs, and parity ` +
      'needs them there. Check it through chat, with a reference that is recorded with api chat.',
  );
}
