/** What `vllm bench serve` takes and `compat vllm` refuses, with the reason for each. */

function because(reason: string, names: string[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, reason]));
}

const NO_HUB = 'no dataset is loaded from Hugging Face. Save its rows, and use the custom dataset';
const NO_AUDIO = 'audio is not sent';

export const REFUSED_FLAGS: Record<string, string> = {
  ...because(NO_HUB, [
    '--hf-name',
    '--hf-subset',
    '--hf-split',
    '--hf-output-len',
    '--bfcl-categories',
    '--blazedit-min-distance',
    '--blazedit-max-distance',
  ]),
  ...because(NO_AUDIO, ['--asr-min-audio-len-sec', '--asr-max-audio-len-sec']),
  ...because("vLLM's plots are not drawn. Keep the run with --out, and use tokendyno report", [
    '--plot-timeline',
    '--timeline-itl-thresholds',
    '--plot-dataset-stats',
  ]),
  '--no-stream':
    'in vLLM it says how a Hugging Face dataset is loaded, and none is. For whole replies, use tokendyno bench --no-stream',
  '--random-mm-video-encode-fps': 'video is not sent',
  '--insecure':
    "certificates are always checked. To trust the server's own, name its file in NODE_EXTRA_CA_CERTS",
  '--profile':
    "the server's profiler is not called. POST to /start_profile before this command, and to /stop_profile after it",
  '--probe-request-rate': 'no probes are sent beside the load',
  '--request-id-prefix': 'requests carry no numbered x-request-id',
};

export const REFUSED_BACKENDS: Record<string, string> = {
  'openai-audio': NO_AUDIO,
  ...because('embeddings are asked of text alone, and not of messages or images', [
    'openai-embeddings-chat',
    'openai-embeddings-clip',
    'openai-embeddings-vlm2vec',
    'infinity-embeddings-clip',
  ]),
  ...because('its API is not measured', ['vllm-pooling', 'vllm-systemone', 'openai-decisions']),
};

export const REFUSED_DATASETS: Record<string, string> = { hf: NO_HUB, custom_audio: NO_AUDIO };
