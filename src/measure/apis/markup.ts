/** Recognises the markup in which models write tool calls, which a server's parser should have removed. */

const MARKUP = new RegExp(
  [
    // Hermes, Qwen, GLM, Granite and MiniMax.
    '</?(?:\\w+:)?tool_calls?>',
    '<function[=_ ]',
    '<invoke name=',
    '<arg_key>',
    // Mistral.
    '\\[TOOL_CALLS\\]',
    // Llama, Kimi, Gemma and gpt-oss.
    '<\\|(?:python_tag|tool_call|channel|call\\|)',
    // DeepSeek.
    '<｜(?:tool▁|DSML)',
  ].join('|'),
);

/** Llama writes a call as bare JSON. */
const BARE_CALL =
  /\{\s*(?:"type":\s*"function",\s*)?"name":\s*"[^"]+",\s*"(?:arguments|parameters)":/;

export function hasMarkup(text: string): boolean {
  return MARKUP.test(text) || BARE_CALL.test(text);
}
