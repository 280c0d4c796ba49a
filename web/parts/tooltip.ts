/** The page's one tooltip, for terms and charts. It stays on the screen, and Escape closes it. */

const GAP = 8;

const TOOLTIP_ID = 'tooltip';

const tooltip = Object.assign(document.createElement('div'), { id: TOOLTIP_ID, hidden: true });
tooltip.setAttribute('role', 'tooltip');

let anchor: Element | undefined;

export function showTooltip(text: string, at: Element): void {
  anchor = at;
  tooltip.textContent = text;
  tooltip.hidden = false;
  document.body.append(tooltip);
  place();
}

export function hideTooltip(): void {
  anchor = undefined;
  tooltip.hidden = true;
}

function place(): void {
  if (!anchor?.isConnected) {
    hideTooltip();
    return;
  }
  const { clientWidth, clientHeight } = document.documentElement;
  const target = anchor.getBoundingClientRect();
  const { width, height } = tooltip.getBoundingClientRect();
  const within = (value: number, most: number): number =>
    Math.max(GAP, Math.min(value, most - GAP));

  // A tall anchor is a chart's rule, and the tooltip goes beside it so as not to cover what it reads.
  const isBeside = target.height > height;
  const right = target.right + GAP;
  const beside = right + width + GAP > clientWidth ? target.left - GAP - width : right;
  const below = target.bottom + GAP;
  const vertical = below + height + GAP > clientHeight ? target.top - GAP - height : below;
  const left = isBeside ? beside : target.left + (target.width - width) / 2;
  tooltip.style.left = `${within(left, clientWidth - width)}px`;
  tooltip.style.top = `${within(isBeside ? target.top : vertical, clientHeight - height)}px`;
}

addEventListener('keydown', ({ key }) => key === 'Escape' && hideTooltip());
addEventListener('hashchange', hideTooltip);
addEventListener('scroll', place, true);
