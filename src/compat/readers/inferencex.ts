/** InferenceX's aggregate files, which hold rates for one GPU and latencies in seconds. */
import type { JsonObject } from '../../base/json.ts';
import { type Foreign, numberAt, scaled, textAt } from './foreign.ts';
import { latenciesOf } from './vllm.ts';

export function readInferenceX(data: JsonObject): Foreign[] | undefined {
  const totalPerGpu = numberAt(data, 'tput_per_gpu');
  if (totalPerGpu === undefined) return undefined;

  const count = (key: string): number => numberAt(data, key) ?? 1;
  const [prefillGpus = 0, decodeGpus = 0] = ['num_prefill_gpu', 'num_decode_gpu'].map((key) =>
    numberAt(data, key),
  );
  const gpus = prefillGpus + decodeGpus || count('tp') * count('pp') * count('pcp_size');
  const isSplit = String(data.disagg) === 'true' && prefillGpus > 0 && decodeGpus > 0;

  const topologyOf = (role: string): string =>
    [
      role && `${role[0]}${count(`${role}num_workers`)}x`,
      `tp${count(`${role}tp`)}`,
      count(`${role}ep`) > 1 && `ep${count(`${role}ep`)}`,
      String(data[`${role}dp_attention`]) === 'true' && 'dpa',
    ]
      .filter(Boolean)
      .join('');
  const names = ['infmax_model_prefix', 'precision', 'hw', 'framework', 'spec_decoding'].map(
    (key) => textAt(data, key),
  );
  const topology = ('prefill_tp' in data ? ['prefill_', 'decode_'] : ['']).map(topologyOf);
  const [, precision, hardware] = names;

  return [
    {
      tool: 'InferenceX',
      definitions: 'vLLM',
      model: textAt(data, 'model'),
      is_forced: true,
      server: [...names.filter((name) => name && name !== 'none'), ...topology].join('-'),
      workload: `${data.isl} in, ${data.osl} out`,
      load: { concurrency: numberAt(data, 'conc') },
      tokens: {},
      labels: {
        hardware,
        precision,
        gpus,
        ...(isSplit && { 'prefill-gpus': prefillGpus, 'decode-gpus': decodeGpus }),
      },
      metrics: {
        ...latenciesOf(data),
        total_tokens_per_s: scaled(totalPerGpu, gpus),
        output_tokens_per_s: scaled(
          numberAt(data, 'output_tput_per_gpu'),
          isSplit ? decodeGpus : gpus,
        ),
      },
    },
  ];
}
