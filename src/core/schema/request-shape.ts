import type { JsonObject } from '../base/json.ts';
import type { Api } from './apis.ts';
import type { Unforced } from './record.ts';

/** `ignore_eos` is a switch, and `min_tokens` takes the length. */
export type ForcingField = 'ignore_eos' | 'min_tokens';

/** What requests of one form share, including probes. It is plain data, and crosses threads. */
export interface RequestShape {
  api: Api;
  isStreamed: boolean;
  dialect: { chatLimitField: 'max_tokens' | 'max_completion_tokens' };
  /** The request line and the fixed headers. */
  head: string;
  fields: JsonObject;
  forcedBy?: ForcingField;
  /** Why no length is forced, if the engine would otherwise force it. */
  unforced?: Unforced;
}
