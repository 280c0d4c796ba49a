/** Derives a command's flags from its options, and reads them back as options. */

import { Option as Flag } from 'commander';
import { UsageError } from '../core/base/errors.ts';
import type { Option, Options, Parsed } from '../core/options/option.ts';
import { helpOf, parseOptions } from '../core/options/option.ts';
import { kebabCase } from '../core/options/validate.ts';
import { FLAG_SYNTAX, type FlagSyntax } from '../core/options/values.ts';
import type { Command } from './command.ts';

function syntaxOf({ parse }: Option): FlagSyntax {
  return FLAG_SYNTAX.get(parse) ?? { value: '<value>' };
}

function flagOf(name: string, declared: Option | undefined): string {
  return `--${declared?.flag ?? kebabCase(name)}`;
}

/** A switch that is on by default has only its `--no-` form, and one whose default depends has both. */
export function flagsFor(name: string, declared: Option): Flag[] {
  const { choices, isRepeatable, value } = syntaxOf(declared);
  const own = flagOf(name, declared);
  const negated = own.replace('--', '--no-');
  if (!value && declared.default === true) return [new Flag(negated, declared.help)];

  const notes = [choices && `One of ${choices.join(', ')}.`, isRepeatable && 'Repeatable.'];
  const help = helpOf({ ...declared, help: [declared.help, ...notes].filter(Boolean).join(' ') });
  if (!value)
    return [
      new Flag(own, help),
      ...(declared.otherwise ? [new Flag(negated, 'The opposite.')] : []),
    ];
  const flag = new Flag(`${own} ${declared.value ?? value}`, help);
  return [
    isRepeatable ? flag.argParser((word, earlier: string[] = []) => [...earlier, word]) : flag,
  ];
}

/** `given` is what Commander has read. */
export function readFlags<Table extends Options>(
  options: Table,
  given: Record<string, unknown>,
): Parsed<Table> {
  const written: Record<string, unknown> = {};
  const implied = {};
  for (const [name, declared] of Object.entries(options)) {
    const words = given[declared.flag ?? name];
    if (words === undefined) continue;
    const { read } = syntaxOf(declared);
    try {
      written[name] = read ? read([words].flat().map(String)) : words;
    } catch (error) {
      throw error instanceof UsageError
        ? new UsageError(`${flagOf(name, declared)}: ${error.message}`)
        : error;
    }
    Object.assign(implied, declared.implies);
  }
  return parseOptions(options, { ...written, ...implied }, (name) => flagOf(name, options[name]));
}

/** The tools that the drop-ins replace lack these, so they never make a short form ambiguous. */
const OWN_FLAGS = ['--out', '--force', '--json'];

/** Python's argparse takes underscores for hyphens, and any start of a name that is unique. */
export function spellOut(
  word: string,
  taken: string[],
  { parser, refusedFlags = {} }: Pick<Command, 'parser' | 'refusedFlags'>,
): string {
  const [, written, value = ''] = /^(--[^=]+)(=.*)?$/s.exec(word) ?? [];
  if (!written || written === '--help') return word;
  const isLenient = parser === 'argparse';
  const name = isLenient ? written.replaceAll('_', '-') : written;
  const known = [...taken, ...Object.keys(refusedFlags)];
  const longer = known.filter((flag) => isLenient && flag.startsWith(name));
  const theirs = longer.filter((flag) => !OWN_FLAGS.includes(flag));
  const [match, ...others] = known.includes(name) ? [name] : theirs.length > 0 ? theirs : longer;
  if (!match) throw new UsageError(`${written} is not supported. --help lists the flags that are.`);
  if (others.length > 0)
    throw new UsageError(`${written} could be ${[match, ...others].join(' or ')}.`);
  if (refusedFlags[match])
    throw new UsageError(`${match} is not supported: ${refusedFlags[match]}.`);
  return match + value;
}
