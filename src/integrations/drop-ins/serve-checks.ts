/** Refuses the flags that do not go together, and says where the load will differ from the other tool's. */

import { compact } from 'es-toolkit';
import { UsageError } from '../../core/base/errors.ts';
import { apiOf, backendOf, datasetOf, generates, type ServeFlags } from './serve-flags.ts';
import { rampOf } from './serve-pace.ts';
import { isTemplatedByClient, takesTemplateKwargs } from './serve-request.ts';

export function isGenerated(flags: ServeFlags): boolean {
  return ['random', 'random-mm', 'random-rerank', 'prefix_repetition'].includes(datasetOf(flags));
}

export function checkFlags(flags: ServeFlags): void {
  const [api, dataset] = [apiOf(flags), datasetOf(flags)];
  const { reranker, randomBatchSize: batch } = flags;
  const isRerank = dataset === 'random-rerank';
  const [mistake] = compact([
    isGenerated(flags) &&
      flags.datasetPath &&
      '--dataset-path needs a --dataset-name that is read from a file, like sharegpt or custom.',
    ['random-mm', 'custom_image'].includes(dataset) &&
      api !== 'chat' &&
      `--dataset-name ${dataset} needs --backend openai-chat.`,
    flags.enableMultimodalChat &&
      api !== 'chat' &&
      '--enable-multimodal-chat needs --backend openai-chat.',
    dataset === 'timed_trace' &&
      api !== 'completions' &&
      '--dataset-name timed_trace sends token ids, which need --backend openai or vllm.',
    dataset !== 'timed_trace' &&
      flags.selfTimed !== undefined &&
      '--self-timed and --no-self-timed need --dataset-name timed_trace.',
    api === 'rerank' && !isRerank && '--backend vllm-rerank needs --dataset-name random-rerank.',
    isRerank &&
      api !== (reranker ? 'rerank' : 'embeddings') &&
      '--dataset-name random-rerank needs either --backend vllm-rerank, or --no-reranker and a backend for embeddings.',
    isRerank &&
      !reranker &&
      Math.min(batch, flags.numPrompts) < 2 &&
      '--no-reranker needs a --random-batch-size and --num-prompts of at least 2, since the query is one of them.',
    batch > 1 &&
      dataset.startsWith('random') &&
      generates(flags) &&
      `--random-batch-size is not supported with --backend ${backendOf(flags)}: only embeddings and rerank take a batch.`,
    flags.skipTokenizerInit &&
      !dataset.startsWith('custom') &&
      '--skip-tokenizer-init needs --dataset-name custom or custom_image, as in vLLM.',
  ]);
  if (mistake) throw new UsageError(mistake);
  rampOf(flags, flags.numPrompts);
}

export function remarksOn(flags: ServeFlags): string[] {
  const dataset = datasetOf(flags);
  const queries = dataset === 'random-rerank' && !flags.reranker ? 1 : 0;
  const rest = (flags.numPrompts - queries) % (flags.randomBatchSize - queries);
  return compact([
    isTemplatedByClient(flags) &&
      'The server applies the chat template, so requests go to its chat API.',
    flags.chatTemplateKwargs &&
      !takesTemplateKwargs(flags) &&
      'As in vLLM, --chat-template-kwargs has no effect with this backend and dataset. Put chat_template_kwargs into --extra-body.',
    flags.useBeamSearch && 'As in vLLM, --use-beam-search has no effect.',
    dataset.startsWith('random') &&
      rest > 0 &&
      `The last batch is full, where vLLM's would have ${rest + queries} of ${flags.randomBatchSize} inputs.`,
    dataset === 'custom_image' &&
      !flags.customEnsureClientSideData &&
      'Image files are read here and sent as data, where vLLM would send their paths.',
  ]);
}
