/** Reads the variables and flags that a shell script sets, without running it. */

/** A name that is set in several places has a value for each. */
export type Settings = Map<string, string[]>;

export interface Reading {
  settings: Settings;
  /** These are the words that belong to no setting. */
  rest: string[];
}

const HEREDOC = /(?<!<)<<-?[ \t]*["']?([A-Za-z_]\w*)["']?(.*)\n((?:.*\n)*?)\t*\1$/gm;
const COMMENT = /#.*/;
const OPERATOR = /\d?[<>]+&?|[\n;&|()]/;
const WORD =
  /(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\{[^}\n]*\}|\$\((?:[^()\n]|\([^()\n]*\))*\)|[^\s;&|()<>\\])+/;
const CONDITION = /\[\[ .*? \]\]/;
const TOKEN = new RegExp(
  `${COMMENT.source}|(${OPERATOR.source})|(${CONDITION.source}|${WORD.source})`,
  'g',
);
/** An array of plain words, such as sizes, is one value. Any other is read for its flags. */
const PLAIN_ARRAY = /(?<=\w\+?=)\(((?:\s*\w[\w.,:/-]*(?![\w.,:/-]))+)\s*\)/g;
const ARRAY_START = /^[A-Za-z_]\w*\+?=$/;

const ASSIGNMENT = /^([A-Za-z_]\w*)\+?=(.*)$/s;
const FLAG = /^(--?[A-Za-z][\w.-]*)(?:=(.*))?$/s;
/** A quoted text with a long flag or an export in it is a command, or a part of one. */
const HOLDS_FLAGS = /(^|\s)--[a-z]|^\s*export \w+=/im;
/** A script may write an engine's YAML or JSON config. */
const CONFIG_LINE = /^\s*"?([\w.-]+)"?: +(\S.*?),?$/;
const KEYWORD = /^(if|elif|while|until|then|else|do|!|\{|export|local|readonly)$/;
/** The flags of these commands configure no server. */
const HOUSEKEEPING =
  /^(\[\[ .*|\[\[?|test|set|declare|echo|printf|read|trap|kill|wait|command|mkdir|rm|cp|mv|ln|ls|find|sort|grep|sed|awk|cut|head|tail|tee)$/;

export function readShell(
  text: string,
  into: Reading = { settings: new Map(), rest: [] },
): Reading {
  const bodies: string[] = [];
  const script = text.replace(/\r\n/g, '\n').replace(HEREDOC, (_, _name, after, body) => {
    bodies.push(body);
    return after;
  });

  let words: string[] = [];
  const joined = script
    .replace(/\\\n/g, '')
    .replace(PLAIN_ARRAY, (_, items: string) => `'${items.trim()}'`);
  for (const [, operator, word] of `${joined}\n`.matchAll(TOKEN)) {
    if (word) words.push(word);
    if (!operator) continue;
    if (operator === '(' && ARRAY_START.test(words.at(-1) ?? '')) words.pop();
    readCommand(words, into);
    words = [];
  }
  for (const body of bodies) {
    const others = body.split('\n').filter((line) => {
      const [, name, value = ''] = CONFIG_LINE.exec(line) ?? [];
      if (name) set(into.settings, name, unquoted(value));
      return !name;
    });
    readShell(others.join('\n'), into);
  }
  return into;
}

export function set(settings: Settings, name: string, value: string): void {
  if (!settings.has(name)) settings.set(name, []);
  settings.get(name)?.push(value);
}

function readCommand(written: string[], into: Reading): void {
  const start = written.findIndex((word) => !KEYWORD.test(word));
  const words = start < 0 ? [] : written.slice(start).map(unquoted);
  const isHousekeeping = HOUSEKEEPING.test(words[0] ?? '');
  for (let at = 0; at < words.length; at++) {
    const word = String(words[at]);
    const [, variable, value = ''] = ASSIGNMENT.exec(word) ?? [];
    const [, flag, attached] = FLAG.exec(word) ?? [];
    if (isHousekeeping && words[0] !== 'declare') into.rest.push(word);
    else if (variable && HOLDS_FLAGS.test(value)) readQuoted(value, into);
    else if (variable) set(into.settings, variable, value);
    else if (/^(-e|--env)$/.test(word) && ASSIGNMENT.test(words[at + 1] ?? '')) continue;
    else if (flag && !isHousekeeping) {
      const values = attached === undefined ? valuesAfter(words, at) : [];
      set(into.settings, flag, attached ?? (values.join(' ') || 'true'));
      at += values.length;
    } else if (/\s/.test(word) && HOLDS_FLAGS.test(word)) readQuoted(word, into);
    else into.rest.push(word);
  }
}

/** A text that is still one word is not read again, or the reading would never end. */
function readQuoted(text: string, into: Reading): void {
  const command = /^\$\((.*)\)$/s.exec(text)?.[1] ?? text;
  if (command.match(WORD)?.[0] === text && !FLAG.test(text)) into.rest.push(text);
  else readShell(command, into);
}

/** A flag takes the next word, and any numbers after it. The command of `-c 'command'` is read by itself. */
function valuesAfter(words: string[], flagAt: number): string[] {
  const first = words[flagAt + 1];
  if (first === undefined) return [];
  if (FLAG.test(first) || HOLDS_FLAGS.test(first) || /\[[@*]\]\}$|^\$[@*]$/.test(first)) return [];
  let end = flagAt + 2;
  while (/^-?[\d.]+$/.test(words[end] ?? '')) end++;
  return words.slice(flagAt + 1, end);
}

function unquoted(word: string): string {
  return word.replace(
    /\\(.)|'([^']*)'|"((?:\\.|[^"\\])*)"/gs,
    (_, escaped?: string, single?: string, double?: string) =>
      escaped ?? single ?? String(double).replace(/\\(["\\$])/g, '$1'),
  );
}
