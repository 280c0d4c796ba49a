import type { Api } from '../../core/schema/apis.ts';
import type { ApiDefinition } from './api.ts';
import { chat } from './chat.ts';
import { completions } from './completions.ts';
import { embeddings } from './embeddings.ts';
import { messages } from './messages.ts';
import { rerank } from './rerank.ts';
import { responses } from './responses.ts';

/** Settings and messages between threads carry an API's name, and look its row up here. */
export const API_DEFINITIONS: Record<Api, ApiDefinition> = {
  chat,
  completions,
  responses,
  messages,
  embeddings,
  rerank,
};
