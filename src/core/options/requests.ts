/** What each request says, and how long it may take. */

import * as z from 'zod';
import { APIS } from '../schema/apis.ts';
import { type Given, group, option } from './option.ts';
import { choice, decimal, flag, parseJsonObject, positiveDuration, withSyntax } from './values.ts';

const RESERVED_FIELDS = [
  ...['model', 'prompt', 'messages', 'input', 'query', 'documents', 'stream', 'n'],
  ...['max_tokens', 'max_completion_tokens', 'max_output_tokens'],
];

const body = withSyntax(
  z.record(z.string(), z.unknown()).superRefine((fields, context) => {
    for (const name of RESERVED_FIELDS.filter((reserved) => reserved in fields)) {
      const message = `tokendyno sets "${name}" itself, and its figures depend on that.`;
      context.addIssue({ code: 'custom', path: [name], message });
    }
  }),
  { value: '<json>', read: ([json = '']) => parseJsonObject(json) },
);

export const REQUESTS = group('Requests', ['bench', 'suite', 'workload', 'server'], {
  api: option(choice(APIS), 'The API to call.', { default: 'chat' }),
  stream: option(flag, 'Stream the replies.', { otherwise: 'yes, or as a log says' }),
  temperature: option(decimal(0, 100), 'The sampling temperature.', { default: 0 }),
  ignoreEos: option(flag, 'Force the length of each reply.', { otherwise: 'where the engine can' }),
  body: option(body, 'Extra fields of the request. A null removes one.', {
    places: [
      'bench',
      'doctor',
      'parity record',
      'parity check',
      'suite',
      'workload',
      'server',
      'speculative.gate',
    ],
  }),
  timeout: option(positiveDuration, 'The limit for a whole request.', { default: '1h' }),
  firstTokenTimeout: option(positiveDuration, 'The limit for a first token.', { default: '10m' }),
  stallTimeout: option(positiveDuration, 'The limit between output events.', { default: '5m' }),
});

/** `doctor` sends only short requests, and someone is waiting for its answer. */
export const PROBING = group('Requests', ['doctor'], {
  timeout: option(positiveDuration, 'The limit for each request.', { default: '1m' }),
});

export type RequestOptions = Given<typeof REQUESTS>;
