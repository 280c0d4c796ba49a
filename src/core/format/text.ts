import stripAnsi from 'strip-ansi';

/** Removes the escape sequences and control characters that could control a terminal. Line breaks are kept. */
export function printable(text: string): string {
  return stripAnsi(text).replace(/[^\P{Cc}\n]|\p{Bidi_Control}/gu, ' ');
}

/** Gives a message without the lines of a log that it quotes. The words that led into them point to the log instead. */
export function headlineOf(message: string): string {
  const [prose = ''] = message.split('\n');
  return prose.replace(/\bThe (?:end of|first error in|line in) ([^:]+):$/, 'See $1.');
}

/** Shortens a text to one printable line of at most `maxLength` characters. */
export function excerpt(text: string, maxLength: number): string {
  const line = printable(text).replace(/\s+/g, ' ').trim();
  return line.length > maxLength ? `${line.slice(0, maxLength - 1)}…` : line;
}
