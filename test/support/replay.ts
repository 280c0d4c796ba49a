/** Plays a reply's bytes at given times through the client and the audit, without sockets. */

import { resolveSettings } from '../../src/core/options/resolve.ts';
import { reconcile } from '../../src/measure/apis/reconcile.ts';
import { Assessment } from '../../src/measure/audit/assessment.ts';
import { recountOf, toRecord } from '../../src/measure/load/to-record.ts';
import { Exchange } from '../../src/measure/transport/exchange.ts';

const HEAD = 'HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n';
const framed = (text) => `${Buffer.byteLength(text).toString(16)}\r\n${text}\r\n`;
const shape = { api: 'chat', isStreamed: true };
export const INPUT = 100;

/** Each read is `[ms, bytes]`. It is only the body unless `isFramed`. `tokenize` stands for a tokenizer. */
export async function replay(reads, { limit, isFramed = false, tokenize }) {
  const connection = { requestsWritten: 1, write: () => {} };
  const request = { bytes: Buffer.alloc(5 * INPUT), shape, maxTokens: limit, keepsText: true };
  const exchange = new Exchange(connection, request, { secrets: [] });
  const wire = isFramed ? reads : [[0, HEAD], ...reads.map(([at, text]) => [at, framed(text)])];
  for (const [at, text] of wire) {
    const bytes = Buffer.from(text);
    connection.listener?.onBytes(bytes, bytes.length, at);
  }
  connection.listener?.onClose(undefined, reads.at(-1)[0]);

  const outcome = { ...(await exchange.outcome), writtenAt: 0 };
  const planned = { inputTokens: INPUT, outputTokens: limit };
  const record = toRecord(
    { conversation: { index: 0 }, shape, turn: 0, planned, dueAt: 0 },
    { outcome },
    0,
  );
  const recount = tokenize && recountOf(record, planned, outcome);
  if (recount) {
    record.tokens = reconcile({ ...recount.witnesses, tokenized: tokenize(recount.text) });
  }
  return record;
}

const [settings] = resolveSettings(
  { settings: { name: 'replayed' }, turns: 1, kinds: [{ uses: [] }] },
  {},
  {},
);

/** Audits the records as one user's requests, one after another. */
export function assess(records, { isForced = false } = {}) {
  const engine = { ignore_eos: isForced, template_tokens: INPUT };
  const assessment = new Assessment({ settings, engine });
  let startMs = 0;
  for (const [conversation, record] of records.entries()) {
    assessment.add({ ...record, conversation, due_ms: startMs, written_ms: startMs });
    startMs += record.e2e_ms;
  }
  return assessment.conclude();
}
