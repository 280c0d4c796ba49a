/**
 * Takes a stored message apart. By convention its first sentence is the observation, its last is what
 * to try, and any further lines quote a log.
 */

import { excerpt } from '../../../core/format/text.ts';
import { FirstError } from '../../../measure/server/first-error.ts';
import type { Statement } from './subject.ts';

const MAX_SENTENCE = 240;
const MAX_LOG_LINE = 160;

const QUOTE = / ?The (end of|first error in|line in) ([^:]+):$/;
/** Loggers put the process, the level, the time and the source file before a line. */
const LOG_PREFIX =
  /^(\([^)]*\) +|\[[^\]]*\]:? +|(ERROR|CRITICAL|FATAL):? +|\d[\d:.,TZ/-]{4,} +(E +)?)+/;
/** A sentence that starts with one of these, or has one after a lead-in, says what to do. */
const IMPERATIVE =
  /(^|[,;] (so |or )?)(Add|Ask|Check|Choose|Fix|Force|Give|Install|Look|Lower|Measure|Mend|Name|Publish|Put|Raise|Record|Run|Set|Start|Stop|Take|Try|Turn|Use|Wait|Widen) /i;

/** A sentence may also start with a flag, or with a metric's name, such as `ttft_ms`. */
const BETWEEN_SENTENCES = /(?<=\.) (?=[A-Z]|--|[a-z\d]+_)/;

function sentencesOf(message: string): string[] {
  const [prose = ''] = message.split('\n');
  return prose
    .replace(QUOTE, '')
    .split(BETWEEN_SENTENCES)
    .map((sentence) => excerpt(sentence, MAX_SENTENCE));
}

export function adviceIn(message: string): string | undefined {
  return sentencesOf(message)
    .slice(1)
    .findLast((sentence) => IMPERATIVE.test(sentence));
}

/** Finds the line that matters, which is the first error if there is one, and else the last line. */
function quotedIn(message: string): { line: string; log: string } | undefined {
  const [prose = '', ...rest] = message.split('\n');
  const [, part, log] = QUOTE.exec(prose) ?? [];
  if (!log) return undefined;

  const end = rest.findIndex((line) => QUOTE.test(line));
  const lines = end < 0 ? rest : rest.slice(0, end);
  const error = new FirstError();
  for (const line of lines) error.read(line, line, 0);
  const chosen = part !== 'end of' ? lines : error.lines.length > 0 ? error.lines : lines.slice(-1);
  const line = chosen.map((one) => one.replace(LOG_PREFIX, '')).join(' ');
  return { line: excerpt(line, MAX_LOG_LINE), log };
}

export function statementOf(message: string): Statement {
  const [first = ''] = sentencesOf(message);
  const observation = first
    .replace(/^Trials? [\d, and]+: |\.$/g, '')
    .replace(/^(A\b|[A-Z](?=[a-z]+\b(?![-_.:\d])))/, (letter) => letter.toLowerCase());
  const quoted = quotedIn(message);
  return {
    clause: quoted ? `${observation}, and its log says "${quoted.line}"` : observation,
    next: adviceIn(message),
    log: quoted?.log,
  };
}
