/** The gate against a real engine on this machine's own noise. See docs/architecture.md for its needs. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { formatChange } from '../src/base/format.ts';
import { type GateResult, run } from '../src/index.ts';
import { target } from './rig.ts';

const COMPARISONS = 20;

const SUITE = {
  env: {
    LLAMA: resolve('.cache/llama.cpp/bin/llama-server'),
    WEIGHTS: resolve(process.env.TOKENDYNO_SHARED ?? '../shared', 'data/llama-cpp/tiny.gguf'),
  },
  servers: Object.fromEntries(
    ['before', 'after'].map((name) => [
      name,
      { command: '"$LLAMA" -m "$WEIGHTS" --host 127.0.0.1 --port "$PORT" -t 1 -c 2048 -np 1' },
    ]),
  ),
  workloads: { chat: 'D(300,64)' },
  load: { requests: 30, warmup: 3 },
  repeats: 3,
  baseline: 'before',
  gates: { 'max-regression': { output_tokens_per_s: '5%' } },
};

export async function realGates(): Promise<boolean> {
  const out = mkdtempSync(join(tmpdir(), 'tokendyno-'));
  const file = join(out, 'suite.yaml');
  writeFileSync(file, JSON.stringify(SUITE));
  const compare = async (set: string[]): Promise<GateResult> =>
    (await run(file, { out, set })).gates?.[0] as GateResult;

  try {
    const same: GateResult[] = [];
    while (same.length < COMPARISONS) same.push(await compare([]));
    const count = (outcome: string): number =>
      same.filter((gate) => gate.outcome === outcome).length;
    const plain = same.filter(({ change = 0 }) => change < -0.05).length;
    const figures = `${count('failed')} failed, ${count('passed')} passed, ${count('inconclusive')} inconclusive; a plain threshold fails ${plain}`;

    // The prompt is then read a token at a time.
    const slow = await compare(['servers.after.args.ubatch-size=1', 'repeats=3..8']);
    return [
      target(
        `llama.cpp against itself fails at most once in ${COMPARISONS}`,
        figures,
        count('failed') <= 1 && count('not-comparable') === 0,
      ),
      target(
        '--ubatch-size 1 is caught',
        `${formatChange(slow.change ?? 0)}, ${slow.outcome}`,
        slow.outcome === 'failed',
      ),
    ].every(Boolean);
  } finally {
    rmSync(out, { recursive: true, force: true });
  }
}
