import { formatCount, formatDuration, plural } from '../../core/format/numbers.ts';
import { loadInWords } from '../../core/format/words.ts';
import { option } from '../../core/options/option.ts';
import { sharedAt } from '../../core/options/shared.ts';
import { flag } from '../../core/options/values.ts';
import { bench } from '../../run/bench.ts';
import { type DryRun, dryRun } from '../../run/dry-run.ts';
import { command, json, strict } from '../command.ts';
import { EXIT } from '../exit.ts';
import { measureAndReport, withProgress } from '../measuring.ts';
import { print, printJson } from '../terminal.ts';

export const benchCommand = command({
  savesFailure: true,
  options: {
    ...sharedAt('bench'),
    strict,
    json,
    dryRun: option(flag, 'Count requests and tokens, and send nothing.', { heading: 'Output' }),
  },
  async run(options, _, typed) {
    if (!options.dryRun)
      return measureAndReport({ ...options, typed }, (context) => bench(options, context));
    const { result } = await withProgress((context) => dryRun(options, context));
    if (options.json) printJson(result);
    else print([...result.cells.map(describeWork), ...describeSessions(result)].join('\n'));
    return EXIT.ok;
  },
});

function describeSessions({ sessions }: DryRun): string[] {
  if (!sessions) return [];
  const { blocks, hit_blocks, theoretical_cache_hit_percent: percent, longest_tokens } = sessions;
  const hits = `${formatCount(hit_blocks)} of ${plural(blocks, 'block')} could be cache hits (${percent?.toFixed(2)}%)`;
  return [
    `In one pass, ${blocks > 0 ? `${hits}, and ` : ''}the longest request has ${formatCount(longest_tokens)} tokens.`,
  ];
}

function describeWork(work: DryRun['cells'][number]): string {
  const { workload, load, requests, tokens, span_s } = work;
  const span = span_s === undefined ? '' : ` over ${formatDuration(1000 * span_s)}`;
  const lengths = `${tokens.estimated ? 'about ' : ''}${formatCount(tokens.input)} tokens in, ${formatCount(tokens.output)} out`;
  return `${workload}, ${loadInWords(load)}: ${plural(requests, 'request')}${span}, ${lengths}`;
}
