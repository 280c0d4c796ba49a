/** The tree of commands. Only the one that is asked for is loaded, so that it starts quickly. */

import { Argument, Command as Program } from 'commander';
import { StoreError } from '../core/base/errors.ts';
import { VERSION } from '../core/base/package.ts';
import type { Command } from './command.ts';
import { COMMON_OPTIONS } from './common-flags.ts';
import { flagsFor, readFlags, spellOut } from './flags.ts';

// Each of these files holds several commands.
const builds = () => import('./commands/builds.ts');
const parity = () => import('./commands/parity.ts');
const report = () => import('./commands/report.ts');
const jobs = () => import('./commands/jobs.ts');
const github = () => import('./commands/ci-github.ts');
const ciJobs = () => import('./commands/ci-jobs.ts');
const pipeline = () => import('./commands/ci-pipeline.ts');
const dropIns = () => import('./commands/drop-ins.ts');
const inferencex = () => import('./commands/inferencex.ts');

/** An entry that loads nothing holds other commands. One without a summary is for a job's script or the action, and is hidden. */
export const COMMANDS: Record<string, [summary: string, load?: () => Promise<Command>]> = {
  init: [
    'Write a first suite, and a workflow that gates pull requests.',
    async () => (await import('./commands/init.ts')).initCommand,
  ],
  doctor: [
    'Say what a running server is, and what can be measured on it.',
    async () => (await import('./commands/doctor.ts')).doctorCommand,
  ],
  bench: [
    'Measure a running server.',
    async () => (await import('./commands/bench.ts')).benchCommand,
  ],
  run: [
    'Start servers, measure, check and report.',
    async () => (await import('./commands/run.ts')).runCommand,
  ],
  plan: [
    "List a suite's cells, and start nothing.",
    async () => (await import('./commands/plan.ts')).planCommand,
  ],
  check: [
    'Report every mistake in suites, InferenceX configs and changelogs.',
    async () => (await import('./commands/check.ts')).checkCommand,
  ],
  changelog: [
    'Draft the changelog entry for a change.',
    async () => (await import('./commands/changelog.ts')).changelogCommand,
  ],
  publish: [
    "Make runs' cells the official ones, and list all that are.",
    async () => (await import('./commands/publish.ts')).publishCommand,
  ],
  parity: ["Compare a server's output with a reference."],
  'parity record': [
    'Write a reference, from a server or a library.',
    async () => (await parity()).recordCommand,
  ],
  'parity check': [
    'Check a server against a reference.',
    async () => (await parity()).checkCommand,
  ],
  compare: [
    'Judge a difference.',
    async () => (await import('./commands/compare.ts')).compareCommand,
  ],
  history: [
    "Show each cell over the store's runs, with its step changes.",
    async () => (await import('./commands/history.ts')).historyCommand,
  ],
  bisect: [
    "Find the first commit that fails a suite's gates or checks.",
    async () => (await import('./commands/bisect.ts')).bisectCommand,
  ],
  report: ['Print results.', async () => (await report()).reportCommand],
  import: ['Add results to the store.', async () => (await report()).importCommand],
  dashboard: [
    'Browse the store.',
    async () => (await import('./commands/dashboard.ts')).dashboardCommand,
  ],
  builds: ['The checkouts and builds of other commits that are kept.'],
  'builds list': ['Show them.', async () => (await builds()).listCommand],
  'builds clear': ['Remove those that no run is using.', async () => (await builds()).clearCommand],
  jobs: ['Follow a run that was sent to a cluster.'],
  'jobs status': ['Show how its jobs stand.', async () => (await jobs()).statusCommand],
  'jobs collect': [
    'Wait for its jobs, and report as run does.',
    async () => (await jobs()).collectCommand,
  ],
  'jobs cancel': [
    'End its jobs. What they measured is kept.',
    async () => (await jobs()).cancelCommand,
  ],
  'jobs work': ['', async () => (await jobs()).workCommand],
  'jobs shard': ['', async () => (await jobs()).shardCommand],
  ci: ['The steps of a GitHub workflow.'],
  'ci resolve': [
    "Decide whether the workflow's event may start a run, and pin its commit.",
    async () => (await github()).resolveCommand,
  ],
  'ci matrix': ['Print a matrix of jobs.', async () => (await ciJobs()).matrixCommand],
  'ci merge': [
    "Make one run of the jobs' runs. What is missing has failed.",
    async () => (await ciJobs()).mergeCommand,
  ],
  'ci report': [
    'Write the step summary, post a check, and keep one comment up to date.',
    async () => (await github()).reportCommand,
  ],
  'ci reuse': [
    'Find the workflow run that /reuse-sweep-run named for a merged commit.',
    async () => (await github()).reuseCommand,
  ],
  'ci prepare': ['', async () => (await pipeline()).prepareCommand],
  'ci job': ['', async () => (await pipeline()).jobCommand],
  compat: ["Take another tool's flags, and print what it does."],
  'compat vllm': ['Stand in for vllm bench serve.', async () => (await dropIns()).vllmCommand],
  'compat genai-bench': [
    'Stand in for genai-bench benchmark.',
    async () => (await dropIns()).genaiBenchCommand,
  ],
  'compat inferencex': ["Stand in for InferenceX's tooling."],
  'compat inferencex bench': [
    'Stand in for its benchmark_serving.py.',
    async () => (await dropIns()).inferencexCommand,
  ],
  'compat inferencex agentic': [
    "Stand in for its replay of agents' sessions.",
    async () => (await import('./commands/inferencex-agentic.ts')).agenticCommand,
  ],
  'compat inferencex full-sweep': [
    'Print the matrix of all configs that match.',
    async () => (await inferencex()).fullSweepCommand,
  ],
  'compat inferencex test-config': [
    'Print the matrix of chosen configs.',
    async () => (await inferencex()).testConfigCommand,
  ],
  'compat inferencex changelog': [
    "Print the jobs for a changelog's new entries.",
    async () => (await inferencex()).changelogCommand,
  ],
  sim: ['Serve a simulated engine.', async () => (await import('./commands/sim.ts')).simCommand],
};

/** Resolves to the exit code. */
export async function runProgram(args: string[]): Promise<number> {
  const root = new Program('tokendyno')
    .description('Benchmarks LLM inference servers and says whether the numbers can be trusted.')
    .version(VERSION)
    .exitOverride()
    .configureOutput({ outputError: () => {} });

  let exitCode = 0;
  let savesFailure: Program | undefined;
  const asked = `${args.filter((word) => word !== 'help').join(' ')} `;
  const programs = new Map<string, Program>();
  for (const [path, [summary, load]] of Object.entries(COMMANDS)) {
    const [, parent = '', name = path] = /^(.*) (\S+)$/.exec(path) ?? [];
    const program = (programs.get(parent) ?? root)
      .command(name, { hidden: !summary })
      .description(summary);
    programs.set(path, program);
    if (!load || !asked.startsWith(`${path} `)) continue;
    const definition = await load();
    if (definition.savesFailure) savesFailure = program;
    configure(program, definition, COMMON_OPTIONS[path]).action(async () => {
      try {
        exitCode = await definition.run(
          readFlags(definition.options, program.opts()),
          program.args,
          args,
        );
      } catch (error) {
        if (error instanceof StoreError && error.run && 'resume' in definition.options)
          error.message += ` To go on from there, add --resume ${error.run}.`;
        throw error;
      }
    });
  }
  await root.parseAsync(args, { from: 'user' }).catch(async (error: unknown) => {
    if (savesFailure && process.env.GITHUB_RUN_ID)
      (await import('./workflow.ts')).leaveFailure(error, args, savesFailure.opts().out);
    throw error;
  });
  return exitCode;
}

function configure(
  program: Program,
  { argument, options, epilogue, parser, refusedFlags, foreignWords }: Command,
  common: string[] = [],
): Program {
  if (argument) program.argument(...argument);
  if (foreignWords)
    program.addArgument(
      new Argument('[words...]', "The other tool's subcommand.").choices(foreignWords),
    );
  if (epilogue) program.addHelpText('after', `\n${epilogue}`);
  for (const name of new Set([...common, ...Object.keys(options)])) {
    const declared = options[name];
    if (!declared) continue;
    const heading = common.includes(name) ? 'Common options' : (declared.heading ?? 'Options');
    for (const flag of flagsFor(name, declared)) program.addOption(flag.helpGroup(`${heading}:`));
  }

  if (parser) {
    const known = program.options.flatMap(({ long }) => long ?? []);
    const parse = program.parseOptions.bind(program);
    program.parseOptions = (words) =>
      parse(words.map((word) => spellOut(word, known, { parser, refusedFlags })));
  }
  return program;
}
