import { groupBy } from '../../src/core/base/collections.ts';
import { describeEstimate, formatKl, formatShare } from '../../src/core/format/estimates.ts';
import type { Estimate, ParityResult } from '../../src/core/schema/checks.ts';
import type { Run } from '../../src/core/schema/run.ts';
import { distanceSection } from '../../src/report/tables/distance.ts';
import { notesOn, OUTCOME_TONES } from '../../src/report/tables/outcome.ts';
import { hrefTo } from '../address.ts';
import { type Bar, IntervalChart } from '../parts/interval-chart.tsx';
import { SectionCard } from '../parts/text.tsx';
import { OfRun } from './of-run.tsx';
import type { ViewProps } from './view.ts';

export function Distances(props: ViewProps) {
  const hasSpeeds = ({ id }: Run): boolean =>
    props.overview.points.some(({ run, values }) => run === id && values.kl);
  return (
    <OfRun
      {...props}
      subject="distances"
      title="How far is each server from its reference?"
      about="Each server's next-token probabilities are held against the reference's, on the reference's own text."
    >
      {(run) => {
        const results = (run.checks ?? []).flatMap((check) =>
          check.kind === 'parity' && check.distance ? check : [],
        );
        // Only distances on the same text can be held against each other.
        const groups = groupBy(results, ({ name, distance }) => `${name} ${distance?.text_hash}`);
        const curves = hasSpeeds(run) ? hrefTo('curves', { from: run.id, x: 'kl' }) : undefined;
        return [...groups].map(([key, same]) => <Group key={key} results={same} curves={curves} />);
      }}
    </OfRun>
  );
}

function Group({ results, curves }: { results: ParityResult[]; curves?: string }) {
  const section = {
    ...distanceSection(results[0]?.name ?? '', results),
    notes: results.flatMap((result) => notesOn(result, result.server)),
  };
  const barsOf = (
    field: 'kl_divergence' | 'top_token_agreement',
    format: (value: number) => string,
  ): Bar[] =>
    results.map(({ server, distance, outcome }) => {
      const estimate = distance?.[field] as Estimate;
      return {
        name: server,
        x: estimate.value,
        interval: estimate.interval,
        text: describeEstimate(estimate, format),
        tone: OUTCOME_TONES[outcome],
      };
    });
  return (
    <SectionCard section={section}>
      <div class="columns searches">
        <IntervalChart
          label="KL divergence from the reference"
          about={[section.title]}
          bars={barsOf('kl_divergence', formatKl)}
          axis="KL divergence, nats; lower is better"
          tickFormat={formatKl}
        />
        <IntervalChart
          label="Agreement on the likeliest token"
          about={[section.title]}
          bars={barsOf('top_token_agreement', formatShare)}
          axis="Same likeliest token; higher is better"
        />
      </div>
      {curves && <a href={curves}>Throughput against distance →</a>}
    </SectionCard>
  );
}
