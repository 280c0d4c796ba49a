/** Records what a real server sends, as the fixture that `test/recorded-engines.test.ts` replays. */

import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DIALECTS, ENGINES } from '../../src/measure/engines/engines.ts';
import { ROOT } from '../support/product.ts';
import { KEY, WEIGHTS } from './parts.ts';

const FOLDER = join(ROOT, 'test/fixtures/engines');
const LIMIT = 4;

/** Histograms, comments and the series of Python and HTTP make up most of a scrape. */
const BULK = /^(#|python_|process_|http_|\S*_(bucket|created|sum|count|info)\b)/;

export async function record(name, url, { engine }) {
  const send = async (route, body) => {
    const answer = await fetch(url + route, {
      method: body ? 'POST' : 'GET',
      headers: { 'content-type': 'application/json', authorization: `Bearer ${KEY}` },
      body: body && JSON.stringify({ model: 'smol', temperature: 0, ...body }),
    });
    const text = (await answer.text()).replaceAll(WEIGHTS, 'smol').replaceAll(ROOT, '');
    return { status: answer.status, server: answer.headers.get('server') ?? undefined, text };
  };
  const scrape = async () => {
    const { status, text } = await send('/metrics');
    return status === 200 ? text.split('\n').filter((line) => !BULK.test(line)) : undefined;
  };
  const streamed = {
    max_tokens: LIMIT,
    stream: true,
    ignore_eos: true,
    stream_options: {
      include_usage: true,
      continuous_usage_stats: DIALECTS[engine.dialect].continuousUsage || undefined,
    },
  };
  const stream = async (route, body) =>
    (await send(route, { ...streamed, ...body })).text.split(/(?<=\n\n)/);

  const { route, field } = Object.values(ENGINES).find(
    ({ title }) => title === engine.name,
  ).version;
  const fixture = {
    limit: LIMIT,
    models: await send('/v1/models'),
    // The rest of this answer is the server's whole configuration.
    version: { route, json: { [field]: JSON.parse((await send(route)).text)[field] } },
    metricsBefore: await scrape(),
    chat: await stream('/v1/chat/completions', {
      messages: [{ role: 'user', content: 'Tell me a long story.' }],
    }),
    completions: await stream('/v1/completions', { prompt: 'Once upon a time there was' }),
    metricsAfter: await scrape(),
  };
  mkdirSync(FOLDER, { recursive: true });
  writeFileSync(join(FOLDER, `${name}.json`), `${JSON.stringify(fixture, null, 2)}\n`);
}
