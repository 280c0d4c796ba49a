import { expect, test } from 'vitest';
import { parseScrape, totalOf } from '../transport/prometheus.ts';
import { detectDialect, ENGINES, isPlaceholderModel, stoppingOf } from './engines.ts';

const PYTHON = 'BaseHTTP/0.6 Python/3.12.1';

test.each([
  [['sglang', 'vllm'], '', 'localhost', 'vllm'],
  [['vllm'], '', 'api.openai.com', 'openai'],
  [['vllm-frontend-rs'], '', 'localhost', 'vllm'],
  // This is how LiteLLM lists any model.
  [['openai'], 'uvicorn', 'localhost', 'generic'],
  [['system', 'openai', 'openai-internal'], '', 'localhost', 'openai'],
  [[], PYTHON, 'localhost', 'mlx-lm'],
  [['someone'], PYTHON, 'localhost', 'generic'],
])('owners %j, the header "%s" and the host %s mean %s', (owners, header, host, dialect) => {
  expect(detectDialect(owners, header, host)).toBe(dialect);
});

test.each(['vllm_num_requests_waiting', 'sglang_num_queue_reqs', 'llamacpp_requests_deferred'])(
  'a scrape understands %s, whichever engine was detected',
  (name) => expect(totalOf(parseScrape(`${name}{a="b"} 3`), 'queued')).toBe(3),
);

test("mlx-lm's placeholder does not identify a model", () => {
  expect(['default_model', 'first', 'm'].map(isPlaceholderModel)).toEqual([true, false, false]);
});

test('vLLM refuses synthetic acceptance without a speculative config', () => {
  expect(() => ENGINES.vllm.speculation.synthetic({ args: {}, env: {} }, 2)).toThrow(
    /goes inside --speculative-config/,
  );
});

test.each([
  ['/opt/env/bin/python -m sglang.launch_server', 'leader'],
  ['serve.sh lmsysorg/sglang:latest', 'leader'],
  ['/opt/sglang-env/bin/vllm serve', undefined],
])('"%s" is stopped as its program is, whatever its folder', (commandLine, termTo) => {
  expect(stoppingOf(commandLine)?.termTo).toBe(termTo);
});
