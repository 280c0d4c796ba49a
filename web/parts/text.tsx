/** Renders the view model's sections, notes and summary. */

import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { formatCount } from '../../src/core/format/numbers.ts';
import type { Answer } from '../../src/report/tables/answer.ts';
import type { Column, Note, Row, Section, Tone } from '../../src/report/tables/section.ts';

/** Each tone has a symbol, so that none is shown by colour alone. */
const MARKS: Record<Tone, string> = { good: '✓', quiet: '○', warn: '!', bad: '✕' };

const ROWS_AT_FIRST = 50;

export function Waiting({ on }: { on: null | undefined }) {
  return (
    <p class="muted" role="status">
      {on === null ? 'This page does not hold that.' : 'Loading…'}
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
      {about && <p class="muted">{about}</p>}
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

export function Verbatim({ text }: { text: string }) {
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
            <Badge tone={tone}>{label}</Badge> <strong>{heading}</strong>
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

type LinkedRow = Row & { href?: string };

export function Table({ columns, rows }: { columns: Column[]; rows: LinkedRow[] }) {
  const [limit, setLimit] = useState(ROWS_AT_FIRST);
  if (rows.length === 0) return null;
  const classOf = (at: number): string | undefined =>
    columns[at]?.isNumeric ? 'number' : undefined;
  return (
    <>
      <Scrolling>
        <table>
          <thead>
            <tr>
              {columns.map(({ label, detail }, at) => (
                <th key={label + detail} scope="col" class={classOf(at)}>
                  {label}
                  <small>{detail}</small>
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

interface SectionsProps {
  sections: Section[];
  hrefOf?: (row: Row) => string | undefined;
}

export function Sections({ sections, hrefOf }: SectionsProps) {
  return sections.map(({ title, about, columns, rows, notes }) => (
    <Card key={[title, ...about].join()} title={title}>
      {about.slice(0, 12).map((line) => (
        <p key={line} class="muted">
          {line}
        </p>
      ))}
      <Table columns={columns} rows={rows.map((row) => ({ ...row, href: hrefOf?.(row) }))} />
      <Notes notes={notes} />
    </Card>
  ));
}

interface AnswerProps {
  answer: Answer;
  about: ComponentChildren;
  /** These go between the headline and the notes. */
  children?: ComponentChildren;
}

export function AnswerBox({ answer, about, children }: AnswerProps) {
  const { tone, headline, next, command, parts } = answer;
  return (
    <section class={`card answer ${tone}`}>
      <h1>
        <span class="mark" aria-hidden="true">
          {MARKS[tone]}
        </span>
        {headline}
      </h1>
      {next && <p>Next: {next}</p>}
      {command && <Verbatim text={command} />}
      <p class="muted">{about}</p>
      {children}
      <div class="columns">
        {parts.map(({ title, notes, otherwise }) => (
          <div key={title}>
            <h3>{title}</h3>
            {notes.length > 0 ? <Notes notes={notes} /> : <p class="muted">{otherwise}</p>}
          </div>
        ))}
      </div>
    </section>
  );
}
