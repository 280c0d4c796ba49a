import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../../test/support/product.ts';
import { replayOptionsOf } from './agentic.ts';
import { findCorpus } from './corpus.ts';

const WHOLE = 'cc-traces-weka-062126';
const CAPPED = 'cc-traces-weka-062126-256k';

function copies(...names: string[]): string {
  const folder = scratch();
  for (const name of names) {
    mkdirSync(join(folder, name));
    writeFileSync(join(folder, name, 'traces.jsonl'), '{"block_size": 64, "requests": []}');
  }
  return folder;
}

test.each([
  [{ MODEL_PREFIX: 'dsv41flash' }, WHOLE],
  [{ MODEL_PREFIX: 'qwen3.5' }, CAPPED],
  [
    { MODEL_PREFIX: 'dsv4', WEKA_LOADER_OVERRIDE: 'semianalysis_cc_traces_weka_062126_256k' },
    CAPPED,
  ],
])('%j replays %s', async (env, name) => {
  const folder = copies(WHOLE, CAPPED);
  expect(await findCorpus(folder, env)).toEqual({
    name: `semianalysisai/${name}`,
    path: join(folder, name, 'traces.jsonl'),
  });
});

test.each(['', CAPPED, `${CAPPED}/traces.jsonl`])('the other corpus is refused, as "%s"', (path) =>
  expect(findCorpus(join(copies(CAPPED), path), { MODEL_PREFIX: 'kimik3' })).rejects.toThrow(
    /semianalysisai\/cc-traces-weka-062126, but .* holds only cc-traces-weka-062126-256k.*--traces/,
  ),
);

test('a file of prompts is no copy', async () => {
  const file = join(scratch(), 'prompts.jsonl');
  writeFileSync(file, '{"prompt": "Hello"}');
  await expect(findCorpus(file, {})).rejects.toThrow("holds no agents' sessions");
});

test("a launcher's variables steer the replay, and flags come before them", () => {
  const env = {
    CONC: '8',
    DURATION: '3600',
    PORT: '9000',
    MODEL: 'org/m',
    MAX_MODEL_LEN: '0',
    AIPERF_EXPERIMENTAL_FAST: '1',
    AIPERF_EXTRA_INPUTS: 'thinking:true effort:high',
  };
  expect(replayOptionsOf({}, env)).toMatchObject({
    url: 'http://localhost:9000',
    model: 'org/m',
    concurrency: 8,
    duration: '1200000ms',
    sessionWarmup: 1,
    seed: 42,
    dropOver: undefined,
    body: { thinking: true, effort: 'high' },
  });
  expect(replayOptionsOf({ duration: 5000 }, { ...env, MAX_MODEL_LEN: '4096' })).toMatchObject({
    duration: '5000ms',
    dropOver: 4096,
  });
  expect(() => replayOptionsOf({}, { CONC: '4 8' })).toThrow(/^CONC: /);
});
