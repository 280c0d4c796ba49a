/** Says what one reply to a case did. */

import { attempt } from 'es-toolkit';
import { canonicalJson, isTooDeep, parseObject } from '../../core/base/json.ts';
import type { ToolCall } from '../../core/schema/conversation.ts';
import type { ToolReply } from '../../core/schema/reference.ts';
import type { Answer } from '../../measure/apis/answer.ts';
import { hasMarkup } from '../../measure/apis/markup.ts';
import type { CompiledCase, Fit } from './cases.ts';

export interface ReadReply extends ToolReply {
  /** This says why it did not parse or fit, without quoting the reply. */
  problem?: string;
  /** The reply as a user would have got it. */
  text: string;
}

type Parse = { problem: string } | { value: unknown; fit: Fit };

export function readReply(one: CompiledCase, answer: Answer, streamed: boolean): ReadReply {
  const { toolCalls, content, finish } = answer;
  const called = toolCalls.length > 0;
  const asksForJson = one.fitOfContent && !called;
  const leaked = !asksForJson && hasMarkup(content);
  const parses: Parse[] = toolCalls.map((call) => parseCall(one, call));
  if (one.fitOfContent && !called) parses.push(parseContent(content, one.fitOfContent));
  else if (!called && leaked) parses.push({ problem: 'a call stayed in the content' });
  else if (!called && finish === 'length' && !content.trim())
    parses.push({ problem: 'it has neither a call nor content' });
  else if (!called && finish === 'tool_calls')
    parses.push({ problem: 'it finished with tool_calls, and has none' });

  const [unparsed] = parses.flatMap((parse) => ('problem' in parse ? parse.problem : []));
  const values = parses.filter((parse) => 'value' in parse);
  const [unfit] = values.flatMap((parse) => parse.fit(parse.value) ?? []);
  const parsed = parses.length > 0 ? !unparsed : undefined;
  const cut = finish === 'length' ? ', and it ran into reply-tokens' : '';
  const names = toolCalls.map((call) => call.function.name);
  return {
    streamed,
    called,
    parsed,
    fitted: parsed ? !unfit : undefined,
    leaked,
    output: canonicalJson([
      names,
      parses.map((parse) => ('value' in parse ? parse.value : 'unparsed')),
    ]),
    problem: unparsed ? unparsed + cut : unfit && `it misses ${unfit} of its schema`,
    text: [content, ...toolCalls.map(({ function: own }) => `${own.name}(${own.arguments})`)]
      .join(' ')
      .trim(),
  };
}

/** A server may fail a request because its parser could not read the model's call. */
export function brokenReply(problem: string, streamed: boolean): ReadReply {
  return {
    streamed,
    called: false,
    parsed: false,
    leaked: false,
    output: 'broken',
    problem,
    text: '',
  };
}

function parseCall({ fitsOfTools }: CompiledCase, { id, function: own }: ToolCall): Parse {
  const fit = fitsOfTools.get(own.name);
  if (!fit) return { problem: 'it calls a tool that was not offered' };
  if (!id) return { problem: 'a call has no id' };
  const value = isTooDeep(own.arguments) ? undefined : parseObject(own.arguments);
  return value ? { value, fit } : { problem: "a call's arguments are not a JSON object" };
}

function parseContent(content: string, fit: Fit): Parse {
  const [error, value] = attempt((): unknown => JSON.parse(content));
  return error || isTooDeep(content) ? { problem: 'its content is not JSON' } : { value, fit };
}
