import type { Command } from 'commander';

/** Takes a command's exit code. */
export type Exit = (code: number) => void;

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function withOutputFlags(command: Command): Command {
  return command
    .optionsGroup('Output:')
    .option('--out <dir>', 'the store (default: results)')
    .option('--json', 'print the run as JSON')
    .option('--strict', 'exit 3 on suspect cells too');
}
