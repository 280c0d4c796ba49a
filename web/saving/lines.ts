/** Breaks text into lines, which SVG does not do by itself. */

/** These fonts have the same widths, so a file keeps its layout on another machine. */
export const FONT = 'Arial, Helvetica, "Liberation Sans", sans-serif';

interface Font {
  size: number;
  weight: number;
}

let ruler: CanvasRenderingContext2D | undefined;

export function widthOf(text: string, { size, weight }: Font): number {
  ruler ??= document.createElement('canvas').getContext('2d') as CanvasRenderingContext2D;
  ruler.font = `${weight} ${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

/** A word is broken only if it is wider than a whole line. */
export function linesOf(text: string, font: Font, width: number): string[] {
  const fits = (line: string): boolean => widthOf(line.trimEnd(), font) <= width;
  const pieces = (text.match(/\S+\s*/g) ?? []).flatMap((word) => (fits(word) ? word : [...word]));
  const lines: string[] = [];
  for (const piece of pieces) {
    const last = lines.at(-1);
    if (last !== undefined && fits(last + piece)) lines[lines.length - 1] = last + piece;
    else lines.push(piece);
  }
  return lines.map((line) => line.trimEnd());
}
