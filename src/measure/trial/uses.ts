/**
 * Finds out whether a server does what a workload needs of it. Some accept images or a format and then
 * ignore them, and their figures would be those of easier work.
 */

import { randomUUID } from 'node:crypto';
import { UsageError } from '../../core/base/errors.ts';
import { isObject } from '../../core/base/json.ts';
import { seededRandom } from '../../core/base/random.ts';
import type { Use } from '../../core/schema/apis.ts';
import type { Message } from '../../core/schema/conversation.ts';
import type { Failure } from '../../core/schema/record.ts';
import { API_DEFINITIONS } from '../apis/apis.ts';
import { ENGINES } from '../engines/engines.ts';
import { isOverloadStatus } from '../load/back-off.ts';
import type { Service } from '../server/services.ts';
import type { Target } from '../server/target.ts';
import { adviceAboutTools, blamesTools, probeTools } from '../server/tool-probe.ts';
import type { Outcome } from '../transport/exchange.ts';
import { probe } from '../transport/probe.ts';
import { probeText } from '../workload/calibrate.ts';
import { idFiller, idsIn } from '../workload/filler.ts';
import { drawImage, withImages } from '../workload/images.ts';
import type { Workload } from '../workload/outline.ts';
import { writePrompt } from '../workload/writer.ts';

interface Trying {
  target: Target;
  service: Service;
  workload: Workload;
  signal: AbortSignal;
}

const CHECKS: Partial<Record<Use, (trying: Trying) => Promise<void>>> = {
  tools: checkTools,
  images: checkImages,
  format: checkFormat,
  ids: checkIds,
};

const PROBE_IMAGE_SIDE = 64;
const PROBE_IDS = 16;
const FORMAT_TOKENS = 16;

export async function checkUse(use: Use, trying: Trying): Promise<void> {
  await CHECKS[use]?.(trying);
}

function send(
  { target, signal }: Trying,
  message: Message,
  maxTokens = 1,
  shape = target.wire.shape,
): Promise<Outcome> {
  const { endpoint, timeouts } = target.wire;
  target.engine.probes++;
  const asked = { text: '', message, maxTokens: Math.max(maxTokens, target.leastLimit) };
  return probe(endpoint, shape, asked, timeouts, signal);
}

/** Any other failure may pass, and the trial reports it if it does not. */
function refuseIf(
  failure: Failure | undefined,
  what: string,
  { workload }: Trying,
  advice = '',
): void {
  if (!failure?.http_status || isOverloadStatus(failure.http_status)) return;
  throw new UsageError(
    `${workload.settings.name} has ${what}, and the server refuses that: ${failure.message.replace(/\.$/, '')}. ${advice}`.trim(),
  );
}

async function checkTools({
  target: { wire, engine, leastLimit },
  workload,
  signal,
}: Trying): Promise<void> {
  // A choice that names one of the workload's tools would be refused for the probe's.
  if (isObject(wire.shape.fields.tool_choice)) return;
  engine.probes++;
  const refusal = await probeTools(wire, leastLimit, signal);
  if (!refusal || !blamesTools(refusal)) return;
  throw new UsageError(
    `${workload.settings.name} has tools, and the server refuses them: ${refusal.message.replace(/\.$/, '')}. ${adviceAboutTools(refusal, engine.dialect)}`,
  );
}

async function checkImages(trying: Trying): Promise<void> {
  const random = seededRandom(randomUUID());
  const plain: Message = { role: 'user', content: probeText([], random) };
  const image = drawImage(PROBE_IMAGE_SIDE, PROBE_IMAGE_SIDE, random);
  const { failure, reply } = await send(trying, withImages(plain, [image]));
  const flag = ENGINES[trying.target.engine.dialect].flags?.images;
  const advice = `Serve a model that takes images${flag ? `, with ${flag}` : ''}.`;
  refuseIf(failure, 'images', trying, advice);

  const without = (await send(trying, plain)).reply.usage?.input ?? Number.NaN;
  if ((reply.usage?.input ?? Number.NaN) <= without)
    throw new UsageError(
      `${trying.workload.settings.name} has images, and the server counts no token for one, so it seems to drop them. ${advice}`,
    );
}

/** The probe has a schema of its own, whose only value starts in a way that no model would choose. */
async function checkFormat(trying: Trying): Promise<void> {
  const { shape } = trying.target.wire;
  const schema = {
    type: 'object',
    properties: { zq: { type: 'boolean' } },
    required: ['zq'],
    additionalProperties: false,
  };
  const { ignore_eos, ...usual } = shape.fields;
  const fields = { ...usual, ...API_DEFINITIONS[shape.api].formatFields?.(schema) };
  const message = { role: 'user', content: probeText([], seededRandom(randomUUID())) };
  const { failure, reply } = await send(trying, message, FORMAT_TOKENS, {
    ...shape,
    fields,
    forcedBy: undefined,
  });
  refuseIf(failure, 'a response format', trying);

  // A model that reasons first may not have reached its answer.
  const start = reply.answer.replace(/\s/g, '').slice(0, 4);
  if (!reply.witnesses.hasReasoning && !'{"zq'.startsWith(start))
    throw new UsageError(
      `${trying.workload.settings.name} has a response format, and the server ignores one on the ${shape.api} API: its reply was not the JSON that was asked for.${shape.api === 'chat' ? '' : ' Try --api chat.'}`,
    );
}

async function checkIds(trying: Trying): Promise<void> {
  const ids = idsIn(writePrompt(PROBE_IDS, idFiller(0), seededRandom(randomUUID())));
  const { failure, reply } = await send(trying, { role: 'user', content: '', ids });
  refuseIf(failure, 'token ids', trying, 'Leave token-ids out.');
  trying.service.idTokens = Math.max(0, (reply.usage?.input ?? 0) - ids.length);
}
