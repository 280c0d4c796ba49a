import type { Run } from '../schema/run.ts';
import { cellSections } from './cells.ts';
import type { Section } from './section.ts';

export function viewOf(run: Run): Section[] {
  return cellSections(run.cells);
}
