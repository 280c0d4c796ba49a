import type { Command } from 'commander';
import { FAULTS } from '../../sim/faults.ts';
import { type Exit, repeated } from './shared.ts';

export function addSim(program: Command, exit: Exit): void {
  const faults = Object.entries(FAULTS).map(
    ([name, { share, effect }]) => `  ${name.padEnd(18)}${effect} (${100 * share}% of requests)`,
  );
  program
    .command('sim')
    .description('serve a simulated engine')
    .option('--host <address>', '(default: 127.0.0.1)')
    .option('--port <port>', '0 picks a free one (default: 8000)')
    .option('--model <name>', '(default: sim)')
    .option('--prefill <time>', 'for each prompt token (default: 50us)')
    .option('--decode <time>', 'for each step (default: 5ms)')
    .option('--decode-per-request <time>', 'added to a step by each request (default: 100us)')
    .option('--max-batch <n>', 'further requests queue (default: 32)')
    .option('--context <n>', 'in tokens (default: 32768)')
    .option('--cache-tokens <n>', 'the size of the prefix cache (default: 1000000)')
    .option('--weights <n>', 'other weights give other text (default: 0)')
    .option('--draft-tokens <n>', 'decode speculatively (default: 0)')
    .option('--acceptance-length <tokens>', 'for each step (default: 1 + half the drafts)')
    .option('--synthetic-acceptance-length <tokens>', 'forces another, as real engines can')
    .option(
      '--tool-call-parser <name>',
      'swallows the last quarter of each stream, and 4% of streams whole',
    )
    .option('--fault <name[=percent]>', 'like silent-tail or throttled=2%; repeatable', repeated)
    .option('--json', 'print the URL as JSON')
    .addHelpText('after', `\nFaults:\n${faults.join('\n')}`)
    .action(async (flags) => exit(await (await import('../sim.ts')).simCommand(flags)));
}
