import { expect, test } from 'vitest';
import { runCommand } from './support/command.ts';
import { freePort } from './support/scripted.ts';

const words = (list) => list.trim().split(/\s+/);

/** These are all the flags of `vllm bench serve` 0.35.0. */
const FLAGS = words(`
  append-result asr-max-audio-len-sec asr-min-audio-len-sec backend base-url bfcl-categories
  blazedit-max-distance blazedit-min-distance burstiness chat-template-kwargs
  custom-ensure-client-side-data custom-output-len dataset-name dataset-path disable-shuffle
  disable-tqdm enable-multimodal-chat endpoint extra-body frequency-penalty goodput header hf-name
  hf-output-len hf-split hf-subset host ignore-eos input-len insecure label logprobs lora-assignment
  lora-modules max-concurrency metadata metric-percentiles min-p model no-oversample no-reranker
  no-stream num-prompts num-warmups output-len percentile-metrics plot-dataset-stats plot-timeline port
  prefix-repetition-num-prefixes prefix-repetition-output-len prefix-repetition-prefix-len
  prefix-repetition-suffix-len presence-penalty probe-request-rate profile ramp-up-end-rps
  ramp-up-start-rps ramp-up-strategy random-batch-size random-input-len random-mm-base-items-per-request
  random-mm-bucket-config random-mm-limit-mm-per-prompt random-mm-num-mm-items-range-ratio
  random-mm-video-encode-fps random-output-len random-prefix-len random-range-ratio
  ready-check-timeout-sec repetition-penalty request-id-prefix request-rate result-dir result-filename
  save-detailed save-result seed self-timed served-model-name sharegpt-output-len skip-chat-template
  skip-tokenizer-init spec-bench-category spec-bench-output-len speed-bench-category
  speed-bench-dataset-subset speed-bench-output-len temperature timed-trace-chunk-hash-size
  timed-trace-label-hash-ids timed-trace-label-input-length timed-trace-label-output-length
  timed-trace-label-timestamp timed-trace-sec-multiplier timeline-itl-thresholds tokenizer tokenizer-mode
  top-k top-p trust-remote-code use-beam-search`).map((name) => `--${name}`);

const compat = async (line) =>
  runCommand(['compat', 'vllm', '--port', await freePort(), ...words(line)]);

test("each of vLLM's 102 flags is taken, or refused by name with a reason", async () => {
  const { stdout: help } = await compat('--help');
  const taken = help.match(/(?<=^ +)--[\w-]+/gm);
  const refused = FLAGS.filter((flag) => !taken.includes(flag));
  expect([new Set(FLAGS).size, refused.length]).toEqual([102, 18]);
  for (const flag of refused) {
    const { code, stderr } = await compat(flag);
    expect([code, stderr]).toEqual([2, expect.stringMatching(`${flag} is not supported: \\w`)]);
  }
});

const MM = '--backend openai-chat --dataset-name random-mm';

test.each([
  ['--insec', '--insecure is not supported: certificates'],
  ['--hf_split=train', '--hf-split is not supported'],
  ['--pro', '--pro could be --profile or --probe-request-rate'],
  ['--no-s', '--no-s could be --no-self-timed or --no-stream'],
  ['--o x', '--output-len: "x"'],
  ['--backend openai-audio', '--backend: openai-audio is not supported: audio'],
  ['--backend vllm-pooling', '--backend: vllm-pooling is not supported'],
  ['--dataset-name hf', '--dataset-name: hf is not supported'],
  ['--dataset-name random-mm', 'needs --backend openai-chat'],
  [`${MM} --random-mm-bucket-config {(64,64,16):1}`, '(64, 64, 16) is not supported: video'],
  [`${MM} --random-mm-bucket-config {64:1}`, '--random-mm-bucket-config: write heights'],
  [`${MM} --random-mm-base-items-per-request 2`, '--random-mm-bucket-config is not supported with'],
  [`${MM} --random-mm-limit-mm-per-prompt {"image":0}`, 'allows 0 images'],
  [`${MM} --random-mm-limit-mm-per-prompt 3`, 'write a limit for images'],
  [`${MM} --random-prefix-len 9`, '--random-prefix-len is not supported with'],
  ['--random-batch-size 4', '--random-batch-size is not supported with --backend openai'],
  ['--backend vllm-rerank', 'needs --dataset-name random-rerank'],
  ['--no-self-timed', 'need --dataset-name timed_trace'],
  ['--skip-tokenizer-init', 'needs --dataset-name custom'],
  ['--ramp-up-strategy linear --request-rate 2', 'leave --request-rate out'],
  ['--ramp-up-strategy linear --ramp-up-start-rps 3 --ramp-up-end-rps 2', 'must not be above'],
])('%s is refused', async (line, message) => {
  const { code, stderr } = await compat(line);
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});
