import type { Run } from '../../src/core/schema/run.ts';
import {
  checkExplanationSections,
  explanationSections,
} from '../../src/report/tables/explanation.ts';
import { PhaseChart } from '../parts/phase-chart.tsx';
import { SectionCard, Sections } from '../parts/text.tsx';
import { OfRun } from './of-run.tsx';
import { hrefToNamed, type ViewProps } from './view.ts';

export function Explanations(props: ViewProps) {
  return (
    <OfRun
      {...props}
      subject="explanations"
      title="Why it failed"
      about="Where the time went, what differs from the baseline, and what moved with it."
    >
      {(run) => <Explained run={run} />}
    </OfRun>
  );
}

function Explained({ run }: { run: Run }) {
  const { gates = [], checks = [] } = run;
  const explained = gates.filter(({ explanation }) => explanation);
  return (
    <>
      {explanationSections(gates).map((section, at) => {
        const gate = explained[at];
        const href = gate && hrefToNamed(run, gate);
        return (
          <SectionCard key={section.title} section={section}>
            <PhaseChart phases={gate?.explanation?.phases ?? []} about={[section.title]} />
            {href && <a href={href}>The cell over time →</a>}
          </SectionCard>
        );
      })}
      <Sections sections={checkExplanationSections(checks)} />
    </>
  );
}
