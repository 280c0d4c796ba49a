/** Reads an engine's version from what its `version` command prints. */

const TIME_OF_DAY = /\d\d:\d\d:\d\d/;
/** The second form is glog's, which PyTorch uses: the level's initial, and then the date. */
const LEVEL = /\b(DEBUG|INFO|WARN(ING)?|ERROR|[IWE]\d{3,4})\b/;
const RECORD_HEAD = /^.*?\d\d:\d\d:\d\d(?:[^\]]*\]|\S*)\s*/;

/** A log record has a time, and often a process id, so it differs from one call to the next. */
function isLogRecord(line: string): boolean {
  return TIME_OF_DAY.test(line) && LEVEL.test(line);
}

/**
 * Stdout comes first, since Python engines warn on stderr. llama.cpp prints its version only on
 * stderr, and vLLM may log on stdout.
 */
export function versionIn(stdout: string[], all: string[]): string {
  const plain = [stdout, all].map((lines) => lines.filter((line) => !isLogRecord(line)));
  const lines = plain.find(({ length }) => length > 0);
  return (lines ?? all.map((line) => line.replace(RECORD_HEAD, ''))).join('\n');
}

export function isSameVersion(a = '', b = ''): boolean {
  return a === b || isAmongLogs(a, b) || isAmongLogs(b, a);
}

/** Earlier releases stored all that the command printed. Only such a version has log records. */
function isAmongLogs(version: string, stored: string): boolean {
  const printed = stored.split('\n');
  const lines = versionIn([], version.split('\n')).split('\n');
  return printed.some(isLogRecord) && lines.every((line) => printed.includes(line));
}
