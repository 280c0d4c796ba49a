export interface LegendEntry {
  name: string;
  /** The path of the marker, which fits a box from -7 to 7. */
  shape: string;
  fill: string;
  stroke?: string;
}

export const MARKER_STROKE = 1.5;

export function Legend({ entries }: { entries: LegendEntry[] }) {
  if (entries.length === 0) return null;
  return (
    <ul class="legend">
      {entries.map(({ name, shape, fill, stroke }) => (
        <li key={name}>
          <svg viewBox="-7 -7 14 14" aria-hidden="true">
            <path d={shape} fill={fill} stroke={stroke} stroke-width={MARKER_STROKE} />
          </svg>
          {name}
        </li>
      ))}
    </ul>
  );
}
