/** Renders the view model's sections, notes and summary. */

import { compact } from 'es-toolkit';
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { termOf } from '../../src/core/format/glossary.ts';
import { formatCount } from '../../src/core/format/numbers.ts';
import { headingOf, unitOf } from '../../src/core/format/words.ts';
import type { Answer } from '../../src/report/tables/answer.ts';
import type { Column, Note, Row, Section, Tone } from '../../src/report/tables/section.ts';
import { SOURCE, useOutage } from '../data.ts';
import { Defined, Term, termOfColumn } from './terms.tsx';

/** Each tone has a symbol, so that none is shown by colour alone. */
const MARKS: Record<Tone, string> = { good: '✓', quiet: '○', warn: '!', bad: '✕' };

const ROWS_AT_FIRST = 50;

const LACKING = {
  report: 'This report does not hold that. "tokendyno dashboard" shows the whole store.',
  export: 'This export does not hold that. Export the store again to bring it up to date.',
  dashboard: 'The store does not hold that.',
};

export function Waiting({ on }: { on: null | undefined }) {
  // The page says above that the dashboard does not answer.
  if (useOutage() && on === undefined) return null;
  return (
    <p class="muted" role="status">
      {on === null ? LACKING[SOURCE] : 'Loading…'}
    </p>
  );
}

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }) {
  return (
    <span class={`badge ${tone}`}>
      <span aria-hidden="true">{MARKS[tone]}</span> {children}
    </span>
  );
}

interface CardProps {
  title?: string;
  about?: string;
  children: ComponentChildren;
}

export function Card({ title, about, children }: CardProps) {
  return (
    <section class="card">
      {title && <h2>{title}</h2>}
      {about && (
        <p class="muted">
          <Defined text={about} />
        </p>
      )}
      {children}
    </section>
  );
}

function Scrolling({ children }: { children: ComponentChildren }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it.
    <div class="scrolling" tabIndex={0}>
      {children}
    </div>
  );
}

export function Verbatim({ text, isWhole }: { text: string; isWhole?: boolean }) {
  if (isWhole) return <pre class="whole">{text}</pre>;
  return (
    <Scrolling>
      <pre>{text}</pre>
    </Scrolling>
  );
}

export function Notes({ notes }: { notes: Note[] }) {
  return (
    <ul class="notes">
      {notes.slice(0, ROWS_AT_FIRST).map(({ tone, label, heading, message }) => {
        const [prose, ...verbatim] = message.split('\n');
        return (
          <li key={heading + message}>
            <Badge tone={tone}>
              <Term of={label}>{label}</Term>
            </Badge>{' '}
            <strong>{heading}</strong>
            <p>{prose}</p>
            {verbatim.length > 0 && <Verbatim text={verbatim.join('\n')} />}
          </li>
        );
      })}
      {notes.length > ROWS_AT_FIRST && (
        <li>"tokendyno report" prints {formatCount(notes.length - ROWS_AT_FIRST)} more.</li>
      )}
    </ul>
  );
}

/** A terminal's table gives a metric's address, which a gate takes. A page has room for its words and unit. */
function Metric({ name, isDefined }: { name: string; isDefined: boolean }) {
  const text = termOf(name)?.metric ? compact([headingOf(name), unitOf(name)]).join(', ') : name;
  return isDefined ? <Defined text={text} /> : text;
}

type LinkedRow = Row & { href?: string };

export function Table({ columns, rows }: { columns: Column[]; rows: LinkedRow[] }) {
  const [limit, setLimit] = useState(ROWS_AT_FIRST);
  if (rows.length === 0) return null;
  const classOf = (at: number): string | undefined =>
    columns[at]?.isNumeric ? 'number' : undefined;
  const isFirstOf = (at: number, row: number): boolean =>
    rows.findIndex(({ values }) => values[at] === rows[row]?.values[at]) === row;
  return (
    <>
      <Scrolling>
        <table>
          <thead>
            <tr>
              {columns.map((column, at) => (
                <th key={column.label + column.detail} scope="col" class={classOf(at)}>
                  <Term of={termOfColumn(column)}>{column.label}</Term>
                  <small>{column.detail}</small>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.slice(0, limit).map(({ values, tone, href }, row) => (
              <tr key={row}>
                {values.map((value, at) => (
                  <td key={at} class={classOf(at)}>
                    {at === 0 && href ? (
                      <a href={href}>{value}</a>
                    ) : tone && at === values.length - 1 ? (
                      <Badge tone={tone}>{value}</Badge>
                    ) : columns[at]?.label === 'Metric' ? (
                      <Metric name={value} isDefined={isFirstOf(at, row)} />
                    ) : (
                      value
                    )}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </Scrolling>
      {rows.length > limit && (
        <button type="button" onClick={() => setLimit(10 * limit)}>
          Show more of {formatCount(rows.length)} rows
        </button>
      )}
    </>
  );
}

interface SectionProps {
  section: Section;
  hrefOf?: (row: Row) => string | undefined;
  /** These go before the table. */
  children?: ComponentChildren;
}

export function SectionCard({ section, hrefOf, children }: SectionProps) {
  const { title, about, columns, rows, notes } = section;
  return (
    <Card title={title}>
      {about.slice(0, 12).map((line) => (
        <p key={line} class="muted">
          {line}
        </p>
      ))}
      {children}
      <Table columns={columns} rows={rows.map((row) => ({ ...row, href: hrefOf?.(row) }))} />
      <Notes notes={notes} />
    </Card>
  );
}

interface SectionsProps extends Pick<SectionProps, 'hrefOf'> {
  sections: Section[];
}

export function Sections({ sections, hrefOf }: SectionsProps) {
  return sections.map((section) => (
    <SectionCard key={[section.title, ...section.about].join()} section={section} hrefOf={hrefOf} />
  ));
}

interface VerdictProps {
  tone: Tone;
  headline: string;
  children: ComponentChildren;
}

export function Verdict({ tone, headline, children }: VerdictProps) {
  return (
    <section class={`card answer ${tone}`}>
      <h1>
        <span class="mark" aria-hidden="true">
          {MARKS[tone]}
        </span>
        <Defined text={headline} />
      </h1>
      {children}
    </section>
  );
}

interface AnswerProps {
  answer: Answer;
  about: ComponentChildren;
  /** These lead to the evidence. */
  links?: ComponentChildren;
  /** These go before the notes. */
  children?: ComponentChildren;
}

export function AnswerBox({ answer, about, links, children }: AnswerProps) {
  const { tone, headline, next, command, tally, parts } = answer;
  return (
    <Verdict tone={tone} headline={headline}>
      {next && (
        <p class="next">
          <strong>What to do:</strong> {next}
        </p>
      )}
      {command && <Verbatim text={command} isWhole />}
      {links}
      <p class="muted">
        {tally} · {about}
      </p>
      {children}
      <div class="columns">
        {parts.map(({ title, notes, otherwise }) => (
          <div key={title}>
            <h2>{title}</h2>
            {notes.length > 0 ? <Notes notes={notes} /> : <p class="muted">{otherwise}</p>}
          </div>
        ))}
      </div>
    </Verdict>
  );
}
