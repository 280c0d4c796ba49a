/** Turns a job into the environment variables of its launcher script. */

import { mapValues } from 'es-toolkit';
import type { Worker } from './config.ts';
import { concsOf, type Entry, isMultinode, isNewer, replicaGpus } from './expand.ts';
import { additionalSettingsOf, type Job } from './jobs.ts';
import { asGenerated } from './newer.ts';

/** Returns the variables that hold the concurrencies to measure. */
export function loadVariablesOf(entry: Entry): string[] {
  return isMultinode(entry) ? ['CONC', 'CONC_LIST'] : ['CONC'];
}

/** Returns the variables that InferenceX's workflows give a launcher. */
export function environmentOf(job: Job): Record<string, string> {
  const { script, cells } = job;
  const entry = asGenerated(job.entry, job.countNodes);
  const concs = concsOf(entry).join(' ');
  const isEval = entry['eval-only'] ?? false;
  const isAgentic = !entry.isl;
  const plain = [
    'image',
    'model',
    'model-prefix',
    'precision',
    'framework',
    'exp-name',
    'isl',
    'osl',
    'max-model-len',
    'spec-decoding',
    'duration',
    'kv-offloading',
    'kv-p2p-transfer',
    'total-cpu-dram-gb',
    'srt-recipe',
    'eval-srt-recipe',
  ] as const;
  const newer = {
    SRT_RECIPE_DIR: job.entry['srt-recipe-dir'],
    NUM_NODES: job.entry['num-nodes'],
    ...(isNewer(job.entry) && {
      ISL: entry.isl ?? 0,
      OSL: entry.osl ?? 0,
      MAX_MODEL_LEN: entry['max-model-len'] ?? 0,
      NODE_COUNT: entry['node-count'],
      POWER: Number(entry.power ?? false),
      EVAL_FRAMEWORK: entry['eval-framework'],
      EVAL_SUITE: entry['eval-suite'],
    }),
  };
  const workerOf = (role: string, worker?: Worker): object => ({
    [`${role}_NUM_WORKERS`]: worker?.['num-worker'],
    [`${role}_TP`]: worker?.tp,
    [`${role}_PP_SIZE`]: worker?.pp,
    [`${role}_DCP_SIZE`]: worker?.['dcp-size'],
    [`${role}_PCP_SIZE`]: worker?.['pcp-size'],
    [`${role}_DWDP_SIZE`]: worker && (worker['dwdp-size'] ?? 1),
    [`${role}_EP`]: worker?.ep,
    [`${role}_DP_ATTN`]: worker?.['dp-attn'],
    [`${role}_HARDWARE`]: worker?.hardware,
  });

  const values = {
    ...Object.fromEntries(
      plain.map((field) => [field.toUpperCase().replaceAll('-', '_'), entry[field]]),
    ),
    ...newer,
    CONC: concs,
    DISAGG: entry.disagg ?? false,
    RUN_EVAL: isEval,
    EVAL_ONLY: isEval,
    EVAL_LIMIT: '',
    RECIPE_FINGERPRINT: cells[0]?.fingerprint,
    SCENARIO_TYPE: entry['scenario-type'] ?? 'fixed-seq-len',
    IS_AGENTIC: Number(isAgentic),
    SCENARIO_SUBDIR: isAgentic ? 'agentic/' : 'fixed_seq_len/',
    KV_OFFLOAD_BACKEND: entry['kv-offload-backend']?.name,
    KV_OFFLOAD_BACKEND_METADATA: JSON.stringify(entry['kv-offload-backend']),
    ROUTER_METADATA: JSON.stringify(entry.router),
    REQUIRE_POWER: Number(entry['require-power'] ?? false),
    RANDOM_RANGE_RATIO: 0.8,
    RUNNER_NAME: script.runner,
    RUNNER_TYPE: entry.runner,
    ...(isMultinode(entry)
      ? {
          IS_MULTINODE: true,
          CONC_LIST: concs,
          EVAL_CONC: entry['eval-all-concs'] ? concs : entry['eval-conc'],
          ...workerOf('PREFILL', entry.prefill),
          ...workerOf('DECODE', entry.decode),
        }
      : {
          TP: entry.tp,
          PP_SIZE: entry.pp,
          DCP_SIZE: entry['dcp-size'],
          PCP_SIZE: entry['pcp-size'],
          EP_SIZE: entry.ep,
          DP_ATTENTION: entry['dp-attn'],
          GPU_COUNT: replicaGpus(entry),
          RESULT_DIR: '/workspace/results',
        }),
    ...Object.fromEntries(additionalSettingsOf(entry).map((setting) => setting.split(/=(.*)/s, 2))),
  };
  return mapValues(values, (value) => String(value ?? ''));
}
