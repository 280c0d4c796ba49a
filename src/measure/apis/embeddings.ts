import { promptOf } from '../../core/schema/conversation.ts';
import type { ApiDefinition } from './api.ts';
import { decodeResults } from './results.ts';
import { inputsIn, objectIn, objectsIn, stringIn } from './values.ts';

export const embeddings = {
  route: '/embeddings',
  body: ({ messages }) => ({ input: messages.map(promptOf) }),
  decodeWhole(json, inputs) {
    const { data, usage } = objectIn(json);
    if (!Array.isArray(data)) return undefined;
    let firstWidth: number | undefined;
    return decodeResults({
      noun: 'vector',
      results: objectsIn(data),
      inputs,
      counts: usage,
      flawOf({ embedding }) {
        const vector = vectorIn(embedding);
        firstWidth ??= vector.length;
        if (vector.length === 0) return 'is empty';
        if (vector.length !== firstWidth)
          return `has ${vector.length} numbers, and the first has ${firstWidth}`;
        return flawIn(vector);
      },
    });
  },
  log: {
    names: ['embeddings', 'embedding'],
    isOwn: (body) =>
      'input' in body &&
      ('encoding_format' in body ||
        'dimensions' in body ||
        /embed/i.test(stringIn(body.model)) ||
        (Array.isArray(body.input) && objectsIn(body.input).length === 0)),
    promptFields: ['input'],
    limitFields: [],
    read: ({ input }) => ({ messages: inputsIn(input) }),
  },
} satisfies ApiDefinition;

/** A vector is a list of numbers, or the base64 of little-endian floats. */
function vectorIn(embedding: unknown): ArrayLike<unknown> {
  if (Array.isArray(embedding)) return embedding;
  const bytes = new Uint8Array(Buffer.from(stringIn(embedding), 'base64'));
  return bytes.length % 4 === 0 ? new Float32Array(bytes.buffer) : [];
}

function flawIn(vector: ArrayLike<unknown>): string | undefined {
  let isZero = true;
  for (let at = 0; at < vector.length; at++) {
    if (!Number.isFinite(vector[at])) return 'holds a value that is not a finite number';
    isZero &&= vector[at] === 0;
  }
  // A llama.cpp server that was started for reranking answers with these.
  return isZero ? 'is all zeros' : undefined;
}
