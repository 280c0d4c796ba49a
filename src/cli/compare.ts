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
import { flagOf, pairsOf } from './flags.ts';
import type { OutputFlags } from './measuring.ts';
import { printJson, printSections, warn } from './terminal.ts';

const EXAMPLES = {
  maxRegression: 'output_tokens_per_s=5%',
  threshold: 'output_tokens_per_s=20%',
  minImprovement: 'ttft_ms.mean=60%',
  maxImprovement: 'total_tokens_per_s=10%',
  max: 'ttft_ms.p99=500ms',
  min: 'output_tokens_per_s=100',
  expectedTokens: 'input=500000',
};

interface CompareFlags extends OutputFlags, Partial<Record<keyof typeof EXAMPLES, string[]>> {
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
  const pairs = Object.entries(EXAMPLES).map(([name, example]) => {
    const items = plain[name as keyof typeof EXAMPLES]?.flatMap((item) =>
      item.split(/,(?=[^,]*=)/),
    );
    return [name, pairsOf(flagOf(name), items, example)];
  });
  const written = { candidate: plain.baseline, ...plain, ...Object.fromEntries(pairs) };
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
