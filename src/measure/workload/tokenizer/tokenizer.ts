import { messageOf, UsageError } from '../../../core/base/errors.ts';
import { isObject, type JsonObject } from '../../../core/base/json.ts';
import { excerpt } from '../../../core/format/text.ts';
import { API_TRAITS, type Api } from '../../../core/schema/apis.ts';
import { type Message, textOf } from '../../../core/schema/conversation.ts';
import { OTHER_FORMATS, type ReadFile } from './files.ts';

export interface Tokenizer {
  /** Counts the text alone, without special tokens. */
  countText(text: string): number;
  /** Counts a prompt with the special tokens or the chat template that a server adds. */
  countPrompt(text: string, api: Api): number;
  countMessages(messages: Message[], api: Api, tools?: unknown[]): number;
}

/** This is declared here, since the package's own types do not resolve as Node modules. */
interface Encoder {
  encode(text: string, options: { add_special_tokens: boolean }): { ids: number[] };
}

export async function loadTokenizer(source: string, read: ReadFile): Promise<Tokenizer> {
  const [definition, configText, templateFile, tokenizers, jinja] = await Promise.all([
    read('tokenizer.json'),
    read('tokenizer_config.json'),
    read('chat_template.jinja'),
    import('@huggingface/tokenizers'),
    import('@huggingface/jinja'),
  ]);
  if (definition === undefined)
    throw new UsageError(await explainNoDefinition(source, read, configText !== undefined));

  const explaining = <Value>(what: string, action: () => Value): Value => {
    try {
      return action();
    } catch (error) {
      const reason = excerpt(messageOf(error), 200);
      throw new UsageError(`cannot use the ${what} of tokenizer "${source}": ${reason}`);
    }
  };
  const config: JsonObject = explaining('configuration', () => JSON.parse(configText ?? '{}'));
  const encoder: Encoder = explaining(
    'tokenizer.json',
    () => new tokenizers.Tokenizer(JSON.parse(definition), config),
  );
  const count = (text: string, withSpecialTokens: boolean): number =>
    encoder.encode(text, { add_special_tokens: withSpecialTokens }).ids.length;

  const templateText = templateFile ?? defaultTemplate(config.chat_template);
  let template: InstanceType<typeof jinja.Template> | undefined;
  const render = (text: string, messages: Message[], tools?: unknown[]): string => {
    template ??= new jinja.Template(text);
    return template.render({
      messages: messages.map((message) => ({ role: message.role, content: textOf(message) })),
      ...(tools && { tools }),
      add_generation_prompt: true,
      bos_token: tokenText(config.bos_token),
      eos_token: tokenText(config.eos_token),
    });
  };
  const countMessages: Tokenizer['countMessages'] = (messages, api, tools) =>
    API_TRAITS[api].isTemplated && templateText
      ? explaining('chat template', () => count(render(templateText, messages, tools), false))
      : count(messages.map(textOf).join(''), true);

  return {
    countText: (text) => count(text, false),
    countPrompt: (content, api) => countMessages([{ role: 'user', content }], api),
    countMessages,
  };
}

/** Other formats leave part of the rules, such as tiktoken's pattern, to the model's Python code. */
async function explainNoDefinition(
  source: string,
  read: ReadFile,
  hasConfig: boolean,
): Promise<string> {
  const lack = `tokenizer "${source}" has no tokenizer.json`;
  const advice =
    "Leave the tokenizer out, so that lengths are calibrated against the server's own counts, or " +
    'give a folder with a converted tokenizer.json.';
  for (const name of OTHER_FORMATS) {
    if ((await read(name)) !== undefined)
      return `${lack}, and its ${name} is in a format that tokendyno does not read. ${advice}`;
  }
  return hasConfig ? `${lack}. ${advice}` : `${lack}. Check its name or folder.`;
}

/** A configuration holds one template, or a list of named ones. */
function defaultTemplate(templates: unknown): string | undefined {
  const template: unknown = Array.isArray(templates)
    ? templates.filter(isObject).find(({ name }) => name === 'default')?.template
    : templates;
  return typeof template === 'string' ? template : undefined;
}

function tokenText(token: unknown): unknown {
  return (isObject(token) ? token.content : token) ?? '';
}
