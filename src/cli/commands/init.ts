import { createInterface } from 'node:readline/promises';
import { KnownSecrets } from '../../core/base/known-secrets.ts';
import { printable } from '../../core/format/text.ts';
import { parseOptions } from '../../core/options/option.ts';
import { sharedAt } from '../../core/options/shared.ts';
import type { Diagnosis } from '../../core/schema/diagnosis.ts';
import { init } from '../../integrations/init/init.ts';
import { INIT, type InitOptions } from '../../integrations/init/options.ts';
import { doctor } from '../../run/doctor/doctor.ts';
import { command, json } from '../command.ts';
import { EXIT, Interruption } from '../exit.ts';
import { withProgress } from '../measuring.ts';
import { hideInErrors } from '../report-error.ts';
import { print, printJson } from '../terminal.ts';

async function ask(question: string): Promise<string | undefined> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D close the interface, and would leave the question open.
  const closed = new Promise<never>((_, reject) =>
    terminal.once('close', () => reject(new Interruption(EXIT.SIGINT, 'nothing was written.'))),
  );
  const answered = terminal.question(`${question}: `).catch(() => closed);
  try {
    return (await Promise.race([answered, closed])).trim() || undefined;
  } catch (error) {
    process.stderr.write('\n');
    throw error;
  } finally {
    terminal.close();
  }
}

async function diagnose(options: InitOptions): Promise<Diagnosis> {
  const defaults = parseOptions(sharedAt('doctor'), {});
  const { result } = await withProgress((context) => doctor({ ...defaults, ...options }, context));
  const { engine, model, url } = result;
  const name = [engine.name ?? 'a server', engine.version].filter(Boolean).join(' ');
  process.stderr.write(`${printable(`Found ${name} with ${model} at ${url}.`)}\n`);
  return result;
}

export const initCommand = command({
  argument: ['[suite]', 'The file to write. (default: suite.yaml)'],
  options: { ...INIT, json },
  epilogue: `On a terminal it asks for what the flags leave open.

Examples:
  tokendyno init --url http://127.0.0.1:8000
  tokendyno init --engine vllm --model Qwen/Qwen3-8B
  tokendyno init --setup make --command 'build/server --port "$PORT"' --workflow`,
  async run({ json, ...options }, [file = 'suite.yaml']) {
    const secrets = hideInErrors(new KnownSecrets(process.env)).collect(options);
    const hasTerminal = process.stdin.isTTY && process.stderr.isTTY;
    const written = await init(file, options, {
      secrets,
      diagnose,
      ask: hasTerminal ? ask : undefined,
    });

    if (json) printJson(written);
    else {
      const { files, notes, next } = written;
      const lines = [`Wrote ${files.join(' and ')}.`, ...notes, '', 'Next:'];
      print([...lines, ...next.map((line) => `  ${line}`)].map(printable).join('\n'));
    }
    return EXIT.ok;
  },
});
