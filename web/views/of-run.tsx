/** Lets a view choose among the runs that have what it shows. */

import type { ComponentChildren } from 'preact';
import type { Run } from '../../src/core/schema/run.ts';
import type { Subject } from '../../src/report/site/digest.ts';
import type { RunPage } from '../../src/report/site/pages.ts';
import { hrefTo } from '../address.ts';
import { useData } from '../data.ts';
import { Select } from '../parts/controls.tsx';
import { Defined } from '../parts/terms.tsx';
import { Card, Waiting } from '../parts/text.tsx';
import { describeDate, runOptions, type ViewProps } from './view.ts';

interface Props extends ViewProps {
  subject: Subject;
  title: string;
  about: string;
  children: (run: Run) => ComponentChildren;
}

export function OfRun({ overview, choices, subject, title, about, children }: Props) {
  const runs = overview.runs.filter(({ has }) => has.includes(subject));
  const run = runs.find(({ id }) => id === choices.run) ?? runs[0];
  const page = useData<RunPage>(run && `run/${run.id}`);
  return (
    <>
      <Card>
        <h1>{title}</h1>
        <p class="muted">
          <Defined text={about} />
        </p>
        <div class="controls">
          <Select label="Run" name="run" value={run?.id} options={runOptions(runs)} />
        </div>
        {run ? (
          <a href={hrefTo('summary', { run: run.id })}>
            The summary of {run.name}, {describeDate(run.date)} →
          </a>
        ) : (
          <p>No run here has any.</p>
        )}
      </Card>
      {run && (page ? children(page.run) : <Waiting on={page} />)}
    </>
  );
}
