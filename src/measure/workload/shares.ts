/**
 * Yields items in proportion to their shares, which add up to 1. The one that is furthest behind its
 * share goes next, so that even a short trial has the right proportions.
 */
export function* inProportion<Item extends { share: number }>(
  items: Item[],
): Generator<Item, never> {
  const accounts = items.map((item) => ({ item, owed: 0 }));
  for (;;) {
    for (const account of accounts) account.owed += account.item.share;
    const next = accounts.reduce((most, account) => (account.owed > most.owed ? account : most));
    next.owed--;
    yield next.item;
  }
}

/** The entries are sorted, so that the order of the keys does not change the work. */
export function byName<Value>(map: Record<string, Value>): [string, Value][] {
  return Object.entries(map).sort(([a], [b]) => (a < b ? -1 : 1));
}
