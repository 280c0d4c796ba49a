/**
 * Finds the error that began a crash. The end of a log often has only its consequences, such as the
 * errors of other processes and the steps of a shutdown.
 */

/** Each of these marks the line that gives the cause. */
const FATAL_LINES = [
  // An exception of Python, Java or Node, on its own or after a logger's prefix.
  /(^|[\])] )([a-z_][\w.]*\.)?[A-Z]\w*(Error|Exception)(: |$)/,
  // C++ runtimes, assertions of C and ggml, and glog's checks.
  /terminate called |terminating (due to|with) uncaught|Assertion .* failed|GGML_ASSERT\(|Check failed: /,
  /\b(CUDA|HIP|ROCm|NCCL|cuBLAS|cuDNN) (error|failure)\b|CUBLAS_STATUS_\w*(FAILED|ERROR)/i,
  /\bout of memory\b|insufficient memory|cannot allocate memory|failed to allocate|memory allocation of .* failed/i,
  // vLLM and SGLang on a worker that was killed, as for lack of memory. Their exceptions only follow from it.
  /\bdied unexpectedly\b|\bcrashed with exit code\b/,
  // Go and Rust.
  /^(panic|fatal error): |^SIG[A-Z]+: |\bpanicked at /,
  /Fatal Python error|Segmentation fault|Segfault encountered|Illegal instruction|Bus error/,
];

/** A server goes on after what it logs at these levels. glog and llama.cpp write a level as one letter. */
const MILD_LEVEL = /^.{0,60}?\b(DEBUG|INFO|WARN(ING)?)\b|^\[?[IW]\d{3,4} |^[\d.]+ [DIW] /;
/** Engines try optional modules as they start, so any other error is the likelier cause. */
const FAILED_IMPORT = /\b(Import|ModuleNotFound)Error\b/;
/** The message of these is on the next line. */
const CONTINUED = /terminate called after throwing|\bpanicked at .*:$/;

const PYTHON_FRAME = /^(.*?) {2}File ".*", line \d+/;
/** An exception's class may have any name. A group only wraps the exceptions that follow it. */
const PYTHON_EXCEPTION = /^(?!\w*ExceptionGroup)[\w.]*[A-Z][a-z]\w*(: |$)/;

/** A server that logs no further error for this long has got over the last one. */
const RECOVERY_MS = 30_000;
const EXAMINED_LENGTH = 1000;

export class FirstError {
  /** The lines that state the error, as they were logged. */
  lines: string[] = [];
  #lastErrorAt = 0;
  #isContinued = false;
  /** The length of the logger's prefix in the traceback that is being read. */
  #tracebackColumn: number | undefined;

  /** `text` is `line` without its colours. */
  read(line: string, text: string, at: number): void {
    if (this.#isContinued) {
      this.#isContinued = false;
      this.lines.push(line);
      return;
    }
    if (!this.#isError(text.slice(0, EXAMINED_LENGTH))) return;

    const [first] = this.lines;
    const isLikelier = first && FAILED_IMPORT.test(first) && !FAILED_IMPORT.test(text);
    if (!first || isLikelier || at - this.#lastErrorAt > RECOVERY_MS) {
      this.lines = [line];
      this.#isContinued = CONTINUED.test(text);
    }
    this.#lastErrorAt = at;
  }

  /** Call this when the server has shown that it works, since what it logged until then was harmless. */
  forget(): void {
    this.lines = [];
    this.#isContinued = false;
  }

  #isError(text: string): boolean {
    if (MILD_LEVEL.test(text)) return false;
    const prefix = PYTHON_FRAME.exec(text)?.[1];
    if (prefix !== undefined) {
      this.#tracebackColumn = prefix.length;
      return false;
    }

    if (this.#tracebackColumn !== undefined) {
      const rest = text.slice(this.#tracebackColumn);
      // A traceback quotes source code, which may mention any error.
      if (rest.startsWith('    ')) return false;
      if (PYTHON_EXCEPTION.test(rest)) {
        this.#tracebackColumn = undefined;
        return true;
      }
    }
    return FATAL_LINES.some((pattern) => pattern.test(text));
  }
}
