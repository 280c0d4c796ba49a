import { formatCount, formatDuration, plural } from '../base/format.ts';
import { bench } from '../run/bench.ts';
import { type DryRun, dryRun } from '../run/dry-run.ts';
import { benchOptions } from '../schema/options.ts';
import { describeLoad } from '../schema/settings.ts';
import { parseOptions } from '../schema/validate.ts';
import { EXIT } from './exit.ts';
import { flagOf, pairsOf, type RequestFlags, requestOptionsOf } from './flags.ts';
import { measureAndReport, type OutputFlags } from './measuring.ts';
import { print, printJson } from './terminal.ts';

/** The flags that are not already options as they stand. */
interface BenchFlags extends OutputFlags, RequestFlags {
  dryRun?: boolean;
  slo?: string[];
  audit?: string[];
}

export async function benchCommand(flags: BenchFlags): Promise<number> {
  const { json, strict, failOn, dryRun: isDry, slo, audit, ...plain } = flags;
  const split = (items?: string[]) => items?.flatMap((item) => item.split(','));
  const written = {
    ...requestOptionsOf(plain),
    slo: pairsOf('--slo', split(slo), 'ttft=500ms', /[:=]/),
    audit: pairsOf('--audit', split(audit), 'silent-tail=5%'),
  };
  const options = parseOptions(benchOptions, written, flagOf);
  if (!isDry) return measureAndReport(flags, (controls) => bench(options, controls));

  const work = dryRun(options);
  if (json) printJson(work);
  else print(work.cells.map(describeWork).join('\n'));
  return EXIT.ok;
}

function describeWork({
  workload,
  load,
  requests,
  tokens,
  span_s,
}: DryRun['cells'][number]): string {
  const span = span_s === undefined ? '' : ` over ${formatDuration(1000 * span_s)}`;
  const lengths = `${formatCount(tokens.input)} tokens in, ${formatCount(tokens.output)} out`;
  return `${workload} ${describeLoad(load)}: ${plural(requests, 'request')}${span}, ${lengths}`;
}
