// A small eval that needs no download. It writes its score as lm-evaluation-harness does.
import { writeFileSync } from 'node:fs';

const { URL: url, MODEL: model, RESULTS: folder } = process.env;
const CAPITALS = { France: 'Paris', Italy: 'Rome', Japan: 'Tokyo', Spain: 'Madrid', Peru: 'Lima' };

let right = 0;
for (const [country, capital] of Object.entries(CAPITALS)) {
  const messages = [{ role: 'user', content: `What is the capital of ${country}?` }];
  const reply = await fetch(`${url}/chat/completions`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ model, messages, temperature: 0, max_tokens: 16 }),
  });
  if ((await reply.json()).choices[0].message.content.includes(capital)) right++;
}
const results = { capitals: { exact_match: right / Object.keys(CAPITALS).length } };
writeFileSync(`${folder}/results.json`, JSON.stringify({ results }));
