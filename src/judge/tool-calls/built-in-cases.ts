/** Requests that any model with tools should get right, with the kinds of value that parsers get wrong. */

import type { JsonObject } from '../../core/base/json.ts';
import type { ToolCase } from '../../core/schema/reference.ts';

type Tool = NonNullable<ToolCase['tools']>[number];

const STRING = { type: 'string' };
const INTEGER = { type: 'integer' };

function objectOf(required: JsonObject, optional: JsonObject = {}): JsonObject {
  return {
    type: 'object',
    properties: { ...required, ...optional },
    required: Object.keys(required),
    additionalProperties: false,
  };
}

function tool(name: string, description: string, parameters: JsonObject): Tool {
  return { type: 'function', function: { name, description, parameters } };
}

export const TOOLS = {
  weather: tool(
    'get_weather',
    'Gives the weather in a city.',
    objectOf({ city: STRING }, { unit: { type: 'string', enum: ['celsius', 'fahrenheit'] } }),
  ),
  flights: tool(
    'find_flights',
    'Finds flights between two cities.',
    objectOf(
      { origin: STRING, destination: STRING, passengers: INTEGER },
      { direct: { type: 'boolean' } },
    ),
  ),
  file: tool('write_file', 'Writes text to a file.', objectOf({ path: STRING, text: STRING })),
  sum: tool(
    'compute_sum',
    'Adds numbers.',
    objectOf({ numbers: { type: 'array', items: { type: 'number' }, maxItems: 10 } }),
  ),
  order: tool(
    'place_order',
    'Orders an item to an address.',
    objectOf({
      item: STRING,
      count: INTEGER,
      address: objectOf({ street: STRING, postcode: STRING }),
    }),
  ),
  time: tool('get_time', 'Gives the current time.', objectOf({})),
};

const ask = (content: string): ToolCase['messages'] => [{ role: 'user', content }];

function calling(content: string, ...tools: Tool[]): ToolCase {
  return { messages: ask(content), tools, expects_call: true };
}

function answering(content: string, ...tools: Tool[]): ToolCase {
  return { messages: ask(content), tools, expects_call: false };
}

function structured(content: string, schema: JsonObject): ToolCase {
  const json_schema = { name: 'answer', strict: true, schema };
  return {
    messages: ask(`${content} Answer in JSON.`),
    response_format: { type: 'json_schema', json_schema },
  };
}

const { weather, flights, file, sum, order, time } = TOOLS;

export const BUILT_IN_CASES: ToolCase[] = [
  calling('What is the weather in Lisbon?', weather),
  calling('Get the weather in Chicago, in fahrenheit.', flights, weather),
  calling('What is the weather in 東京 right now?', weather),
  calling('Get the weather in Oslo and in São Paulo.', weather),
  calling('Find flights from Nairobi to Cairo for 2 passengers.', weather, flights),
  calling('Find only direct flights from Lima to Quito for 1 passenger.', flights),
  calling('Write the text hello to the file notes.txt.', file),
  calling('Write this to the file a.py, with its line break:\nprint("a")\nprint("b")', file),
  calling('Write the text {"a": [1, 2]} to the file C:\\data\\a.json.', file, sum),
  calling('Write the text <b>bold</b> to the file index.html.', file),
  calling('Use the tool to compute the sum of 12, 30 and 7.', sum),
  calling('Use the tool to compute the sum of -1.5 and 0.25.', time, sum),
  calling('Place an order for 3 lamps to 8 Harbour Road, postcode 01234.', order),
  calling('What time is it now?', time, weather),
  {
    tools: [weather],
    expects_call: true,
    messages: [
      { role: 'system', content: 'You help travellers. Use your tools.' },
      ...ask('I am in Portugal.'),
      { role: 'assistant', content: 'How can I help you there?' },
      ...ask('What is the weather in Porto?'),
    ],
  },
  { ...calling('I wonder about the weather in Hanoi.', weather), tool_choice: 'required' },
  answering('Say hello in French.', weather),
  answering('What is the opposite of cold? Answer in one word.', flights, file),
  answering('Name one primary colour.', order),
  { ...answering('Which country is Lisbon in?', weather), tool_choice: 'none' },
  structured('Name a city and its country.', objectOf({ city: STRING, country: STRING })),
  structured(
    'How many legs has a spider, and can it fly?',
    objectOf({ legs: INTEGER, flies: { type: 'boolean' } }),
  ),
  structured(
    'Is "I love it" positive or negative?',
    objectOf({ mood: { type: 'string', enum: ['positive', 'negative'] } }),
  ),
  structured(
    'List two fruits with their colours.',
    objectOf({
      fruits: { type: 'array', items: objectOf({ name: STRING, colour: STRING }), maxItems: 2 },
    }),
  ),
];
