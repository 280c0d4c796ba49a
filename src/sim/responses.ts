/** Serves OpenAI's Responses API. */

import * as z from 'zod';
import { type Chunk, type GeneratingApi, namedEvent, type Said, type Usage } from './wording.ts';

const part = z.union([
  z.object({ type: z.enum(['input_text', 'output_text']), text: z.string() }),
  z
    .object({ type: z.literal('input_image'), image_url: z.string() })
    .transform(({ image_url: url }) => ({ image_url: { url } })),
]);

const item = z.union([
  z.object({ role: z.string(), content: z.union([z.string(), z.array(part)]) }),
  z
    .object({ type: z.literal('function_call'), call_id: z.string(), arguments: z.string() })
    .transform((call) => ({ role: 'assistant', content: call.arguments })),
  z
    .object({ type: z.literal('function_call_output'), call_id: z.string(), output: z.string() })
    .transform(({ output }) => ({ role: 'tool', content: output })),
]);

const request = z.looseObject({
  input: z.union([z.string().transform((content) => [{ role: 'user', content }]), z.array(item)]),
  instructions: z.string().nullish(),
  max_output_tokens: z.int().nullish(),
  tools: z.array(z.looseObject({ name: z.string() })).nullish(),
  text: z.object({ format: z.looseObject({ type: z.string() }).optional() }).nullish(),
});

function responseOf(said: Said, finish: string | null | undefined, usage?: Usage): object {
  const calls = (said.tool_calls ?? []).map((call) => ({
    type: 'function_call',
    call_id: call.id,
    ...call.function,
  }));
  const message = { type: 'message', content: [{ type: 'output_text', text: said.content }] };
  return {
    object: 'response',
    status: finish === 'length' ? 'incomplete' : 'completed',
    error: null,
    incomplete_details: finish === 'length' ? { reason: 'max_output_tokens' } : null,
    output: calls.length > 0 ? calls : [message],
    usage: usage && {
      input_tokens: usage.prompt_tokens,
      input_tokens_details: usage.prompt_tokens_details,
      output_tokens: usage.completion_tokens,
      total_tokens: usage.prompt_tokens + usage.completion_tokens,
    },
  };
}

export const responses: GeneratingApi = {
  isChat: true,
  translate(body) {
    const { input, instructions, max_output_tokens, tools, text, ...rest } = request.parse(body);
    return {
      ...rest,
      messages: [...(instructions ? [{ role: 'system', content: instructions }] : []), ...input],
      max_tokens: max_output_tokens,
      tools: tools?.map((tool) => ({ function: tool })),
      response_format: text?.format && { type: text.format.type, json_schema: text.format },
      stream_options: { include_usage: true },
    };
  },
  wording() {
    let sequence = 0;
    let text = '';
    let last: Pick<Chunk, 'usage'> & { finish?: string | null } = {};
    const event = (type: string, fields: object): string =>
      namedEvent(`response.${type}`, { sequence_number: sequence++, ...fields });
    return {
      events({ choices: [choice] = [], usage, error }) {
        if (error) return event('failed', { response: { status: 'failed', error } });
        last = { usage: usage ?? last.usage, finish: choice?.finish_reason ?? last.finish };
        const { content = '', tool_calls: [call] = [] } = choice?.delta ?? {};
        const item = { type: 'function_call', call_id: call?.id, name: call?.function.name };
        text += content;
        return [
          sequence === 0 && event('created', { response: { status: 'in_progress', output: [] } }),
          content && event('output_text.delta', { output_index: 0, delta: content }),
          call?.id && event('output_item.added', { item: { ...item, arguments: '' } }),
          call && event('function_call_arguments.delta', { delta: call.function.arguments }),
        ]
          .filter(Boolean)
          .join('');
      },
      end: () =>
        event('output_text.done', { text }) +
        event(last.finish === 'length' ? 'incomplete' : 'completed', {
          response: responseOf({ content: text }, last.finish, last.usage),
        }),
      whole: ({ choices: [choice] = [], usage, error }) =>
        error
          ? { object: 'response', status: 'failed', output: [], error }
          : responseOf(choice?.message ?? {}, choice?.finish_reason, usage),
    };
  },
};
