/** Holds `compat vllm` against `vllm/benchmarks/serve.py` and its client, as of 0.36.0. */

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pick } from 'es-toolkit';
import { expect, test } from 'vitest';
import { runCommand } from './support/command.ts';
import { scratch } from './support/product.ts';
import { serve } from './support/scripted.ts';

const compat = (line, { url }, cwd) =>
  runCommand(
    `compat ${line} --base-url ${url} --random-input-len 20 --random-output-len 7 --num-prompts 2`.split(
      ' ',
    ),
    { cwd },
  );

test.each([
  ['vllm', { repetition_penalty: 1, logprobs: 5 }],
  ['vllm --repetition-penalty 1.2', { repetition_penalty: 1.2, logprobs: 5 }],
  ['vllm --backend openai-chat', {}],
  [
    'vllm --dataset-name custom --dataset-path rows.jsonl --output-len 3',
    { repetition_penalty: 1, logprobs: true, top_logprobs: 5 },
  ],
  ['inferencex bench --dataset-name random', { logprobs: 5 }],
])('%s --logprobs 5 sends %j', async (line, fields) => {
  const [server, cwd] = [await serve(), scratch()];
  writeFileSync(join(cwd, 'rows.jsonl'), '{"prompt":"a b"}\n{"prompt":"c d"}\n');
  await compat(`${line} --logprobs 5`, server, cwd);
  expect(pick(server.calls[0].body, ['repetition_penalty', 'logprobs', 'top_logprobs'])).toEqual(
    fields,
  );
});

test('the figures of speculative decoding count the measured requests, over all ranks', async () => {
  const perRequest = [
    ['drafts', '', 4],
    ['draft_tokens', '', 8],
    ['accepted_tokens', '', 3],
    ['verified_tokens', '', 7],
    ['accepted_tokens_per_pos', ',position="1"', 1],
    ['accepted_tokens_per_pos', ',position="0"', 2],
  ];
  const exposition = (requests) =>
    [0, 1]
      .flatMap((rank) =>
        perRequest.map(
          ([name, labels, count]) =>
            `vllm:spec_decode_num_${name}_total{engine="${rank}"${labels}} ${count * requests}.0\n`,
        ),
      )
      .join('');
  const server = await serve(undefined, {
    get: (call) =>
      call.json(
        200,
        call.target === '/metrics'
          ? exposition(100 + server.calls.length)
          : { data: [{ id: 'm' }] },
      ),
  });
  const { stdout, cwd } = await compat(
    'vllm --num-warmups 1 --save-result --result-filename r.json',
    server,
  );
  expect(JSON.parse(readFileSync(join(cwd, 'r.json'), 'utf8'))).toMatchObject({
    spec_decode_acceptance_rate: 37.5,
    spec_decode_acceptance_length: 1.75,
    spec_decode_num_drafts: 16,
    spec_decode_draft_tokens: 32,
    spec_decode_accepted_tokens: 12,
    spec_decode_verified_tokens: 28,
    spec_decode_per_position_acceptance_rates: [0.5, 0.25],
  });
  expect(stdout.replace(/ +$/gm, '')).toContain(`
---------------Speculative Decoding---------------
Acceptance rate (%):                     37.50
Acceptance length:                       1.75
Drafts:                                  16
Draft tokens:                            32
Accepted tokens:                         12
Verified tokens:                         28
Per-position acceptance (%):
  Position 0:                            50.00
  Position 1:                            25.00
=====`);
});
