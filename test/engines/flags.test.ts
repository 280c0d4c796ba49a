/** Gives the command lines of the examples, and those with synthetic acceptance, to each engine's own parser. */

import { execFile, execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { mapValues, pickBy } from 'es-toolkit';
import { globSync } from 'tinyglobby';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { expand, lookupIn } from '../../src/core/base/variables.ts';
import { placeholderPorts, scriptOf, wordsOf } from '../../src/core/schema/server.ts';
import { readLayers } from '../../src/run/suite/layers.ts';
import { readSuite } from '../../src/run/suite/read.ts';
import { ROOT } from '../support/product.ts';

const folder = mkdtempSync(join(tmpdir(), 'tokendyno-flags-'));
afterAll(() => rmSync(folder, { recursive: true }));

/** Validation reads a model's configuration, and no weights. */
const MODEL_CONFIG = {
  architectures: ['LlamaForCausalLM'],
  model_type: 'llama',
  hidden_size: 64,
  num_attention_heads: 1,
  num_hidden_layers: 1,
};
const GOLDEN_LENGTH = 2.5;
writeFileSync(join(folder, 'config.json'), JSON.stringify(MODEL_CONFIG));
writeFileSync(join(folder, 'golden.yaml'), `m: { thinking_off: { 3: ${GOLDEN_LENGTH} } }`);

const ngram = { method: 'ngram', num_speculative_tokens: 3, prompt_lookup_max: 4 };
const synthetic = { rejection_sample_method: 'synthetic' };
const rates = [0.9, 0.5, 0.1];
const vllmWith = (config) => ({ 'speculative-config': config });
const eagle = (topK) => ({
  'speculative-algorithm': 'EAGLE3',
  'speculative-draft-model-path': '$MODEL',
  'speculative-num-steps': 3,
  'speculative-eagle-topk': topK,
  'speculative-num-draft-tokens': 4,
});

const ENGINES = {
  vllm: {
    start: /vllm\S*\s+serve\b/,
    command: 'vllm serve "$MODEL" --port "$PORT" --skip-tokenizer-init',
    speculating: {
      ngram: vllmWith(ngram),
      text: vllmWith(JSON.stringify(ngram)),
      draft: vllmWith({ method: 'draft_model', model: '$MODEL', num_speculative_tokens: 3 }),
      length: vllmWith({ ...ngram, ...synthetic, synthetic_acceptance_length: 4 }),
      rates: vllmWith({ ...ngram, ...synthetic, synthetic_acceptance_rates: rates }),
      hyphens: vllmWith({ ...ngram, ...synthetic, 'synthetic-acceptance-rates': rates }),
      stray: vllmWith({ ...ngram, synthetic_acceptance_rates: rates }),
      fly: vllmWith({ ...ngram, rejection_sample_method: 'fly', fly_window_size: 2 }),
      dfly: vllmWith({ method: 'dfly', num_speculative_tokens: 3, ...synthetic }),
    },
    wrong: {
      rates: [vllmWith({ ...ngram, synthetic_acceptance_rates: rates }), /only valid with/],
      block: [vllmWith({ method: 'dfly', rejection_sample_method: 'block' }), /DFly requires/],
    },
  },
  sglang: {
    start: /sglang\.launch_server|sglang\S*\s+serve\b/,
    command: 'python -m sglang.launch_server --model-path "$MODEL" --port "$PORT" --device cuda',
    speculating: {
      chain: eagle(1),
      tree: { ...eagle(4), 'page-size': 1 },
      standalone: { ...eagle(2), 'speculative-algorithm': 'STANDALONE', 'page-size': 1 },
      ngram: { 'speculative-algorithm': 'NGRAM', 'speculative-num-steps': 3, 'page-size': 1 },
      dflash: { ...eagle(4), 'speculative-algorithm': 'DFLASH', 'speculative-num-steps': 1 },
    },
    wrong: {
      window: [{ ...eagle(1), 'speculative-draft-window-size': 0 }, /must be positive/],
    },
  },
};

/** Gives the words that follow the engine's entry point, as the shell of a launch would split them. */
function lineOf(spec, process, start) {
  const lookup = lookupIn({ ...process.env, ...placeholderPorts(spec) }, (name) => `unset-${name}`);
  if (!start.test(expand(process.command, lookup))) return undefined;
  const env = mapValues({ ...process.env, ...placeholderPorts(spec) }, (_, name) => lookup(name));
  const rest = scriptOf(process).replace(/^.*?(\sserve\b|sglang\.launch_server)/s, '');
  const shellWords = ['-c', `printf '%s\\0' ${rest}`, 'sh', ...wordsOf(process.args, lookup)];
  const printed = execFileSync('/bin/sh', shellWords, { env, cwd: folder, encoding: 'utf8' });
  return { words: printed.split('\0').slice(0, -1), env };
}

/** Each line is named for its server, its purpose and its process. */
async function linesOf(file, profiles, start, label) {
  const { servers } = await readSuite(file, { profiles });
  return servers.flatMap(({ name, spec, forChecks }) =>
    Object.entries({ throughput: spec, ...(forChecks && { real: forChecks.spec }) }).flatMap(
      ([purpose, own]) =>
        own.processes.flatMap((process) => {
          const line = lineOf(own, process, start);
          return line ? [[`${label} ${name} ${purpose} ${process.name}`, line]] : [];
        }),
    ),
  );
}

async function exampleLines(start) {
  const lines = [];
  for (const path of globSync('examples/*/suite.yaml', { cwd: ROOT })) {
    const file = join(ROOT, path);
    for (const profiles of [[], ...readLayers(file, {}).profiles.map((name) => [name])])
      lines.push(...(await linesOf(file, profiles, start, `${path} [${profiles}]`)));
  }
  return lines;
}

async function validatedLines({ command, start }, label, servers) {
  const file = join(folder, 'suite.yaml');
  const suite = {
    model: folder,
    servers: mapValues(servers, (server) => ({ command, ...server })),
    workloads: { chat: 'D(20,4)' },
  };
  writeFileSync(file, stringify(suite));
  const lines = await linesOf(file, [], start, label);
  return lines.map(([name, line]) => [name, { ...line, is_validated: true }]);
}

async function parse(engine, lines) {
  const files = ['lines.json', 'answers.json'].map((name) => join(folder, name));
  const given = mapValues(Object.fromEntries(lines), (line) => ({ is_validated: false, ...line }));
  writeFileSync(files[0], JSON.stringify(given));
  const env = {
    PATH: process.env.PATH,
    HOME: folder,
    HF_HUB_OFFLINE: '1',
    DO_NOT_TRACK: '1',
    OMP_NUM_THREADS: '1',
    VLLM_TARGET_DEVICE: 'cpu',
    SGLANG_USE_CPU_ENGINE: '1',
  };
  await promisify(execFile)(
    join(ROOT, `examples/engines/.cache/${engine}/env/bin/python`),
    [join(ROOT, 'test/engines/parse_flags.py'), engine, ...files],
    { env, cwd: folder },
  );
  return JSON.parse(readFileSync(files[1], 'utf8'));
}

describe.each(Object.entries(ENGINES))("%s's own parser", (name, engine) => {
  const wrong = {
    flag: { args: { 'no-such-flag': 1 } },
    variable: { env: { [`${name.toUpperCase()}_NO_SUCH_VARIABLE`]: 1 } },
    ...mapValues(engine.wrong, ([args]) => ({ args })),
  };
  const speculating = mapValues(engine.speculating, (args) => ({
    args,
    speculative: { golden: 'golden.yaml' },
  }));
  let answers = {};
  const answersTo = (label) => pickBy(answers, (_, line) => line.startsWith(label));
  const refusalsOf = (label) => pickBy(answersTo(label), ({ error }) => error);

  beforeAll(async () => {
    answers = await parse(name, [
      ...(await exampleLines(engine.start)),
      ...(await validatedLines(engine, 'speculating', speculating)),
      ...(await validatedLines(engine, 'wrong', wrong)),
    ]);
  }, 600_000);

  test('takes every command line of the examples, under every profile', () => {
    expect(answersTo(`examples/${name}/`)).not.toEqual({});
    expect(refusalsOf('examples/')).toEqual({});
  });

  test('takes the synthetic and the real line of each speculative server', () => {
    expect(Object.keys(answersTo('speculating'))).toHaveLength(2 * Object.keys(speculating).length);
    expect(refusalsOf('speculating')).toEqual({});
  });

  test('reads the golden length from the synthetic line, and none from the real one', () => {
    for (const server of Object.keys(speculating).filter((server) => server !== 'dfly')) {
      const lengthFor = (purpose) => answers[`speculating ${server} ${purpose} server`].length;
      expect(lengthFor('throughput'), server).toBeCloseTo(GOLDEN_LENGTH);
      expect(lengthFor('real'), server).toBeNull();
    }
  });

  // SGLang makes this check only while it samples, which needs its GPU kernels.
  if (name === 'sglang')
    test('is asked for real draft tokens only where its top-k is 1', () => {
      for (const server of Object.keys(speculating)) {
        const { top_k, token_mode } = answers[`speculating ${server} throughput server`];
        expect(token_mode, server).toBe(top_k === 1 ? 'real-draft-token' : 'fixed');
      }
    });

  test.each([
    ['flag', /unrecognized arguments: --no-such-flag/],
    ['variable', /does not read \w+_NO_SUCH_VARIABLE/],
    ...Object.entries(engine.wrong).map(([server, [, message]]) => [server, message]),
  ])('refuses the wrong line "%s"', (server, message) => {
    expect(answers[`wrong ${server} throughput server`].error).toMatch(message);
  });
});
