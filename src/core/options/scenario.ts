import { UsageError } from '../base/errors.ts';

export type Length =
  | { kind: 'fixed'; tokens: number }
  | { kind: 'normal'; mean: number; deviation: number }
  | { kind: 'uniform'; min: number; below: number };

/** How long prompts and replies are, in genai-bench's notation. */
export interface Scenario {
  /** This is the normalised spelling, such as `D(100,256)`. */
  name: string;
  input: Length;
  /** A scenario for embeddings or rerank needs no output. */
  output?: Length;
}

const MAX_TOKENS = 10_000_000;
const GRAMMAR = /^([DNU])\((\d+)(?:,(\d+))?\)(?:\/\((\d+),(\d+)\))?$/;

export function parseScenario(text: string): Scenario {
  const name = text.replace(/\s/g, '').toUpperCase();
  if (/^.\(\d+$/.test(name)) {
    throw new UsageError(`"${text}" ends at a comma. Put the scenario in quotes.`);
  }
  const [, form, ...fields] = GRAMMAR.exec(name) ?? [];
  const numbers = fields.filter(Boolean).map(Number);
  const [a = 0, b = 0, c = 0, d = 0] = numbers;
  if (numbers.some((number) => number > MAX_TOKENS)) {
    throw new UsageError(`scenario "${text}" is over the limit of ${MAX_TOKENS} tokens.`);
  }

  const atLeastOne = (tokens: number): number => {
    if (tokens < 1) throw new UsageError(`scenario "${text}" needs lengths of at least 1 token.`);
    return tokens;
  };
  const fixed = (tokens: number): Length => ({ kind: 'fixed', tokens: atLeastOne(tokens) });
  const normal = (mean: number, deviation: number): Length =>
    deviation === 0 ? fixed(mean) : { kind: 'normal', mean: atLeastOne(mean), deviation };
  const uniform = (min: number, below: number): Length => {
    if (min > below) throw new UsageError(`scenario "${text}" has a minimum above its maximum.`);
    return min === below ? fixed(min) : { kind: 'uniform', min: atLeastOne(min), below };
  };

  switch (`${form}${numbers.length}`) {
    case 'D1':
      return { name, input: fixed(a) };
    case 'N2':
      return { name, input: normal(a, b) };
    case 'D2':
      return { name, input: fixed(a), output: fixed(b) };
    case 'N4':
      return { name, input: normal(a, b), output: normal(c, d) };
    case 'U4':
      return { name, input: uniform(a, b), output: uniform(c, d) };
    case 'U2':
      return { name, input: uniform(1, atLeastOne(a)), output: uniform(1, atLeastOne(b)) };
    default:
      throw new UsageError(
        `"${text}" is not a scenario. Write D(input,output), N(mean,sd)/(mean,sd) or U(min,max)/(min,max).`,
      );
  }
}
