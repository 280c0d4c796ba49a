/** The table of APIs, as far as options and plans need it. `measure/apis/` has what each puts on the wire. */

/** What a workload may need of an API. */
export type Use =
  'turns' | 'sessions' | 'documents' | 'tools' | 'images' | 'format' | 'ids' | 'batch';

export interface ApiTraits {
  /** An API that does not generate gives one vector or score for each input, and never streams. */
  generates: boolean;
  /** The server puts the prompt into the model's chat template. */
  isTemplated?: true;
  /** The first message of a request is a query, which the server pairs with each of the others. */
  hasQuery?: true;
  takes: Use[];
}

const CHAT: ApiTraits = {
  generates: true,
  isTemplated: true,
  takes: ['turns', 'sessions', 'documents', 'tools', 'images', 'format'],
};

const TABLE = {
  chat: CHAT,
  completions: { generates: true, takes: ['turns', 'documents', 'format', 'ids'] },
  responses: CHAT,
  messages: CHAT,
  embeddings: { generates: false, takes: ['batch', 'ids'] },
  rerank: { generates: false, hasQuery: true, takes: ['batch'] },
} satisfies Record<string, ApiTraits>;

export type Api = keyof typeof TABLE;
export const API_TRAITS: Record<Api, ApiTraits> = TABLE;
export const APIS = Object.keys(TABLE) as Api[];

/** These return logprobs, which the checks of correctness need. */
export const CHECKED_APIS = ['chat', 'completions'] as const;
export type CheckedApi = (typeof CHECKED_APIS)[number];
