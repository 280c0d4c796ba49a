/** How a server is reached, and what is read from it besides its replies. */

import * as z from 'zod';
import { OPENAI_KEY_VARIABLE } from '../base/secrets.ts';
import { DIALECT_NAMES } from '../schema/settings.ts';
import { type Given, group, option } from './option.ts';
import {
  choice,
  count,
  decimal,
  filePath,
  parsed,
  positiveDuration,
  readPairs,
  text,
  withSyntax,
} from './values.ts';

const headers = withSyntax(z.record(z.string(), z.string()), {
  value: '<header>',
  isRepeatable: true,
  read: (items) => readPairs(items, "'X-Team: search'", /[:=]/),
});

export const CONNECTION = group(
  'Server',
  ['bench', 'doctor', 'parity record', 'parity check', 'server'],
  {
    url: option(text, 'Where requests go, with or without /v1.', { value: '<url>' }),
    dialect: option(choice(DIALECT_NAMES), "The server's engine.", { otherwise: 'detect it' }),
    apiKeyEnv: option(text, 'The variable that holds the API key.', {
      value: '<name>',
      otherwise: `${OPENAI_KEY_VARIABLE}, for OpenAI's host only`,
    }),
    headers: option(headers, "Extra headers, like 'X-Team: search'.", { flag: 'header' }),
    ca: option(filePath, 'A PEM certificate authority to trust.'),
    proxy: option(text, 'A proxy to go through. Proxy variables are ignored.', { value: '<url>' }),
    startupTimeout: option(positiveDuration, 'How long to wait for a server that is starting.', {
      places: ['bench', 'doctor', 'suite', 'server'],
      otherwise: '30m where a suite starts it, and otherwise no wait',
    }),
  },
);

export const MODEL = group('Server', ['bench', 'suite', 'server'], {
  model: option(text, 'The model to ask for. A command gets it as $MODEL.', {
    places: [
      'bench',
      'doctor',
      'parity record',
      'parity check',
      'suite',
      'server',
      'parity.record',
    ],
    value: '<name>',
    otherwise: 'ask the server',
  }),
  tokenizer: option(text, 'A Hugging Face id or folder, for counting tokens.', {
    value: '<id>',
    otherwise: 'calibrate against the server',
  }),
});

const label = parsed(String);
const labels = withSyntax(
  z
    .object({
      hardware: label,
      precision: label,
      gpus: count(1, 1_000_000),
      price: decimal(0, 1_000_000),
    })
    .partial()
    .catchall(label),
  { value: '<name=value>', isRepeatable: true, read: (items) => readPairs(items, 'gpus=8') },
);

const metricsUrls = withSyntax(
  z
    .union([text, z.array(text).min(1, 'give at least one.').max(64)], {
      error: 'expected a URL or a list of URLs.',
    })
    .refine((urls) => typeof urls === 'string' || urls.length === 1 || !urls.includes('none'), {
      error: 'none cannot be listed with a URL.',
    })
    .refine((urls) => typeof urls === 'string' || new Set(urls).size === urls.length, {
      error: 'a URL is listed twice, and would be counted twice.',
    }),
  { isRepeatable: true, read: (urls) => (urls.length === 1 ? urls[0] : urls) },
);

export const OBSERVING = group("The server's side", ['bench', 'server'], {
  metricsUrl: option(metricsUrls, "The server's Prometheus metrics, or none. Several add up.", {
    places: ['bench', 'doctor', 'server'],
    value: '<url>',
    otherwise: "its engine's route",
  }),
  power: option(text, 'nvidia-smi, amd-smi, or a command that prints watts.', {
    places: ['bench', 'suite', 'server'],
    value: '<command>',
  }),
  labels: option(
    labels,
    'Stored with each cell, like hardware=H200, gpus=8 or price=2.5 for a GPU-hour.',
    {
      places: ['bench', 'suite', 'server', 'matrix'],
      flag: 'label',
    },
  ),
});

export type ConnectionOptions = Given<typeof CONNECTION>;
