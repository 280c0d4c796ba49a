/** Evaluates a workflow's expressions with GitHub's own library. */

import { data, Evaluator, Lexer, Parser } from '@actions/expressions';

const STATUS_FUNCTIONS = ['always', 'success', 'failure', 'cancelled'];

/** As on GitHub, naming a context that is not given is an error. */
function evaluate(expression, contexts, status = 'success') {
  const functions = STATUS_FUNCTIONS.map((name) => ({
    name,
    minArgs: 0,
    maxArgs: 0,
    call: () => new data.BooleanData(name === 'always' || name === status),
  }));
  const { tokens } = new Lexer(expression).lex();
  return new Evaluator(
    new Parser(tokens, Object.keys(contexts), functions).parse(),
    JSON.parse(JSON.stringify(contexts), data.reviver),
    new Map(functions.map((one) => [one.name, one])),
  ).evaluate();
}

const EXPRESSION = /\$\{\{(.*?)\}\}/gs;

export const textOf = (text, contexts) =>
  String(text).replace(EXPRESSION, (_, inner) => evaluate(inner, contexts).coerceString());

export const textsOf = (map = {}, contexts) =>
  Object.fromEntries(Object.entries(map).map(([name, text]) => [name, textOf(text, contexts)]));

/** A text that is one expression gives that expression's value, of any type. */
export function dataOf(written, contexts) {
  if (typeof written !== 'string') return written;
  return JSON.parse(evaluate(`toJSON(${written.slice(3, -2)})`, contexts).coerceString());
}

/** `status` is how the earlier steps, or the needed jobs, have ended. */
export function isDue(condition = 'true', contexts, status) {
  const hasStatus = STATUS_FUNCTIONS.some((name) => condition.includes(`${name}()`));
  const whole = hasStatus ? condition : `success() && (${condition})`;
  return evaluate(`!!(${whole})`, contexts, status).value;
}
