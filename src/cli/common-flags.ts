/** The options that `--help` shows first. A command that is not listed has few enough to read at once. */

const GATES = ['maxRegression', 'max', 'min'];
const FILTERS = ['servers', 'workloads', 'profiles', 'set'];

export const COMMON_OPTIONS: Record<string, string[]> = {
  init: ['command', 'setup', 'engine', 'url', 'model', 'workflow'],
  doctor: ['url', 'model', 'apiKeyEnv', 'json'],
  bench: [
    ...['url', 'model', 'apiKeyEnv', 'scenario', 'dataset', 'concurrency', 'rate'],
    ...['requests', 'duration', 'slo', 'search', 'repeats', 'out', 'json'],
  ],
  run: ['against', ...FILTERS, 'repeats', 'resume', 'out', 'json'],
  plan: ['against', ...FILTERS, 'json'],
  'parity record': ['reference', 'url', 'library', 'model'],
  'parity check': ['reference', 'url', 'model', 'apiKeyEnv', 'json'],
  compare: ['baseline', 'candidate', ...GATES, 'summary', 'json'],
  bisect: ['good', 'bad', 'servers', 'workloads'],
  'ci matrix': ['against', 'changedSince'],
  'ci merge': ['from', 'against', 'publish', 'out'],
  'ci report': ['sha', 'pr', 'name', 'status'],
  'compat vllm': ['baseUrl', 'model', 'datasetName', 'numPrompts', 'maxConcurrency', 'requestRate'],
  'compat genai-bench': ['apiBase', 'apiModelName', 'trafficScenario', 'numConcurrency'],
  'compat inferencex bench': ['baseUrl', 'model', 'numPrompts', 'maxConcurrency'],
  'compat inferencex full-sweep': ['configFiles', 'modelPrefix', 'framework', 'runnerType'],
  'compat inferencex test-config': ['configFiles', 'configKeys', 'conc'],
  sim: ['port', 'prefill', 'decode', 'maxBatch', 'fault'],
};
