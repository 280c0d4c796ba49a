/** What happens where a server's default flags leave out its cached tokens or its metrics. */

import { expect, test } from 'vitest';
import { cellSections } from '../src/report/tables/cells.ts';
import { alarmsOf, benchAt, findingOf } from './support/product.ts';
import { serve } from './support/scripted.ts';
import { project } from './support/suites.ts';

/** `pages` maps a path to a function that gives its text. */
function serveAs(owner, pages = {}, script?) {
  const get = (call) =>
    call.target === '/v1/models'
      ? call.json(200, { data: [{ id: 'm', owned_by: owner }] })
      : call.json(pages[call.target] ? 200 : 404, pages[call.target]?.() ?? '');
  return serve(script, { get });
}

function rows() {
  const { cwd } = project('', { 'd.txt': 'first row\nsecond row' });
  return { scenario: undefined, dataset: `${cwd}/d.txt`, outputTokens: 2, requests: 2 };
}

test('a default SGLang is valid, and says once what was not checked, with the flags', async () => {
  const { cell } = await benchAt((await serveAs('sglang')).url);
  expect(cell.verdict).toBe('valid');
  expect(findingOf(cell, 'cache-unchecked').message).toMatch(
    /--enable-cache-report.*--enable-metrics/,
  );
  expect(findingOf(cell, 'metrics-unknown').message).toMatch(/KV use.*--enable-metrics/);

  const notes = cellSections([cell, { ...cell, workload: 'other' }]).flatMap(({ notes }) => notes);
  expect(notes.filter(({ message }) => message.includes('--enable-metrics'))).toHaveLength(2);
});

test('text that may be old is suspect where an engine caches unseen', async () => {
  const { url } = await serveAs('sglang');
  for (const options of [{ salt: 'a' }, { ...rows(), verbatim: true }])
    expect(alarmsOf((await benchAt(url, options)).cell)).toEqual(['cache-unchecked']);
});

test('no default sends a prompt twice where an engine caches unseen', async () => {
  const server = await serveAs('sglang');
  const dataset = rows();
  const search = { search: 'concurrency', concurrency: 2, max: { 'ttft_ms.p50': '0.001ms' } };
  for (const options of [
    dataset,
    dataset,
    { ...dataset, requests: 4, concurrency: [1, 2], repeats: 2, warmup: 2 },
    { ...dataset, ...search },
    {},
    {},
  ])
    await benchAt(server.url, options);
  const prompts = [...server.calls, ...server.probes, ...server.warming].map(
    ({ prompt }) => prompt,
  );
  expect(server.calls.length).toBeGreaterThan(30);
  expect(new Set(prompts).size).toBe(prompts.length);
});

test("a default vLLM's hits are suspect and printed, and its rows go as they are written", async () => {
  let input = 0;
  const metrics = () =>
    `vllm:prefix_cache_hits_total ${0.9 * input}\nvllm:prefix_cache_queries_total ${input}`;
  const server = await serveAs('vllm', { '/metrics': metrics }, (call) => {
    input += call.inputTokens;
    return call.stream();
  });
  const { cell } = await benchAt(server.url, { scenario: 'D(300,2)' });
  expect(cell.findings.map(({ code }) => code)).toEqual(['cache-hits', 'few-samples']);
  expect(cell.findings[0].message).toMatch(/--enable-prompt-tokens-details/);
  expect(cellSections([cell])[1].rows[0].values).toEqual(['1 user', '90.0']);

  await benchAt(server.url, rows());
  expect(server.calls.at(-1).prompt).toBe('second row');
});

test.each([
  ['vllm', 'process_open_fds 9', /--disable-log-stats/],
  ['tensorrt_llm', '[{"numActiveRequests": 4}]', /return_perf_metrics/],
])('%s with only %j at /metrics gets a note', async (owner, text, flag) => {
  const { cell } = await benchAt((await serveAs(owner, { '/metrics': () => text })).url);
  expect(findingOf(cell, 'metrics-unknown').message).toMatch(flag);
});

test("TensorRT-LLM's metrics are found without a metrics-url", async () => {
  let output = 0;
  const pages = { '/prometheus/metrics': () => `trtllm_request_success_total ${output++}` };
  const { url } = await serveAs('tensorrt_llm', pages);
  const { cell } = await benchAt(url, { min: { 'counter.request_success': 0 } });
  expect(cell.metrics.counter.request_success).toBeGreaterThan(0);
});

test('a metrics-url that gives a web page gets a note', async () => {
  const { url } = await serveAs('someone', { '/stats': () => '<p>\nAll is well\n</p>' });
  const { cell } = await benchAt(url, { metricsUrl: `${url}/stats` });
  expect(findingOf(cell, 'metrics-unknown').message).toMatch(/metrics-url gave no/);
});
