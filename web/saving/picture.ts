/**
 * Turns a chart into an SVG document that needs nothing of the page. It is built from nodes and
 * never from markup, so that names stay text.
 */

import { type LegendEntry, MARKER_STROKE } from '../parts/legend.tsx';
import { FONT, linesOf, widthOf } from './lines.ts';

export interface Captions {
  title: string;
  /** These lines follow the title. */
  about: string[];
  legend: LegendEntry[];
  /** This explains the marks, under the chart. */
  key: string;
}

export interface Picture {
  svg: string;
  width: number;
  height: number;
}

const MARGIN = 28;
const LINE_HEIGHT = 1.45;
const MARKER_WIDTH = 20;
const LEGEND_GAP = 20;

const STYLES = {
  title: { size: 18, weight: 700, fill: 'var(--text)' },
  about: { size: 14, weight: 400, fill: 'var(--muted)' },
  legend: { size: 13, weight: 400, fill: 'var(--text)' },
  key: { size: 12, weight: 400, fill: 'var(--muted)' },
};
type Style = (typeof STYLES)[keyof typeof STYLES];

/** XML cannot hold other characters than these, and one of them would make the whole file unreadable. */
const NOT_XML = /[^\t\n\r\x20-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/gu;

function add(parent: Element, tag: string, attributes: Record<string, string | number>): Element {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return parent.appendChild(element);
}

/** Writes text that wraps at `width`, and returns the y below it. */
function write(svg: Element, text: string, style: Style, box: Record<'x' | 'y' | 'width', number>) {
  const { size, weight, fill } = style;
  const lines = linesOf(text, style, box.width);
  for (const [at, line] of lines.entries()) {
    const y = Math.round(box.y + size * (1 + at * LINE_HEIGHT));
    add(svg, 'text', { x: box.x, y, fill, 'font-size': size, 'font-weight': weight }).append(line);
  }
  return box.y + lines.length * size * LINE_HEIGHT;
}

/** Lays the entries out in rows, and returns the y below them. */
function writeLegend(svg: Element, entries: LegendEntry[], top: number, width: number): number {
  let [x, y, bottom] = [0, top, top];
  for (const { name, shape, fill, stroke = 'none' } of entries) {
    const needed = MARKER_WIDTH + widthOf(name, STYLES.legend);
    if (x > 0 && x + needed > width) [x, y] = [0, bottom];
    const transform = `translate(${Math.round(x + 7)},${Math.round(y + 9)})`;
    add(svg, 'path', { d: shape, fill, stroke, 'stroke-width': MARKER_STROKE, transform });
    const box = { x: Math.round(x + MARKER_WIDTH), y, width: width - MARKER_WIDTH };
    bottom = write(svg, name, STYLES.legend, box);
    x += needed + LEGEND_GAP;
  }
  return bottom;
}

/** Takes over the chart's marks, without its links, tooltip and style sheet. */
function place(svg: Element, chart: Element, y: number): void {
  for (const unused of chart.querySelectorAll(
    'style, [aria-description=pointed], [fill=transparent]',
  ))
    unused.remove();
  for (const link of chart.querySelectorAll('a')) link.replaceWith(...link.childNodes);
  add(svg, 'g', {
    transform: `translate(0,${Math.round(y)})`,
    fill: 'currentColor',
    'font-size': 12,
    'text-anchor': 'middle',
  }).append(...chart.childNodes);
}

/** Writes each colour as the page's theme shows it now. */
function fixColours(svg: Element): void {
  const probe = document.body.appendChild(document.createElement('span'));
  for (const name of ['fill', 'stroke'])
    for (const element of svg.querySelectorAll(`[${name}^="var("], [${name}=currentColor]`)) {
      probe.style.color = String(element.getAttribute(name));
      element.setAttribute(name, getComputedStyle(probe).color);
    }
  probe.remove();
}

export function pictureOf(chart: Element, { title, about, legend, key }: Captions): Picture {
  const inner = Number(chart.getAttribute('width'));
  const svg = document.createElementNS('http://www.w3.org/2000/svg', 'svg');
  add(svg, 'title', {}).append(title);
  const background = add(svg, 'rect', { fill: 'var(--surface)' });
  const content = add(svg, 'g', { transform: `translate(${MARGIN},${MARGIN})` });

  const across = { x: 0, width: inner };
  let y = write(content, title, STYLES.title, { ...across, y: 0 });
  for (const line of about) y = write(content, line, STYLES.about, { ...across, y });
  y = writeLegend(content, legend, y + 8, inner) + 8;
  place(content, chart, y);
  y += Number(chart.getAttribute('height'));
  y = write(content, key, STYLES.key, { ...across, y: y + 10 });

  const [width, height] = [inner + 2 * MARGIN, Math.ceil(y) + 2 * MARGIN];
  for (const element of [svg, background]) {
    element.setAttribute('width', String(width));
    element.setAttribute('height', String(height));
  }
  svg.setAttribute('viewBox', `0 0 ${width} ${height}`);
  svg.setAttribute('font-family', FONT);
  fixColours(svg);
  const text = new XMLSerializer().serializeToString(svg);
  return { svg: text.replace(NOT_XML, '\uFFFD'), width, height };
}
