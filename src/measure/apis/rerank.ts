import { sumBy } from 'es-toolkit';
import { textOf } from '../../core/schema/conversation.ts';
import type { ApiDefinition } from './api.ts';
import { decodeResults } from './results.ts';
import { objectIn, objectsIn } from './values.ts';

export const rerank = {
  route: '/rerank',
  // vLLM would otherwise send every document back.
  fields: { return_documents: false },
  body({ messages }) {
    const [query, ...documents] = messages.map(textOf);
    return { query, documents };
  },
  decodeWhole(json, inputs) {
    // SGLang answers with a bare list, and counts the tokens of each document.
    const list = Array.isArray(json) ? json : objectIn(json).results;
    if (!Array.isArray(list)) return undefined;
    const results = objectsIn(list);
    const counted = sumBy(results, ({ meta_info }) =>
      Number(objectIn(meta_info).prompt_tokens ?? 0),
    );
    return decodeResults({
      noun: 'score',
      results,
      inputs,
      counts: objectIn(json).usage ?? { prompt_tokens: counted },
      flawOf: ({ relevance_score, score }) =>
        Number.isFinite(relevance_score ?? score) ? undefined : 'is not a finite number',
    });
  },
  log: {
    names: ['rerank'],
    isOwn: (body) => 'query' in body && 'documents' in body,
    promptFields: ['query', 'documents'],
    limitFields: [],
    read: ({ query, documents }) => ({
      messages: [query, documents]
        .flat()
        .map((text) => ({ role: 'user', content: objectIn(text).text ?? text })),
    }),
  },
} satisfies ApiDefinition;
