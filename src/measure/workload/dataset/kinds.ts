/** Sorts a dataset's rows into the kinds of request that they are. */

import { compact } from 'es-toolkit';
import type { Use } from '../../../core/schema/apis.ts';
import { countImages } from '../../../core/schema/conversation.ts';
import type { RequestKind } from '../../../core/schema/request-kind.ts';
import type { Row } from './rows.ts';

/** The first row's kind comes first. Each row of another kind is given its own. */
export function assignKinds(rows: Row[], turnsOf: (row: Row) => number): RequestKind[] {
  const kinds = new Map<string, RequestKind>();
  for (const row of rows) {
    // A trace has millions of plain rows, which get neither a key nor a field.
    const isPlain = !row.replayed && !row.later && !row.tools && !row.messages;
    const uses: Use[] = isPlain
      ? []
      : compact([
          turnsOf(row) > 1 && 'turns',
          row.tools && 'tools',
          [row, ...(row.later ?? [])].some(({ messages = [] }) => countImages(messages) > 0) &&
            'images',
        ] as const);
    const logged = row.replayed?.form;
    const key = uses.length > 0 || logged ? JSON.stringify([uses, logged]) : '';
    if (!kinds.has(key)) kinds.set(key, { uses, logged });
    if (kinds.size > 1 && key !== kinds.keys().next().value) row.kind = kinds.get(key);
  }
  return [...kinds.values()];
}
