/** Shows a run's searches at the top of its summary. */

import { plural } from '../../src/core/format/numbers.ts';
import type { Cell, Run } from '../../src/core/schema/run.ts';
import { capacityOf } from '../../src/report/tables/capacity.ts';
import { SearchCharts } from '../parts/search-charts.tsx';
import { Card } from '../parts/text.tsx';
import { captionOf } from './view.ts';

const SEARCHES_SHOWN = 6;

function searchedIn({ cells }: Run): Cell[] {
  return cells.filter(({ trials }) => trials.some(({ search }) => search));
}

/** A run's only search is drawn right under the headline, which is its answer. */
export function OnlySearch({ run }: { run: Run }) {
  const [cell, ...others] = searchedIn(run);
  return cell && others.length === 0 ? (
    <SearchCharts cell={cell} about={captionOf(run, cell)} />
  ) : null;
}

export function SeveralSearches({ run }: { run: Run }) {
  const cells = searchedIn(run);
  if (cells.length < 2) return null;
  return (
    <>
      {cells.slice(0, SEARCHES_SHOWN).map((cell, at) => {
        const caption = captionOf(run, cell);
        return (
          <Card key={at} title={capacityOf(cell)} about={caption[0]}>
            <SearchCharts cell={cell} about={caption} />
          </Card>
        );
      })}
      {cells.length > SEARCHES_SHOWN && (
        <p class="muted">
          These are the first {SEARCHES_SHOWN} of {plural(cells.length, 'searched cell')}. Each
          cell's page draws its own search.
        </p>
      )}
    </>
  );
}
