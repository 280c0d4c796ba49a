/** Conversations that pass through the parts of a chat template: system prompts, turns, tools and their results. */

import type { Message } from '../../core/schema/conversation.ts';
import { TOOLS } from '../tool-calls/built-in-cases.ts';

const system = (content: string): Message => ({ role: 'system', content });
const user = (content: string): Message => ({ role: 'user', content });
const assistant = (content: string): Message => ({ role: 'assistant', content });

export const BUILT_IN_CHATS: { messages: Message[]; tools?: unknown[] }[] = [
  { messages: [user('Why is the sky blue during the day but red at sunset?')] },
  { messages: [user('Write a Python function that merges two sorted lists.')] },
  { messages: [user('A train travels 180 km in 2.5 hours. What is its average speed?')] },
  { messages: [user('Décris le marché du village en deux phrases, s’il te plaît.')] },
  { messages: [user('  Explain this line:\n\n\tx = {"a": [1, 2]} # <b>&amp;\n')] },
  { messages: [system('You are a ship captain. Speak of the sea.'), user('Who are you?')] },
  { messages: [system('Answer in German.'), user('Name three rivers, and say where they flow.')] },
  {
    messages: [
      system('You work for a bakery.\n\nRules:\n- It opens at seven.\n- It sells only rye bread.'),
      user('When can I come, and what can I buy?'),
    ],
  },
  {
    messages: [
      user('I put the brass key in the blue jar.'),
      assistant('Noted. The brass key is in the blue jar.'),
      user('Where should I look for the key, and why?'),
    ],
  },
  {
    messages: [
      user('Count from one to three.'),
      assistant('One, two, three.'),
      user('Go on to six.'),
      assistant('Four, five, six.'),
      user('Go on to twelve.'),
    ],
  },
  {
    messages: [
      system('You teach geography to children.'),
      user('What is the capital of Kenya?'),
      assistant('The capital of Kenya is Nairobi.'),
      user('Tell me more about that city.'),
    ],
  },
  {
    messages: [
      system('You review code, and keep it short.'),
      user('Is this right?\n```js\nconst last = items[items.length];\n```'),
      assistant('No. The index is one too high.\n\nUse `items.at(-1)`.'),
      user('Why does that work?'),
    ],
  },
  { messages: [user('What is the weather in Lisbon?')], tools: [TOOLS.weather] },
  {
    messages: [system('You are a travel agent.'), user('Tell me why people like to travel.')],
    tools: [TOOLS.weather, TOOLS.flights],
  },
  {
    messages: [
      user('What is the weather in Oslo?'),
      {
        ...assistant(''),
        tool_calls: [
          {
            id: 'call00000',
            type: 'function',
            function: { name: 'get_weather', arguments: '{"city": "Oslo"}' },
          },
        ],
      },
      { role: 'tool', tool_call_id: 'call00000', content: '{"celsius": -3, "sky": "snow"}' },
    ],
    tools: [TOOLS.weather],
  },
];
