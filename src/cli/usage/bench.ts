import type { Command } from 'commander';
import { ARRIVALS } from '../../schema/settings.ts';
import { type Exit, repeated, withConnectionFlags, withOutputFlags } from './shared.ts';

export function addBench(program: Command, exit: Exit): void {
  const command = withConnectionFlags(
    program.command('bench').description('measure a running server'),
  )
    .optionsGroup('Requests:')
    .option('--api <api>', 'chat or completions (default: chat)')
    .option(
      '--scenario <lengths>',
      'D(in,out), N(mean,sd)/(mean,sd) or U(min,max)/(min,max) (default: D(256,128))',
    )
    .option(
      '--tokenizer <id>',
      'a Hugging Face id or folder (default: calibrate against the server)',
    )
    .option('--seed <n>', 'decides lengths and schedule (default: 0)')
    .option('--salt <text>', 'decides the text, to send the same prompts again (default: new)')
    .option('--temperature <t>', '(default: 0)')
    .option('--ignore-eos', 'force the output length (default: where the engine can)')
    .option('--no-ignore-eos', 'let replies end by themselves')
    .option('--body <json>', 'extra body fields; null removes one')
    .optionsGroup('Load:')
    .option(
      '--concurrency <list>',
      'users, like 1,4,16 or 1..64; with a rate, a cap (default: 1)',
      repeated,
    )
    .option('--rate <list>', 'requests per second, in an open loop', repeated)
    .option('--arrivals <kind>', `${ARRIVALS.join(', ')} (default: poisson)`)
    .option('--burstiness <shape>', 'of gamma arrivals: 1 is Poisson, lower is burstier')
    .option(
      '--requests <n>',
      'for each load; 10x is ten a user (default: 10x or 30s of arrivals, at least 20)',
    )
    .option('--duration <time>', 'stop sending after this long, like 60s')
    .option('--warmup <n>', 'requests before each load, not measured (default: 0)')
    .option('--stagger <time>', 'spread the start of the users over this long')
    .option(
      '--drain <time>',
      'cut requests off this long after sending stops (default: 2m after a duration)',
    )
    .option('--threads <n>', 'load threads (default: as the load needs)')
    .optionsGroup('Limits:')
    .option('--timeout <time>', 'for a whole request (default: 1h)')
    .option('--first-token-timeout <time>', '(default: 10m)')
    .option('--stall-timeout <time>', 'between output events (default: 5m)')
    .option('--startup-timeout <time>', 'wait this long for a server that is starting')
    .option(
      '--slo <limit>',
      'ttft, tpot or e2e, like ttft=500ms, for goodput; repeatable',
      repeated,
    )
    .option('--audit <limit>', 'change a limit, like silent-tail=5%; repeatable', repeated);

  withOutputFlags(command)
    .option('--dry-run', 'count requests and tokens, and send nothing')
    .action(async (flags) => exit(await (await import('../bench.ts')).benchCommand(flags)));
}
