import { expect, test } from 'vitest';
import { parseScrape } from '../transport/prometheus.ts';
import { countedCachedIn, hitPercentIn } from './cache-counters.ts';

const own = (hits: number, queries: number) =>
  `vllm:prefix_cache_hits_total ${hits}\nvllm:prefix_cache_queries_total ${queries}\n`;
const connector = (hits: number, queries: number) =>
  `vllm:external_prefix_cache_hits_total ${hits}\nvllm:external_prefix_cache_queries_total ${queries}\n`;
const source = (name: string, tokens: number) =>
  `vllm:prompt_tokens_cached_by_source_total{engine="0",source="${name}"} ${tokens}\n`;

test.each([
  ['a connector without a prefix cache', own(0, 0) + connector(430, 1000), 43, 430],
  ['a connector behind a prefix cache', own(200, 1000) + connector(300, 800), 50, 500],
  ['a connector to a disk', connector(430, 1000) + source('disk', 430) + source('p2p', 0), 43, 430],
  ['a decode server', own(0, 1000) + connector(1000, 1000) + source('p2p', 1000), 0, 0],
  ['vLLM with no cache', own(0, 0), undefined, 0],
  ['an older vLLM', own(900, 1000).replaceAll(':', ':gpu_'), 90, 900],
  ['SGLang before its first hit', 'sglang:prompt_tokens_total 1000', 0, 0],
  [
    'TensorRT-LLM',
    'trtllm_prompt_tokens_total 1000\ntrtllm_prompt_cached_tokens_total 250',
    25,
    250,
  ],
  [
    'llama.cpp, which has no such counter',
    'llamacpp:prompt_tokens_total 1000',
    undefined,
    undefined,
  ],
])('the hits of %s, among 1,000 input tokens', (_, after, percent, tokens) => {
  const scrapes = ['', after].map(parseScrape);
  expect([hitPercentIn(scrapes), countedCachedIn(scrapes, 1000)]).toEqual([percent, tokens]);
});
