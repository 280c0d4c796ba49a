import { verificationSections } from '../../src/report/tables/verification.ts';
import { Sections } from '../parts/text.tsx';
import { OfRun } from './of-run.tsx';
import { hrefToNamed, type ViewProps } from './view.ts';

export function VerificationView(props: ViewProps) {
  return (
    <OfRun
      {...props}
      subject="verification"
      title="Were the answers right under load?"
      about="Sentinels and markers were mixed into the measured load. A cell's page marks when its wrong answers came."
    >
      {(run) => (
        <Sections
          sections={verificationSections(run.cells)}
          hrefOf={({ cell }) => cell && hrefToNamed(run, cell)}
        />
      )}
    </OfRun>
  );
}
