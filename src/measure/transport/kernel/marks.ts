/** The memory in which the watching thread notes arrivals, and from which a load thread takes them. */

/** The socket had received `received` bytes in `segments` segments, the last of them at `stampMs`. */
export interface Mark {
  received: number;
  segments: number;
  stampMs: number;
}

/** Descriptors from this one on are not watched. Pages that are never written take no memory. */
export const MAX_FD = 65_536;

/** A reply's head and its role may come before its first token, and one more event may follow. */
const MARKS_PER_FD = 4;
const FIELDS = 3;
const STOPPED = MAX_FD;

export interface SharedMarks {
  counts: Int32Array;
  fields: Float64Array;
}

export function newSharedMarks(): SharedMarks {
  return {
    counts: new Int32Array(new SharedArrayBuffer(4 * (MAX_FD + 1))),
    fields: new Float64Array(new SharedArrayBuffer(8 * MAX_FD * MARKS_PER_FD * FIELDS)),
  };
}

/** The mark is lost if the socket's marks are full, or are taken meanwhile. */
export function addMark({ counts, fields }: SharedMarks, fd: number, mark: Mark): void {
  const count = Atomics.load(counts, fd);
  if (count >= MARKS_PER_FD) return;
  fields.set([mark.received, mark.segments, mark.stampMs], (fd * MARKS_PER_FD + count) * FIELDS);
  Atomics.compareExchange(counts, fd, count, count + 1);
}

export function takeMarks({ counts, fields }: SharedMarks, fd: number): Mark[] {
  const marks: Mark[] = [];
  for (let count = Atomics.load(counts, fd); marks.length < count; ) {
    const at = (fd * MARKS_PER_FD + marks.length) * FIELDS;
    marks.push({
      received: fields[at] as number,
      segments: fields[at + 1] as number,
      stampMs: fields[at + 2] as number,
    });
  }
  Atomics.store(counts, fd, 0);
  return marks;
}

export function stop({ counts }: SharedMarks): void {
  Atomics.store(counts, STOPPED, 1);
}

export function isStopped({ counts }: SharedMarks): boolean {
  return Atomics.load(counts, STOPPED) === 1;
}
