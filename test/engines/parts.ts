/** The real servers that the contract is held against, each as a server of a suite. */

import { join } from 'node:path';
import { ROOT } from '../support/product.ts';

export const ENGINES = join(ROOT, 'examples/engines');
export const EXAMPLE = join(ROOT, 'examples/llama-cpp/.cache');
const SMOL = join(EXAMPLE, 'HuggingFaceTB/SmolLM2-135M-Instruct');

export const WEIGHTS = join(SMOL, 'hub');
export const TRANSFORMERS = join(EXAMPLE, 'env/bin/python');
export const KEY = 'sk-made-up-for-the-contract';

/** conda-forge's build of b9222 tells only its commit. */
const LLAMA_VERSION = /3c585b3$/;

export const llama = (port, model = SMOL) =>
  `${ROOT}/.cache/llama.cpp/bin/llama-server -m ${model}/f32.gguf --alias smol --host 127.0.0.1 --port ${port} -t 1 -tb 1 --offline -c 4096 -np 4`;
export const vllm = `${ENGINES}/bin/vllm serve ${WEIGHTS} --served-model-name smol --host 127.0.0.1 --port $PORT --dtype float32 --enforce-eager --max-model-len 2048 --kv-cache-memory-bytes 1G`;
const sglang = `${ENGINES}/bin/sglang serve --model-path ${WEIGHTS} --served-model-name smol --host 127.0.0.1 --port $PORT --device cpu --attention-backend torch_native --dtype float32 --max-total-tokens 16384 --context-length 2048 --sleep-on-idle`;
const ollama = `${ENGINES}/.cache/ollama/env/bin/ollama`;

/**
 * `processes` start in order, and the last takes the requests. `missing` is what `doctor` must say is
 * missing. `counters` are the server's own names for its input and output tokens. A part with `crash`
 * is also run by suites: `victim` matches the process to kill, and `cause` the finding.
 */
export const PARTS = [
  {
    name: 'llama.cpp',
    engine: { name: 'llama.cpp', version: LLAMA_VERSION },
    processes: { llama: llama('$PORT') },
    missing: ['metrics'],
    crash: { victim: /^\S*llama-server/, cause: /SIGKILL|code 137/ },
  },
  {
    name: 'llama.cpp-metrics',
    engine: { name: 'llama.cpp', version: LLAMA_VERSION },
    processes: { llama: `${llama('$PORT')} --metrics` },
    missing: [],
    counters: ['llamacpp:prompt_tokens_total', 'llamacpp:tokens_predicted_total'],
    // Its counter of input leaves out the tokens that came from its cache.
    countsOnlyUncached: true,
  },
  {
    name: 'vllm',
    engine: { name: 'vLLM', version: /^0\.36\.0/ },
    processes: { vllm },
    missing: ['cached_tokens', 'tools'],
    counters: ['vllm:prompt_tokens_total', 'vllm:generation_tokens_total'],
    crash: { victim: /^VLLM::(EngineCore|Worker)/, cause: /died unexpectedly|EngineDeadError/ },
  },
  {
    name: 'sglang',
    engine: { name: 'SGLang', version: /^1\.0\.1/ },
    processes: { sglang },
    missing: ['cached_tokens', 'metrics'],
    crash: { victim: /^sglang::scheduler/, cause: /exit code -9/ },
  },
  {
    name: 'sglang-metrics',
    engine: { name: 'SGLang', version: /^1\.0\.1/ },
    processes: {
      sglang: `${sglang} --enable-metrics --enable-cache-report --decode-log-interval 1`,
    },
    missing: [],
    counters: ['sglang:prompt_tokens_total', 'sglang:generation_tokens_total'],
  },
  {
    name: 'ollama',
    engine: { name: 'Ollama', version: /^0\.24\.0/ },
    processes: {
      ollama: `export HOME=$PWD OLLAMA_HOST=127.0.0.1:$PORT OLLAMA_NO_CLOUD=1 OLLAMA_NUM_PARALLEL=2
        printf 'FROM %s\\nPARAMETER num_thread 1\\n' ${SMOL}/q8_0.gguf > Modelfile
        until ${ollama} create smol > /dev/null 2>&1; do sleep 0.5; done &
        exec ${ollama} serve`,
    },
    missing: ['cached_tokens', 'forced_length', 'logprobs', 'tools', 'metrics'],
    crash: { victim: /ollama runner/, cause: /runner|EOF/ },
  },
  {
    name: 'litellm',
    engine: { name: 'LiteLLM', version: /^1\.108\.22/ },
    processes: {
      llama: llama('$PORT_LLAMA'),
      litellm: `export LITELLM_MASTER_KEY=${KEY} LITELLM_LOCAL_MODEL_COST_MAP=True
        echo "model_list: [{ model_name: smol, litellm_params: { model: openai/smol, api_key: none, api_base: 'http://127.0.0.1:$PORT_LLAMA/v1' } }]" > litellm.yaml
        exec ${ENGINES}/.cache/litellm/env/bin/litellm --config litellm.yaml --host 127.0.0.1 --port $PORT --telemetry False`,
    },
    needsKey: true,
    missing: ['metrics'],
    crash: { victim: /^\S*llama-server/, cause: /"llama" .*(SIGKILL|code 137)/ },
  },
];
