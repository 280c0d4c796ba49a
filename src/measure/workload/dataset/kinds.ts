/** Sorts a dataset's rows into the kinds of request that they are. */

import type { Use } from '../../../core/schema/apis.ts';
import { countImages } from '../../../core/schema/conversation.ts';
import type { RequestKind } from '../../../core/schema/request-kind.ts';
import type { Exchange } from './dialogue.ts';
import type { Row } from './rows.ts';

function hasImages({ messages }: Exchange): boolean {
  return !!messages?.some(({ content }) => Array.isArray(content)) && countImages(messages) > 0;
}

/** The first row's kind comes first. Each row of another kind is given its own. */
export function assignKinds(rows: Row[], turnsOf: (row: Row) => number): RequestKind[] {
  const kinds = new Map<string, RequestKind>();
  for (const row of rows) {
    const uses: Use[] = [];
    if (turnsOf(row) > 1) uses.push('turns');
    if (row.tools) uses.push('tools');
    if (hasImages(row) || row.later?.some(hasImages)) uses.push('images');
    const logged = row.replayed?.form;
    // A trace has millions of plain rows, which get neither a key nor a field.
    const key = uses.length > 0 || logged ? JSON.stringify([uses, logged]) : '';
    if (!kinds.has(key)) kinds.set(key, { uses, logged });
    if (kinds.size > 1 && key !== kinds.keys().next().value) row.kind = kinds.get(key);
  }
  return [...kinds.values()];
}
