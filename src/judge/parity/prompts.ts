/** Gathers the prompts of a reference: the user's own, generated long ones, or the built-in ones. */

import { UsageError } from '../../core/base/errors.ts';
import type { RecordingOptions } from '../../core/options/parity.ts';
import { type Message, textOf } from '../../core/schema/conversation.ts';
import type { ParityInput } from '../../core/schema/reference.ts';
import { BUILT_IN_CHATS } from './built-in-chats.ts';
import { BUILT_IN_PROMPTS } from './built-in-prompts.ts';
import { DEPTHS, writeLongPrompt } from './long-prompts.ts';

const MAX_PROMPTS = 10_000;

interface Chat {
  messages: Message[];
  tools?: unknown[];
}

/** Reads one prompt from each row of a dataset, or gives the built-in prompts if there is no file. */
export async function readPrompts(file: string | undefined): Promise<string[]> {
  return (await inputsOf({ prompts: file })).map(({ prompt }) => prompt);
}

export async function inputsOf(
  options: Pick<RecordingOptions, 'api' | 'prompts' | 'lengths'>,
  tokensPerWord = 1,
): Promise<ParityInput[]> {
  const { api, prompts: file, lengths } = options;
  const isChat = api === 'chat';
  if (!file && !lengths)
    return isChat
      ? BUILT_IN_CHATS.map(chatInputOf)
      : BUILT_IN_PROMPTS.map((prompt) => ({ prompt }));

  const own = (file ? await readChats(file, isChat) : []).map((chat) =>
    isChat ? chatInputOf(chat) : { prompt: chat.messages.map(textOf).join('\n') },
  );
  const long = (lengths ?? []).flatMap((length) =>
    DEPTHS.map((depth) => writeLongPrompt(Math.round(length / tokensPerWord), depth)),
  );
  return [...own, ...long.map((prompt) => inputOf(prompt, isChat))];
}

export function inputOf(prompt: string, isChat: boolean): ParityInput {
  return isChat ? { prompt, messages: [{ role: 'user', content: prompt }] } : { prompt };
}

export function chatInputOf({ messages, tools }: Chat): ParityInput {
  const prompt = messages.map((message) => `${message.role}: ${textOf(message)}`).join('\n');
  return { prompt, messages, tools };
}

/** With `isWhole`, a row's later turns are kept, as far as the dataset has the replies between them. */
async function readChats(file: string, isWhole: boolean): Promise<Chat[]> {
  const { readRows } = await import('../../measure/workload/dataset/read.ts');
  const { rows } = await readRows({ file }, file, { timeUnit: 'ms' });
  const chats = rows.flatMap((row) => {
    if (!row.messages) return [];
    const messages = [...row.messages];
    let { reply } = row;
    for (const next of (isWhole && row.later) || []) {
      if (!reply || !next.messages) break;
      messages.push(reply, ...next.messages);
      reply = next.reply;
    }
    return { messages, tools: row.tools };
  });
  if (chats.length === 0 || chats.length > MAX_PROMPTS) {
    throw new UsageError(
      `${file} holds ${chats.length} prompts with text. Give from 1 to ${MAX_PROMPTS}.`,
    );
  }
  return chats;
}
