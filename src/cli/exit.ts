import type { Run } from '../schema/run.ts';

export const EXIT = {
  ok: 0,
  gateFailed: 1,
  badInput: 2,
  untrusted: 3,
  SIGINT: 130,
  SIGTERM: 143,
} as const;

export function exitCodeOf(run: Run, isStrict: boolean): number {
  const isUntrusted = run.cells.some(
    ({ verdict }) =>
      verdict === 'invalid' || verdict === 'failed' || (isStrict && verdict === 'suspect'),
  );
  return isUntrusted ? EXIT.untrusted : EXIT.ok;
}

/** The first Ctrl-C or TERM aborts the signal, so that work is saved. A second one exits at once. */
export function catchInterrupts(): AbortSignal {
  const controller = new AbortController();
  let firstAt = 0;
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.on(name, () => {
      // npm passes on a Ctrl-C that the terminal has already sent to this process too.
      if (firstAt > 0 && Date.now() - firstAt > 500) process.exit(EXIT[name]);
      firstAt ||= Date.now();
      controller.abort(new Interruption(EXIT[name]));
    });
  }
  return controller.signal;
}

export class Interruption extends Error {
  readonly exitCode: number;

  constructor(exitCode: number) {
    super('interrupted before anything was measured.');
    this.exitCode = exitCode;
  }
}
