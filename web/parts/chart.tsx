import { type PlotOptions, plot } from '@observablehq/plot';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { FONT } from '../saving/lines.ts';
import { pictureOf } from '../saving/picture.ts';
import { FORMATS, type Format, save } from '../saving/save.ts';
import { assignRoles, followTooltip, showTooltips } from './interaction.ts';
import { Legend, type LegendEntry } from './legend.tsx';
import { Defined } from './terms.tsx';

export const COLOURS = Array.from({ length: 8 }, (_, at) => `var(--series-${at})`);

/** A saved chart is drawn again at this width, so that a phone saves the same file as a desktop. */
const SAVED_WIDTH = 900;

interface ChartProps<Datum> {
  /** This is also the title of a saved file. */
  label: string;
  /** These lines say what was measured. Only a saved file shows them, since the page has its headings. */
  about: string[];
  legend?: LegendEntry[];
  isLegendBelow?: boolean;
  /** These explain the marks, under the chart. */
  keys?: (string | false)[];
  /** Gives the tooltip of the datum that the chart's pointer is on. */
  tipOf?: (datum: Datum) => string;
  /** Gives the link of the datum that the tooltip shows. */
  hrefOf?: (datum: Datum) => string;
  options: (width: number) => PlotOptions;
}

/**
 * Draws a chart as wide as its container, with its legend, its key and the buttons that save it.
 * `options` is called again whenever that width changes.
 */
export function Chart<Datum>(props: ChartProps<Datum>) {
  const { label, about, legend = [], keys = [], options, tipOf, hrefOf, isLegendBelow } = props;
  const box = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const [problem, setProblem] = useState('');
  const key = keys.filter(Boolean).join(' · ');
  const draw = (across: number) =>
    plot({
      width: across,
      ariaLabel: label,
      marginLeft: 52,
      marginTop: 30,
      marginBottom: 44,
      style: { fontSize: '12px', fontFamily: FONT },
      ...options(across),
    });
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) =>
      setWidth(Math.floor(entry?.contentRect.width ?? 0)),
    );
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (width === 0) return;
    const figure = draw(width);
    assignRoles(figure);
    if (tipOf) showTooltips(figure, tipOf);
    if (hrefOf) followTooltip(figure, hrefOf);
    box.current?.replaceChildren(figure);
  });

  const saveAs = async (format: Format): Promise<void> => {
    try {
      const picture = pictureOf(draw(SAVED_WIDTH), { title: label, about, legend, key });
      await save(picture, [label, ...about.slice(0, 1)].join(' '), format);
      setProblem('');
    } catch (error) {
      setProblem(`The browser could not make the ${format.toUpperCase()} file. ${error}`);
    }
  };
  return (
    <figure>
      {!isLegendBelow && <Legend entries={legend} />}
      <div class="chart" ref={box} />
      {isLegendBelow && <Legend entries={legend} />}
      <figcaption>
        <p class="muted key">{key && <Defined text={key} />}</p>
        <span class="save">
          Save as
          {FORMATS.map((format) => (
            <button
              key={format}
              type="button"
              aria-label={`Save as ${format.toUpperCase()}: ${label}`}
              onClick={() => saveAs(format)}
            >
              {format.toUpperCase()}
            </button>
          ))}
        </span>
      </figcaption>
      {problem && <p role="alert">{problem}</p>}
    </figure>
  );
}
