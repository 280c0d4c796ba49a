/** Makes a drawn chart readable by a screen reader, and gives it its tooltip and links. */

import * as Plot from '@observablehq/plot';
import { hideTooltip, showTooltip } from './tooltip.ts';

type Figure = Element & Plot.Plot;

/** A mark that follows the pointer has this description, and the tooltip goes beside it. */
export const POINTED = { ariaDescription: 'pointed', pointerEvents: 'none' } as const;

/** Gives the ring around the point that is nearest to the pointer. */
export function ring(data: Plot.Data, at: Plot.DotOptions, pointer = Plot.pointer): Plot.Markish {
  return Plot.dot(data, pointer({ ...at, ...POINTED, r: 11, strokeWidth: 1 }));
}

/** Plot labels groups and shapes that have no role, which ARIA forbids. */
export function assignRoles(figure: Element): void {
  for (const element of figure.querySelectorAll('[aria-label]')) {
    const label = element.getAttribute('aria-label') ?? '';
    const link = element.closest('a');
    if (element.tagName === 'g') element.setAttribute('data-mark', label);
    if (element.tagName === 'g' || link) element.removeAttribute('aria-label');
    else element.setAttribute('role', 'img');
    link?.setAttribute('aria-label', label);
  }
  figure.setAttribute('role', figure.querySelector('[aria-label]') ? 'group' : 'img');
}

export function showTooltips<Datum>(figure: Figure, tipOf: (datum: Datum) => string): void {
  // Plot would pin its pointer on a press, and it would then stay on a point that the pointer has left.
  figure.addEventListener('pointerdown', (event) => event.stopImmediatePropagation(), true);
  figure.addEventListener('input', () => {
    // Plot has drawn a new mark for the pointer, with a label of its own.
    const pointed = figure.querySelector('[aria-description=pointed]');
    pointed?.removeAttribute('aria-label');
    if (figure.value && pointed) showTooltip(tipOf(figure.value), pointed);
    else hideTooltip();
  });
  for (const link of figure.querySelectorAll('a')) {
    link.addEventListener('focus', () => {
      if (link.matches(':focus-visible')) showTooltip(link.getAttribute('aria-label') ?? '', link);
    });
    link.addEventListener('blur', hideTooltip);
  }
}

/** Where links overlap, the one on top need not be the nearest point, which is the one that the tooltip shows. */
export function followTooltip<Datum>(figure: Figure, hrefOf: (datum: Datum) => string): void {
  for (const type of ['click', 'auxclick', 'contextmenu'])
    figure.addEventListener(type, (event) => {
      const link = (event.target as Element).closest('a');
      const isByKeyboard = type === 'click' && (event as MouseEvent).detail === 0;
      if (!link || !figure.value || isByKeyboard) return;
      // Plot's own link is an `xlink:href`, which an `href` overrides for as long as it is set.
      // The browser follows the link itself, so that opening it in a new tab works too.
      link.setAttributeNS(null, 'href', hrefOf(figure.value));
      link.addEventListener('pointerleave', () => link.removeAttributeNS(null, 'href'), {
        once: true,
      });
    });
}
