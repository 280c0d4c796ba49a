/** Defines the terms of reports. Sentences take a metric's words from here, and docs/glossary.md is generated from it. */

import { partsOfAddress } from '../schema/metrics.ts';

export interface Term {
  /** It is written as at the start of a sentence. */
  term: string;
  abbreviation?: string;
  /** The name of the metric that the term stands for, as gates and JSON have it. */
  metric?: string;
  /** This is one sentence of plain text. */
  definition: string;
}

export const GLOSSARY: Term[] = [
  {
    term: 'Cell',
    definition: 'One server, one workload and one load, such as a chat workload at 16 users.',
  },
  { term: 'Trial', definition: 'One measurement of a cell, which is repeated to show the noise.' },
  {
    term: 'Run',
    definition: 'Everything that one command measured and checked, stored in one folder.',
  },
  {
    term: 'Suite',
    definition: 'A YAML file that names servers, workloads, loads, gates and checks.',
  },
  {
    term: 'Store',
    definition: 'The folder that holds runs, which is results unless --out names another.',
  },
  {
    term: 'Server',
    definition: 'One deployment of an engine and a model, which answers the requests.',
  },
  { term: 'Workload', definition: 'What the requests hold, such as 1,024 tokens in and 128 out.' },
  { term: 'Load', definition: 'How hard the requests come: from a number of users, or at a rate.' },
  {
    term: 'User',
    definition: 'A client that sends its next request as soon as its last one has ended.',
  },
  {
    term: 'Gate',
    definition: 'A limit on a figure or on its change, which decides whether a run passes.',
  },
  {
    term: 'Check',
    definition: "A test of whether the server's output is right, such as parity or an eval.",
  },
  {
    term: 'Parity',
    definition: "A check that compares the server's tokens with those of a reference.",
  },
  {
    term: 'Baseline',
    definition: 'The server, commit or stored run that the candidate is compared with.',
  },
  { term: 'Candidate', definition: 'The server or commit that is being judged.' },
  {
    term: 'Noise',
    definition: 'How much a figure varies between trials although nothing has changed.',
  },
  {
    term: 'Interval',
    definition: 'The range that holds the true figure or change, with at least 95% confidence.',
  },
  {
    term: 'Percentile',
    definition:
      'The value that this share of the samples stays under, such as 99% for p99 and half for the median, p50.',
  },
  {
    term: 'SLO',
    definition:
      'A service level objective, which is a set of limits on latency that each request should meet.',
  },
  {
    term: 'Search',
    definition:
      'Trials at one load after another, which find the highest that stays within given limits.',
  },
  {
    term: 'Stage',
    definition: 'A stretch of a load with a level of its own, such as a ramp or a spike.',
  },
  {
    term: 'Knee',
    definition: 'The load past which throughput stays the same, and only latency grows.',
  },
  {
    term: 'Prefill',
    definition: 'The phase in which the engine reads the prompt, before the first token.',
  },
  {
    term: 'Decode',
    definition: 'The phase in which the engine generates the reply, after the first token.',
  },
  {
    term: 'Audit',
    definition:
      'The rules that every trial is held to, which say whether its figures can be trusted.',
  },
  {
    term: 'Finding',
    definition: 'Something that the audit noticed, with its likely cause and what to try.',
  },
  {
    term: 'Verdict',
    definition:
      'What the audit says of a cell: valid, suspect, invalid, failed, skipped or unaudited.',
  },
  { term: 'Valid', definition: "The audit found nothing that puts the cell's figures in doubt." },
  {
    term: 'Suspect',
    definition: "The audit doubts some of the cell's figures, and no gate can pass on those.",
  },
  { term: 'Invalid', definition: 'The cell was measured, but its figures cannot be used.' },
  { term: 'Unaudited', definition: 'Another tool measured the cell, by its own definitions.' },
  { term: 'Passed', definition: 'The gate or check was judged, and held.' },
  {
    term: 'Failed',
    definition: 'A gate or check was judged and did not hold, or a cell could not be measured.',
  },
  {
    term: 'Inconclusive',
    definition: 'The noise is too large, or unknown, to say whether the gate holds.',
  },
  {
    term: 'Not comparable',
    definition:
      'The gate could not be judged, as when the sides did different work or one is missing.',
  },
  { term: 'Skipped', definition: 'The cell or check was not tried.' },
  {
    term: 'Sentinel',
    definition:
      'A request whose answer was recorded on the idle server, and which is sent again during the load.',
  },
  { term: 'Pareto frontier', definition: 'The points that no other point beats on both axes.' },
  {
    term: 'KV cache',
    definition: 'The memory in which the engine keeps what it has computed for the tokens so far.',
  },
  {
    term: 'Sub-agent',
    definition: 'An agent that the main agent of a session starts for a part of its task.',
  },
  {
    term: 'Fingerprint',
    definition:
      "A hash of the settings that define a cell's work, which is equal for the same work.",
  },
  {
    term: 'Output throughput',
    metric: 'output_tokens_per_s',
    definition: 'The tokens that the server generated each second, for all users together.',
  },
  {
    term: 'Input throughput',
    metric: 'input_tokens_per_s',
    definition: 'The prompt tokens of successful requests, for each second of the load.',
  },
  {
    term: 'Total throughput',
    metric: 'total_tokens_per_s',
    definition: 'The input and output tokens of successful requests, for each second of the load.',
  },
  {
    term: 'Steady throughput',
    metric: 'steady_output_tokens_per_s',
    definition: 'Output throughput without the ramps at the start and the end of the load.',
  },
  {
    term: 'Peak throughput',
    metric: 'peak_output_tokens_per_s',
    definition: 'The output tokens of the busiest second.',
  },
  {
    term: 'Output throughput per GPU',
    metric: 'output_tokens_per_s_per_gpu',
    definition: "Output throughput divided by the server's gpus label.",
  },
  {
    term: 'Total throughput per GPU',
    metric: 'total_tokens_per_s_per_gpu',
    definition: "Total throughput divided by the server's gpus label.",
  },
  {
    term: 'Request throughput',
    metric: 'requests_per_s',
    definition: 'The requests that succeeded each second.',
  },
  {
    term: 'Inputs per second',
    metric: 'inputs_per_s',
    definition: 'The texts that were embedded or scored each second.',
  },
  {
    term: 'Sending rate',
    metric: 'sent_per_s',
    definition: 'The requests per second that the client reached when it was given a rate.',
  },
  {
    term: 'Goodput',
    metric: 'goodput_per_s',
    definition: 'The requests per second that met the SLO.',
  },
  {
    term: 'Share within the SLO',
    metric: 'slo_met_percent',
    definition: 'The percentage of requests that met the SLO, where a failed request is a miss.',
  },
  {
    term: 'Time to first token',
    abbreviation: 'TTFT',
    metric: 'ttft_ms',
    definition: 'The time from sending a request to the first output of its reply.',
  },
  {
    term: 'Time to first answer',
    metric: 'first_answer_ms',
    definition: 'The time from sending a request to the first output that is not reasoning.',
  },
  {
    term: 'Time per output token',
    abbreviation: 'TPOT',
    metric: 'tpot_ms',
    definition: 'The mean time that a reply took for each token after its first output.',
  },
  {
    term: 'Inter-token latency',
    abbreviation: 'ITL',
    metric: 'itl_ms',
    definition:
      'The gap between two streamed events of a reply, each of which can hold several tokens.',
  },
  {
    term: 'End-to-end latency',
    abbreviation: 'E2E',
    metric: 'e2e_ms',
    definition: 'The time from sending a request to the end of its reply.',
  },
  {
    term: 'Wait before sending',
    metric: 'wait_ms',
    definition: 'The time from when a request was due until the client sent it.',
  },
  {
    term: 'Latency with the wait',
    metric: 'e2e_from_due_ms',
    definition: 'The time from when a request was due to the end of its reply.',
  },
  {
    term: 'Speed per user',
    metric: 'user_tokens_per_s',
    definition:
      'The tokens per second that one user sees once the reply has begun, which is 1 / TPOT.',
  },
  {
    term: 'Interactivity',
    metric: 'e2e_interactivity',
    definition: "A reply's output tokens over its end-to-end latency, where p90 is the slow tail.",
  },
  {
    term: 'Time to connect',
    metric: 'connect_ms',
    definition: 'The time to open a connection, TLS included, which is no part of TTFT.',
  },
  {
    term: 'Client delay',
    metric: 'client_delay_ms',
    definition: "The client's estimate of how much too late it timed the first token.",
  },
  {
    term: 'Highest rate',
    metric: 'highest_rate_per_s',
    definition: 'The most requests per second that a search found to stay within its limits.',
  },
  {
    term: 'Highest number of users',
    metric: 'highest_concurrency',
    definition: 'The most users that a search found to stay within its limits.',
  },
  {
    term: 'Rate at the knee',
    metric: 'knee_rate_per_s',
    definition: 'The request rate past which only latency grows.',
  },
  {
    term: 'Number of users at the knee',
    metric: 'knee_concurrency',
    definition: 'The number of users past which only latency grows.',
  },
  {
    term: 'Recovery time',
    metric: 'recovery_s',
    definition:
      'The time that the server took to return to its usual latency after a spike of load.',
  },
  {
    term: 'Running requests',
    metric: 'server_running_mean',
    definition: 'The mean number of requests that the server said it was working on.',
  },
  {
    term: 'Mean queue length',
    metric: 'server_queue_mean',
    definition: "The mean number of requests that waited in the server's queue.",
  },
  {
    term: 'Longest queue',
    metric: 'server_queue_max',
    definition: "The most requests that waited in the server's queue at once.",
  },
  {
    term: 'Time in the queue',
    metric: 'server_queue_ms',
    definition: 'The mean time that a request waited in the queue, as the server counted it.',
  },
  {
    term: 'Time in prefill',
    metric: 'server_prefill_ms',
    definition: 'The mean time that a request spent in prefill, as the server counted it.',
  },
  {
    term: 'Time in decode',
    metric: 'server_decode_ms',
    definition: 'The mean time that a request spent in decode, as the server counted it.',
  },
  {
    term: 'Batch size',
    metric: 'server_tokens_per_step',
    definition: "The output tokens of each forward pass, prefill's included.",
  },
  {
    term: 'Preemption rate',
    metric: 'preemptions_per_request',
    definition: 'How often the server set a running request aside, for each successful request.',
  },
  {
    term: 'Peak KV cache use',
    metric: 'kv_use_max_percent',
    definition: 'The largest share of the KV cache that was in use during the load.',
  },
  {
    term: 'Acceptance length',
    metric: 'acceptance_length',
    definition: 'The tokens that speculative decoding yields for each verifying step.',
  },
  {
    term: 'Server counter',
    metric: 'counter',
    definition:
      "How much one of the server's Prometheus counters grew, which a gate names as counter.NAME.",
  },
  {
    term: 'Cache hit rate',
    metric: 'cache_hit_percent',
    definition: "The share of input tokens that the replies' usage calls cached.",
  },
  {
    term: 'Server-side cache hit rate',
    metric: 'server_cache_hit_percent',
    definition: "The share of input tokens that came from a cache, by the server's counters.",
  },
  {
    term: 'Ideal cache hit rate',
    metric: 'ideal_cache_hit_percent',
    definition: 'The share of input tokens that an endless cache would have held.',
  },
  {
    term: 'Theoretical cache hit rate',
    metric: 'theoretical_cache_hit_percent',
    definition:
      "The share of input that an endless cache would have held, by the trace's own block hashes.",
  },
  {
    term: 'Warm cache hit rate',
    metric: 'warm_cache_hit_percent',
    definition: 'The cache hit rate in the warm rounds of the long-document test.',
  },
  {
    term: 'Cold time to first token',
    metric: 'cold_ttft_ms',
    definition:
      'The mean TTFT of the long-document test while its documents are new to the server.',
  },
  {
    term: 'Warm time to first token',
    metric: 'warm_ttft_ms',
    definition: 'The mean TTFT of the long-document test when its documents are sent again.',
  },
  {
    term: 'Cold round time',
    metric: 'cold_ms_per_request',
    definition: "The duration of the long-document test's cold round, over its requests.",
  },
  {
    term: 'Warm round time',
    metric: 'warm_ms_per_request',
    definition: "The duration of the long-document test's warm rounds, over their requests.",
  },
  {
    term: 'First-token speedup',
    metric: 'ttft_speedup',
    definition: 'The cold time to first token over the warm one.',
  },
  {
    term: 'Round speedup',
    metric: 'round_speedup',
    definition: 'The cold round time over the warm one.',
  },
  {
    term: 'Power',
    metric: 'power_w',
    definition: "The mean power that the server's devices drew during the load.",
  },
  {
    term: 'Energy per output token',
    metric: 'joules_per_output_token',
    definition: "The energy that the server's devices used, over the output tokens.",
  },
  {
    term: 'Energy per token',
    metric: 'joules_per_total_token',
    definition: "The energy that the server's devices used, over the input and output tokens.",
  },
  {
    term: 'Cost per million output tokens',
    metric: 'cost_per_million_output_tokens',
    definition: 'What a million output tokens cost, from the gpus and price labels.',
  },
  {
    term: 'Cost per million tokens',
    metric: 'cost_per_million_total_tokens',
    definition: 'What a million input and output tokens cost, from the gpus and price labels.',
  },
  {
    term: 'KL divergence',
    abbreviation: 'KL',
    metric: 'kl_divergence',
    definition:
      "How far the server's next-token probabilities are from a reference's, in nats for each token.",
  },
  {
    term: 'Top-token agreement',
    metric: 'top_token_agreement_percent',
    definition:
      'The share of positions at which the server and a reference find the same token likeliest.',
  },
];

const keyOf = (name: string): string => name.toLowerCase().replaceAll('-', ' ');

const BY_NAME = new Map(
  GLOSSARY.flatMap((entry) =>
    [entry.term, entry.abbreviation, entry.metric].flatMap((name) =>
      name ? [[keyOf(name), entry] as const] : [],
    ),
  ),
);

/** Finds a term by its words, its abbreviation, or a metric's address such as `ttft_ms.p99`. */
export function termOf(name: string): Term | undefined {
  return BY_NAME.get(keyOf(partsOfAddress(name).name));
}
