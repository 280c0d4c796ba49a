/** Decides which of a server's models the requests name. */

import { UsageError } from '../../core/base/errors.ts';
import { excerpt } from '../../core/format/text.ts';
import type { Controls } from '../../core/schema/events.ts';
import type { DialectName } from '../../core/schema/settings.ts';
import { DIALECTS } from '../engines/engines.ts';
import { type Catalogue, type ListedModel, readCatalogue } from '../transport/catalogue.ts';
import { asGiven, type Endpoint } from '../transport/endpoint.ts';
import { explainConnection, explainRefusal, explainWebPage, listModels } from './explain.ts';

export interface ModelQuery {
  endpoint: Endpoint;
  dialect?: DialectName;
  model?: string;
  /** If the run launched the server, it serves the intended model, whatever name it lists. */
  isLaunched?: boolean;
}

/** Finds the base URL, the dialect and the model of a running server, without generating a token. */
export async function identify(
  query: ModelQuery,
  { signal, env }: Controls,
): Promise<{ endpoint: Endpoint; dialect: DialectName; model: string }> {
  const { endpoint, catalogue } = await findCatalogue(query.endpoint, signal);
  if (catalogue.failure?.cause === 'connect')
    throw new UsageError(explainConnection(catalogue.failure, endpoint, env));

  const dialect = query.dialect ?? catalogue.dialect;
  const model = chooseModel(query, catalogue, dialect);
  if (model === undefined) throw new UsageError(explainNoModel(catalogue, endpoint));
  findModel(catalogue, dialect, model);
  return { endpoint, dialect, model };
}

/** If no model is listed below the `/v1` that was added to the URL, the URL is tried without it. */
async function findCatalogue(
  endpoint: Endpoint,
  signal: AbortSignal,
): Promise<{ endpoint: Endpoint; catalogue: Catalogue }> {
  const usual = { endpoint, catalogue: await readCatalogue(endpoint, signal) };
  const { models, failure } = usual.catalogue;
  const given = asGiven(endpoint);
  const isUnanswered = failure && failure.http_status === undefined;
  if (models.length > 0 || isUnanswered || !given) return usual;
  const catalogue = await readCatalogue(given, signal);
  return catalogue.models.length > 0 ? { endpoint: given, catalogue } : usual;
}

export function chooseModel(
  { model, isLaunched }: ModelQuery,
  { models }: Catalogue,
  dialect: DialectName,
): string | undefined {
  const rule = DIALECTS[dialect].defaultModel;
  if (typeof rule === 'object') return isLaunched ? rule.name : (model ?? rule.name);

  const first = models[0]?.id;
  if (rule === 'sole') return model ?? (models.length === 1 ? first : undefined);
  return isLaunched && models.length === 1 ? first : (model ?? first);
}

export function findModel(
  { models }: Catalogue,
  dialect: DialectName,
  model: string,
): ListedModel | undefined {
  const namesOf = ({ id, aliases }: ListedModel): string[] => [id, ...aliases];
  const exact = models.find((listed) => namesOf(listed).includes(model));
  if (exact || !DIALECTS[dialect].ignoresModelName || models.length === 0) return exact;

  // An engine that ignores the model name lists its file, such as "name-q4.gguf", while users give
  // the model's id, such as "org/Name".
  // SGLang takes "model:adapter" for a LoRA adapter.
  const [base = model] = model.split(':');
  const stem = (base.split('/').at(-1) || model).toLowerCase();
  const alike = models.find((listed) =>
    namesOf(listed).some((name) => name.toLowerCase().includes(stem)),
  );
  if (alike) return alike;
  throw new UsageError(
    `the server has ${listModels(models)} loaded, not "${excerpt(model, 100)}", and would answer ` +
      'with that whatever is asked for. Name that model, or none.',
  );
}

export function explainNoModel(
  { failure, models, isWebPage }: Catalogue,
  endpoint: Endpoint,
): string {
  if (models.length > 0)
    return `choose one of the server's models with --model: ${listModels(models)}.`;
  if (failure && failure.http_status !== 404) return explainRefusal(failure, endpoint);
  if (isWebPage) return explainWebPage(endpoint);
  return `${endpoint.url}/models lists no model${failure ? ` (${failure.message})` : ''}. Check the URL, or name the model with --model.`;
}
