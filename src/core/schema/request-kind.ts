/** Says how some of a workload's requests differ from those that the cell's own settings describe. */

import { API_TRAITS, type Api, type Use } from './apis.ts';
import type { RequestSettings } from './settings.ts';

export interface RequestForm {
  api: Api;
  isStreamed: boolean;
  /** Without this, a request names the server's own model. */
  model?: string;
}

/** What the user chose for these requests overrides what their log says, and both override the cell's settings. */
export interface RequestKind extends Partial<RequestForm> {
  logged?: Partial<RequestForm>;
  uses: Use[];
  /** This scenario gives no length for replies. */
  inputsOnly?: string;
}

/** The parts of a request that a log can decide. `fields` stands for all that the others leave out. */
export type LoggedPart = 'api' | 'model' | 'stream' | 'temperature' | 'fields';

export function formOf(
  { logged = {}, ...chosen }: Omit<RequestKind, 'uses'>,
  request: Pick<RequestSettings, 'api' | 'stream' | 'as_logged'>,
): RequestForm {
  const isLogged = (part: LoggedPart): boolean => request.as_logged?.includes(part) ?? false;
  const wanted = chosen.api ?? request.api;
  // A request for vectors cannot be sent as one for text, nor the other way round.
  const keepsApi =
    (isLogged('api') && !chosen.api) ||
    !API_TRAITS[wanted].generates ||
    !API_TRAITS[logged.api ?? wanted].generates;
  const api = keepsApi ? (logged.api ?? wanted) : wanted;
  const isStreamed =
    chosen.isStreamed ?? (isLogged('stream') ? logged.isStreamed : undefined) ?? request.stream;
  return {
    api,
    isStreamed: API_TRAITS[api].generates && (isStreamed ?? true),
    model: chosen.model ?? (isLogged('model') ? logged.model : undefined),
  };
}

/** Names an API in the figures of a load that has several. */
export function describeForm({ api, isStreamed }: RequestForm): string {
  return isStreamed || !API_TRAITS[api].generates ? api : `${api} unstreamed`;
}
