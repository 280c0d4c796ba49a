/** Reads all of an untimed reply to one prompt or conversation, whether it came whole or streamed. */

import { createParser } from 'eventsource-parser';
import { ServerError } from '../../core/base/errors.ts';
import { isObject, type JsonObject, parseObject } from '../../core/base/json.ts';
import type { ToolCall } from '../../core/schema/conversation.ts';
import type { Dialect } from '../engines/engine.ts';
import type { Usage } from './api.ts';
import { asOneChunk, decodeChunk, gatherToolCalls } from './chunk.ts';
import { type Generation, stepsIn } from './logprobs.ts';

/** `text` holds the reasoning and then the content. */
export interface Answer extends Generation {
  content: string;
  reasoning: string;
  toolCalls: ToolCall[];
  finish?: string;
  usage?: Usage;
}

/** The server answered with status 200, and then with something that is no whole reply. */
export class BrokenAnswerError extends ServerError {}

export function readAnswer(body: string, isStreamed: boolean, dialect: Dialect): Answer {
  const answer: Answer = {
    text: '',
    content: '',
    reasoning: '',
    toolCalls: [],
    steps: [],
    hasEnded: false,
  };
  for (const chunk of isStreamed ? eventsIn(body) : [asOneEvent(body)]) {
    if (chunk.error) throw new BrokenAnswerError('The answer holds an error.');
    const { answer: content, reasoning, toolCallDeltas = [], usage, finish } = decodeChunk(chunk);
    const choice = firstChoiceOf(chunk) ?? {};
    const ids = chunk.prompt_token_ids ?? choice.prompt_token_ids;
    answer.content += content;
    answer.reasoning += reasoning;
    answer.steps.push(...stepsIn(choice, dialect));
    answer.finish = finish ?? answer.finish;
    answer.usage = usage ?? answer.usage;
    if (Array.isArray(ids)) answer.inputIds = ids.map(Number);
    gatherToolCalls(toolCallDeltas, answer.toolCalls);
  }
  const hasEnded = answer.finish !== undefined && answer.finish !== 'length';
  return { ...answer, text: answer.reasoning + answer.content, hasEnded };
}

function firstChoiceOf({ choices }: JsonObject): JsonObject | undefined {
  return Array.isArray(choices) && isObject(choices[0]) ? choices[0] : undefined;
}

function asOneEvent(body: string): JsonObject {
  const chunk = asOneChunk(parseObject(body) ?? {});
  if (!chunk) throw new BrokenAnswerError('The answer is not a completion: it has no choice.');
  return chunk;
}

function eventsIn(body: string): JsonObject[] {
  const texts: string[] = [];
  createParser({
    onEvent({ event = 'message', data }) {
      if (event === 'error') throw new BrokenAnswerError('The stream holds an error.');
      if (event === 'message' && data.trim() !== '') texts.push(data.trim());
    },
  }).feed(`${body}\n\n`);

  const events = texts.filter((text) => text !== '[DONE]').map(parseObject);
  if (!events.every(isObject))
    throw new BrokenAnswerError('An event of the stream is not a JSON object.');
  if (!texts.includes('[DONE]') && !events.some((event) => firstChoiceOf(event)?.finish_reason))
    throw new BrokenAnswerError('The answer is not a stream that reached its end.');
  return events;
}
