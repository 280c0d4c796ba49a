/** Gives the glossary's terms their definitions, on hover and on focus. */

import { escapeRegExp } from 'es-toolkit';
import type { ComponentChildren } from 'preact';
import { type Term as Entry, GLOSSARY, termOf } from '../../src/core/format/glossary.ts';
import { DISTRIBUTIONS, SCALARS } from '../../src/core/schema/metrics.ts';
import type { Column } from '../../src/report/tables/section.ts';
import { hideTooltip, showTooltip } from './tooltip.ts';

/** In a sentence, these words mostly have their everyday meaning. A column of that name still defines them. */
const EVERYDAY = new Set(
  'Run Store Server Load User Check Passed Failed Skipped Search Power Valid Verdict'.split(' '),
);

const NAMES = GLOSSARY.flatMap(({ term, abbreviation }) =>
  EVERYDAY.has(term) ? [] : [term, abbreviation ?? []].flat(),
).sort((a, b) => b.length - a.length);

/** A term inside a name or a path, as in `baseline@3f2a` or `suite.yaml`, is not one. */
const IN_TEXT = new RegExp(
  `(?<![\\w/.=-])((?:${NAMES.map(escapeRegExp).join('|')})s?)(?![\\w@/-]|\\.\\w)`,
  'i',
);

function entryOf(name: string): Entry | undefined {
  const own = /^p\d+$/.test(name) ? 'Percentile' : name;
  return termOf(own) ?? termOf(own.replace(/s$/i, ''));
}

/** A metric's column has its short label and its unit, which only together say which metric it is. */
export function termOfColumn({ label, detail }: Column): string {
  const [metric] =
    Object.entries({ ...DISTRIBUTIONS, ...SCALARS }).find(
      ([, info]) => info.label === label && ` ${detail}`.endsWith(` ${info.unit}`),
    ) ?? [];
  return metric ?? label;
}

/** `of` is a term, its abbreviation or a metric's address. Without an entry, the children stay plain. */
export function Term({ of, children }: { of: string; children: ComponentChildren }) {
  const entry = entryOf(of);
  if (!entry) return <>{children}</>;
  const { term, abbreviation, definition } = entry;
  const show = ({ currentTarget }: { currentTarget: Element }): void =>
    showTooltip(`${term}${abbreviation ? ` (${abbreviation})` : ''}\n${definition}`, currentTarget);
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: a button could not wrap with its sentence.
    <span
      class="term"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must reach the definition.
      tabIndex={0}
      aria-description={definition}
      onMouseEnter={show}
      onFocus={show}
      onMouseLeave={hideTooltip}
      onBlur={hideTooltip}
    >
      {children}
    </span>
  );
}

/** Shows a text in which the first mention of each term has its definition. */
export function Defined({ text }: { text: string }) {
  const seen = new Set<Entry | undefined>();
  return (
    <>
      {text.split(IN_TEXT).map((piece, at) => {
        if (at % 2 === 0) return piece;
        const entry = entryOf(piece);
        if (seen.has(entry)) return piece;
        seen.add(entry);
        return (
          <Term key={at} of={piece}>
            {piece}
          </Term>
        );
      })}
    </>
  );
}
