import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { KnownSecrets } from '../../core/base/known-secrets.ts';
import { FirstError } from './first-error.ts';
import { Log } from './log.ts';

/** These are lines of what vLLM 0.36.0 logged when `top_p` killed it, without their folders. */
const VLLM_CRASH = readFileSync(
  new URL('../../../test/fixtures/logs/vllm-crash.txt', import.meta.url),
  'utf8',
);
const VLLM_START = VLLM_CRASH.slice(0, VLLM_CRASH.indexOf('INFO:     Application startup'));
const SHUTDOWN = 'INFO:     Shutting down\n'.repeat(25);

const traceback = (last, prefix = '') =>
  [
    'Traceback (most recent call last):',
    '  File "worker.py", line 3, in step',
    '    check(x)  # CUDA error or out of memory',
    last,
  ]
    .map((line) => prefix + line)
    .join('\n');

function logOf(text, env = {}) {
  const file = { name: 'logs/s.log', write() {}, close() {} };
  const log = new Log(file, new KnownSecrets().collect({ env }).echoes);
  log.write(text);
  return log;
}

const causeIn = (log) => /first error in \S+:\n(.*)\nThe end of/s.exec(log.describeEnd())?.[1];

test("a crash of vLLM is quoted with its worker's exception", () => {
  expect(causeIn(logOf(VLLM_CRASH))).toMatch(
    /^\(Worker .* AttributeError: '_OpNamespace' '_C' object has no attribute 'cpu_topk_topp_exact'$/,
  );
});

test.each([
  'CUDA error: an illegal memory access was encountered',
  'ggml_backend_cuda_buffer_type_alloc_buffer: cudaMalloc failed: out of memory',
  '0.00.487.267 E ggml_aligned_malloc: insufficient memory (attempted to allocate 21976.88 MB)',
  '/src/ggml.c:1730: GGML_ASSERT(view_src == NULL) failed',
  "terminate called after throwing an instance of 'std::bad_alloc'\n  what():  std::bad_alloc",
  'libc++abi: terminating due to uncaught exception of type std::length_error: vector',
  'panic: runtime error: index out of range [3] with length 3',
  'fatal error: concurrent map writes',
  "thread 'main' panicked at src/main.rs:2:5:\ncalled `Option::unwrap()` on a `None` value",
  'Fatal Python error: Segmentation fault',
  '(EngineCore pid=7) ERROR 01-02 03:04:05 [multiproc_executor.py:403] Worker proc VllmWorker-0 died unexpectedly (exit code: -9), shutting down executor.',
  '[rank0]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB',
])('%j is quoted as the cause, and not the errors around it', (cause) => {
  const log = logOf(`${VLLM_START}${cause}\n${traceback('RuntimeError: gone')}\n${SHUTDOWN}`);
  expect(causeIn(log)).toBe(cause);
});

test.each([
  ['AssertionError', ''],
  ['_queue.Empty', ''],
  ['zmq.error.Again: Resource temporarily unavailable', '[rank1]: '],
  ['ValueError: no block', '(EngineCore pid=7) ERROR 01-02 03:04:05 [core.py:9] '],
])('a traceback is quoted by its last line, %j', (last, prefix) => {
  expect(causeIn(logOf(`${traceback(last, prefix)}\n${SHUTDOWN}`))).toBe(prefix + last);
});

test.each([
  ["vLLM's errors about Triton", VLLM_START],
  ['a traceback that is only a warning', traceback('OSError: x', 'WARNING 01-02 03:04:05 [a] ')],
  ["llama.cpp's warning", '0.00.442.171 W ggml_cuda_host_malloc: failed to allocate pinned memory'],
  ['a logged prompt', 'INFO 01-02 03:04:05 prompt: "why is my GPU out of memory?"'],
])('no cause is made of %s', (_, text) => {
  expect(causeIn(logOf(`${text}\n${SHUTDOWN}`))).toBeUndefined();
});

test('a failed import is the cause only if nothing else failed', () => {
  const log = logOf(`${traceback("ModuleNotFoundError: No module named 'triton'")}\n${SHUTDOWN}`);
  expect(causeIn(log)).toBe("ModuleNotFoundError: No module named 'triton'");
  log.write(`${traceback('MemoryError')}\n${SHUTDOWN}`);
  expect(causeIn(log)).toBe('MemoryError');
});

test('an error that the server outlived by minutes is not the cause of its crash', () => {
  const error = new FirstError();
  const times = { 'KeyError: a': 0, 'KeyError: b': 120_000, 'KeyError: c': 121_000 };
  for (const [line, at] of Object.entries(times)) error.read(line, line, at);
  expect(error.lines).toEqual(['KeyError: b']);
});

test('a secret in the first error is blanked', () => {
  const log = logOf(`KeyError: made-up-4711\n${SHUTDOWN}`, { HF_TOKEN: 'made-up-4711' });
  expect(causeIn(log)).toMatch(/^KeyError: /);
  expect(log.describeEnd()).not.toContain('4711');
});
