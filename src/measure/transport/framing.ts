/** Parses an HTTP/1.x response. Body bytes are passed on during the read that brought them. */

export interface ResponseHead {
  status: number;
  /** The names are in lower case. */
  headers: Map<string, string>;
  keepAlive: boolean;
}

export interface ResponseListener {
  onHead(head: ResponseHead): void;
  onBody(bytes: Buffer, start: number, end: number, readAt: number): void;
}

export class FramingError extends Error {}

type State =
  | 'status-line'
  | 'header'
  | 'sized-body'
  | 'body-until-close'
  | 'chunk-size'
  | 'chunk-extension'
  | 'chunk-data'
  | 'chunk-end'
  | 'trailer'
  | 'complete';

const MAX_HEAD_BYTES = 256 * 1024;
const LF = 10;
const CR = 13;

export class ResponseParser {
  readonly #listener: ResponseListener;
  #state: State = 'status-line';
  #head: ResponseHead = { status: 0, headers: new Map(), keepAlive: false };
  #line = '';
  #lastHeader = '';
  #headBytes = 0;
  /** The bytes left in the body or chunk. It is -1 until the first digit of a chunk's size is read. */
  #remaining = 0;

  constructor(listener: ResponseListener) {
    this.#listener = listener;
  }

  get isComplete(): boolean {
    return this.#state === 'complete';
  }

  /** Whether the body has no declared length, so that closing the connection ends it properly. */
  get endsAtClose(): boolean {
    return this.#state === 'body-until-close';
  }

  feed(bytes: Buffer, length: number, readAt: number): void {
    let at = 0;
    while (at < length) {
      switch (this.#state) {
        case 'chunk-size':
          at = this.#readChunkSize(bytes, at, length);
          break;
        case 'chunk-data':
          at = this.#readCounted(bytes, at, length, readAt, 'chunk-end');
          break;
        case 'chunk-end':
          this.#readChunkEnd(bytes[at++]);
          break;
        case 'chunk-extension':
          if (bytes[at++] === LF) this.#state = this.#remaining > 0 ? 'chunk-data' : 'trailer';
          break;
        case 'sized-body':
          at = this.#readCounted(bytes, at, length, readAt, 'complete');
          break;
        case 'body-until-close':
          this.#listener.onBody(bytes, at, length, readAt);
          return;
        case 'complete':
          // Extra bytes would be read as the next response, so the connection is not reused.
          this.#head.keepAlive = false;
          return;
        default:
          at = this.#readLine(bytes, at, length);
      }
    }
  }

  #readChunkSize(bytes: Buffer, start: number, length: number): number {
    for (let at = start; at < length; at++) {
      const digit = hexValue(bytes[at] as number);
      if (digit < 0) {
        if (this.#remaining < 0) throw new FramingError('a chunk does not start with its size');
        this.#state = 'chunk-extension';
        return at;
      }
      this.#remaining = Math.max(this.#remaining, 0) * 16 + digit;
    }
    return length;
  }

  #readCounted(bytes: Buffer, start: number, length: number, readAt: number, next: State): number {
    const end = Math.min(length, start + this.#remaining);
    this.#remaining -= end - start;
    if (this.#remaining === 0) this.#state = next;
    this.#listener.onBody(bytes, start, end, readAt);
    return end;
  }

  #readChunkEnd(byte: number | undefined): void {
    if (byte === LF) this.#expectChunk();
    else if (byte !== CR) throw new FramingError('a chunk is longer than its size');
  }

  #expectChunk(): void {
    this.#state = 'chunk-size';
    this.#remaining = -1;
  }

  #readLine(bytes: Buffer, start: number, length: number): number {
    let end = start;
    while (end < length && bytes[end] !== LF) end++;

    this.#headBytes += end - start + 1;
    if (this.#headBytes > MAX_HEAD_BYTES) {
      throw new FramingError(`the headers are over the limit of ${MAX_HEAD_BYTES / 1024} KiB`);
    }
    this.#line += bytes.toString('latin1', start, end);
    if (end === length) return end;

    const line = this.#line.trim();
    const isFolded = this.#line[0] === ' ' || this.#line[0] === '\t';
    this.#line = '';
    if (this.#state === 'status-line') this.#onStatusLine(line);
    else if (isFolded) this.#unfold(line);
    else if (this.#state === 'header') this.#onHeader(line);
    else if (line === '') this.#state = 'complete';
    return end + 1;
  }

  #onStatusLine(line: string): void {
    // Some servers end a body with a line break that its length does not count.
    if (line === '') return;
    const [, minorVersion, status] = /^HTTP\/1\.([01]) (\d{3})/.exec(line) ?? [];
    if (!status) throw new FramingError('the answer is not HTTP/1.0 or HTTP/1.1');
    this.#head = { status: Number(status), headers: new Map(), keepAlive: minorVersion === '1' };
    this.#state = 'header';
  }

  #onHeader(line: string): void {
    if (line === '') {
      this.#onHeadEnd();
      return;
    }
    const colon = line.indexOf(':');
    if (colon < 1) throw new FramingError('a header has no name');
    this.#lastHeader = line.slice(0, colon).toLowerCase();
    this.#head.headers.set(this.#lastHeader, line.slice(colon + 1).trim());
  }

  /** A line that starts with a blank continues the header before it (RFC 9112, section 5.2). */
  #unfold(line: string): void {
    const { headers } = this.#head;
    const start = this.#state === 'header' ? headers.get(this.#lastHeader) : undefined;
    if (start !== undefined) headers.set(this.#lastHeader, `${start} ${line}`.trim());
  }

  #onHeadEnd(): void {
    const head = this.#head;
    if (head.status < 200) {
      this.#state = 'status-line';
      return;
    }

    const hasNoBody = head.status === 204 || head.status === 304;
    const declaredLength = hasNoBody ? '0' : head.headers.get('content-length');
    if (!hasNoBody && /chunked$/i.test(head.headers.get('transfer-encoding') ?? '')) {
      this.#expectChunk();
    } else if (declaredLength === undefined) {
      this.#state = 'body-until-close';
    } else if (/^\d+$/.test(declaredLength)) {
      this.#remaining = Number(declaredLength);
      this.#state = this.#remaining > 0 ? 'sized-body' : 'complete';
    } else {
      throw new FramingError('the Content-Length is not a number');
    }

    if (this.endsAtClose || /close/i.test(head.headers.get('connection') ?? '')) {
      head.keepAlive = false;
    }
    this.#listener.onHead(head);
  }
}

function hexValue(byte: number): number {
  if (byte >= 48 && byte <= 57) return byte - 48;
  const lowerCase = byte | 32;
  return lowerCase >= 97 && lowerCase <= 102 ? lowerCase - 87 : -1;
}
