/** Serves Anthropic's Messages API. Like vLLM's, it knows `min_tokens` and not `ignore_eos`. */

import * as z from 'zod';
import { type GeneratingApi, namedEvent, type Usage } from './wording.ts';

const source = z.union([
  z.object({ type: z.literal('url'), url: z.string() }),
  z
    .object({ type: z.literal('base64'), media_type: z.string(), data: z.base64() })
    .transform(({ media_type, data }) => ({ url: `data:${media_type};base64,${data}` })),
]);

const block = z.union([
  z.object({ type: z.literal('text'), text: z.string() }),
  z
    .object({ type: z.literal('image'), source })
    .transform((image) => ({ image_url: image.source })),
  z
    .object({ type: z.literal('tool_use'), id: z.string(), input: z.looseObject({}) })
    .transform(({ input }) => ({ text: JSON.stringify(input) })),
  z
    .object({ type: z.literal('tool_result'), tool_use_id: z.string(), content: z.string() })
    .transform(({ content }) => ({ text: content })),
]);
const content = z.union([z.string(), z.array(block)]);

const request = z.object({
  model: z.string(),
  max_tokens: z.int(),
  min_tokens: z.int().optional(),
  stream: z.boolean().optional(),
  system: content.optional(),
  messages: z.array(z.object({ role: z.enum(['user', 'assistant']), content })),
  tools: z.array(z.object({ name: z.string(), input_schema: z.looseObject({}) })).optional(),
  output_config: z.object({ format: z.looseObject({ type: z.string() }).optional() }).optional(),
});

const STOP_REASONS: Record<string, string> = {
  stop: 'end_turn',
  length: 'max_tokens',
  tool_calls: 'tool_use',
};

function inputOf({ prompt_tokens, prompt_tokens_details: { cached_tokens } }: Usage): object {
  return { input_tokens: prompt_tokens - cached_tokens, cache_read_input_tokens: cached_tokens };
}

export const messages: GeneratingApi = {
  isChat: true,
  translate(body) {
    const {
      system,
      messages: turns,
      tools,
      output_config,
      min_tokens,
      ...rest
    } = request.parse(body);
    const format = output_config?.format;
    return {
      ...rest,
      messages: [...(system ? [{ role: 'system', content: system }] : []), ...turns],
      tools: tools?.map(({ name, input_schema }) => ({
        function: { name, parameters: input_schema },
      })),
      response_format: format && { type: format.type, json_schema: format },
      ignore_eos: min_tokens === rest.max_tokens,
      stream_options: { include_usage: true, continuous_usage_stats: true },
    };
  },
  wording() {
    let hasStarted = false;
    let reason: string | undefined;
    let output: number | undefined;
    const start = (usage: Usage | undefined, content_block: object): string => {
      hasStarted = true;
      const message = {
        role: 'assistant',
        usage: usage && { ...inputOf(usage), output_tokens: 1 },
      };
      return (
        namedEvent('message_start', { message }) +
        namedEvent('content_block_start', { index: 0, content_block })
      );
    };
    return {
      events({ choices: [choice] = [], usage, error }) {
        if (error) return namedEvent('error', { error: { type: 'api_error', ...error } });
        reason = STOP_REASONS[choice?.finish_reason ?? ''] ?? reason;
        output = usage?.completion_tokens ?? output;
        const { content: text, tool_calls: [call] = [] } = choice?.delta ?? {};
        if (text === undefined && !call) return '';
        const [block, delta] = call
          ? [
              { type: 'tool_use', id: call.id, name: call.function.name, input: {} },
              { type: 'input_json_delta', partial_json: call.function.arguments },
            ]
          : [
              { type: 'text', text: '' },
              { type: 'text_delta', text },
            ];
        return (
          (hasStarted ? '' : start(usage, block)) +
          namedEvent('content_block_delta', { index: 0, delta })
        );
      },
      end: () =>
        namedEvent('content_block_stop', { index: 0 }) +
        namedEvent('message_delta', {
          delta: { stop_reason: reason },
          usage: { output_tokens: output },
        }) +
        namedEvent('message_stop'),
      whole({ choices: [choice] = [], usage, error }) {
        if (error) return { type: 'error', error: { type: 'api_error', ...error } };
        const { content: text, tool_calls: [call] = [] } = choice?.message ?? {};
        const input = call && JSON.parse(call.function.arguments);
        return {
          type: 'message',
          role: 'assistant',
          content: [
            call
              ? { type: 'tool_use', id: call.id, name: call.function.name, input }
              : { type: 'text', text },
          ],
          stop_reason: STOP_REASONS[choice?.finish_reason ?? ''],
          usage: usage && { ...inputOf(usage), output_tokens: usage.completion_tokens },
        };
      },
    };
  },
};
