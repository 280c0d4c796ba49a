import { UsageError } from '../base/errors.ts';
import { writeTextFile } from '../base/text-file.ts';
import { readResults } from '../compat/readers/read.ts';
import { judgementSections } from '../report/comparison.ts';
import { renderJunit } from '../report/junit.ts';
import { renderMarkdown } from '../report/markdown.ts';
import { verdictsOf } from '../report/verdicts.ts';
import { compare } from '../run/compare.ts';
import { compareOptions } from '../schema/gate-options.ts';
import { parseOptions } from '../schema/validate.ts';
import { exitCodeOf } from './exit.ts';
import { flagOf, withPairs } from './flags.ts';
import type { OutputFlags } from './measuring.ts';
import { printJson, printSections, warn } from './terminal.ts';

interface CompareFlags extends OutputFlags {
  baseline: string[];
  candidate?: string[];
  candidateServer?: string;
  summary?: string;
  junit?: string;
}

export async function compareCommand(flags: CompareFlags): Promise<number> {
  const { json, strict, failOn, summary, junit, ...plain } = flags;
  if (!plain.candidate && !plain.candidateServer) {
    throw new UsageError(
      'give --candidate, or --baseline-server and --candidate-server to compare within a run.',
    );
  }
  const written = { candidate: plain.baseline, ...withPairs(plain) };
  const result = await compare(parseOptions(compareOptions, written, flagOf), {
    read: readResults,
    warn,
  });

  const sections = judgementSections(result);
  if (json) printJson(result);
  else await printSections(sections);
  if (summary) writeTextFile(summary, renderMarkdown(sections));
  if (junit) writeTextFile(junit, renderJunit(verdictsOf(result)));
  return exitCodeOf(result, flags);
}
