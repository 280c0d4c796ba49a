/** Shows progress on stderr: as a live display on a terminal, and as plain lines elsewhere. */

import { formatDuration } from '../core/format/numbers.ts';
import { printable } from '../core/format/text.ts';
import { cellInWords } from '../core/format/words.ts';
import type { RunEvent, TrialProgress } from '../core/schema/events.ts';
import type { CellIdentity } from '../core/schema/run.ts';
import {
  describeActivity,
  describeDetail,
  describeEvent,
  describeProgress,
} from '../report/render/events.ts';
import { screenOf } from './terminal.ts';

export interface ProgressDisplay {
  show(event: RunEvent): void;
  close(): void;
}

const REDRAW_MS = 200;
const PLAIN_LINE_MS = 10_000;
const BAR_WIDTH = 24;

export async function openProgress(): Promise<ProgressDisplay> {
  const { stderr } = process;
  const { paint } = screenOf(stderr);
  const isLive = stderr.isTTY && process.env.TERM !== 'dumb';
  const live = isLive
    ? (await import('log-update')).createLogUpdate(stderr, { showCursor: true })
    : undefined;

  let lastStatus = '';
  let shownAt = 0;
  const write = (line: string): void => {
    live?.clear();
    stderr.write(`${line}\n`);
    shownAt = Date.now();
  };

  const showRunning = (running: TrialProgress): void => {
    if (Date.now() - shownAt < (live ? REDRAW_MS : PLAIN_LINE_MS)) return;
    const { cell, phase, share, elapsedMs } = running;
    const state = `${phase} ${Math.floor(100 * share)}%, ${formatDuration(elapsedMs)}`;
    if (!live) {
      write(`${nameOf(cell)}: ${state}, ${describeProgress(running).join(', ')}`);
      return;
    }

    const filled = Math.round(share * BAR_WIDTH);
    const bar = paint('cyan', '━'.repeat(filled)) + paint('dim', '─'.repeat(BAR_WIDTH - filled));
    live(
      `${paint('bold', nameOf(cell))}\n${bar} ${state}\n${describeProgress(running).join(' · ')}`,
    );
    shownAt = Date.now();
  };

  const showStatus = (event: Extract<RunEvent, { kind: 'activity' }>): void => {
    const message = describeActivity(event);
    const detail = event.detail && describeDetail(event.detail);
    // Calibration mostly takes a moment, so a log tells of it only if it lasts.
    const isNews = message !== lastStatus && event.activity !== 'calibrating';
    const line = paint('dim', printable(detail ? `${message}: ${detail}` : message));
    if (live) live(line);
    else if (isNews || Date.now() - shownAt >= PLAIN_LINE_MS) write(line);
    lastStatus = message;
  };

  return {
    show(event) {
      if (event.kind === 'trial-progress') showRunning(event);
      else if (event.kind === 'activity') showStatus(event);
      else write(paint('dim', printable(describeEvent(event))));
    },
    close: () => live?.clear(),
  };
}

function nameOf(cell: CellIdentity): string {
  return printable(cellInWords(cell));
}
