/** Finds a Hugging Face tokenizer's files in a folder, in the hub's cache or on the hub. */

import { existsSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { messageOf, UsageError } from '../../../core/base/errors.ts';
import type { Environment } from '../../../core/base/variables.ts';
import { hubToken, isOffline, snapshotOf } from './hub.ts';

/** Resolves to nothing if the tokenizer has no such file. */
export type ReadFile = (name: string) => Promise<string | undefined>;

/** Some repositories have one of these vocabularies in place of `tokenizer.json`. */
export const OTHER_FORMATS = ['tiktoken.model', 'tokenizer.model', 'tekken.json', 'vocab.json'];

const HUB_ID = /^\w[\w.-]*(\/\w[\w.-]*)?$/;
const DOWNLOAD_TIMEOUT_MS = 120_000;

export function tokenizerFiles(source: string, env: Environment, signal: AbortSignal): ReadFile {
  if (existsSync(source)) return filesAt(source);
  if (!HUB_ID.test(source)) {
    throw new UsageError(`tokenizer "${source}" is neither a folder nor a Hugging Face model id.`);
  }

  const snapshot = snapshotOf(source, env);
  const isCached = (name: string): boolean =>
    snapshot !== undefined && existsSync(join(snapshot.folder, name));
  const hasVocabulary = ['tokenizer.json', 'tiktoken.model'].some(isCached);
  // Whatever has loaded the tokenizer with its configuration has also fetched its chat template.
  if (snapshot && hasVocabulary && (isCached('tokenizer_config.json') || isOffline(env)))
    return filesAt(snapshot.folder);
  if (isOffline(env)) {
    throw new UsageError(
      `tokenizer "${source}" has no tokenizer.json in Hugging Face's cache, and HF_HUB_OFFLINE or ` +
        'TRANSFORMERS_OFFLINE forbids a download. Check the id and HF_HOME, or give a folder that ' +
        'holds tokenizer.json.',
    );
  }

  const download = filesOnHub(source, snapshot?.commit ?? 'main', env, signal);
  return async (name) => {
    if (snapshot && isCached(name)) return filesAt(snapshot.folder)(name);
    return download(name).catch((error: unknown) => {
      // As in transformers, a cached vocabulary is enough while the hub cannot be reached.
      if (hasVocabulary && error instanceof UsageError) return undefined;
      throw error;
    });
  };
}

/** `source` is a folder, or one file of it. */
function filesAt(source: string): ReadFile {
  const isFile = statSync(source).isFile();
  const isDefinition =
    isFile && !source.endsWith('config.json') && !OTHER_FORMATS.includes(basename(source));
  return async (name) => {
    const isNamed = isDefinition && name === 'tokenizer.json';
    const path = isNamed ? source : join(isFile ? dirname(source) : source, name);
    return existsSync(path) ? readFile(path, 'utf8') : undefined;
  };
}

function filesOnHub(id: string, revision: string, env: Environment, signal: AbortSignal): ReadFile {
  const hub = (env.HF_ENDPOINT ?? 'https://huggingface.co').replace(/\/$/, '');
  const token = hubToken(env);
  const fail = (reason: string): never => {
    throw new UsageError(
      `cannot download tokenizer "${id}": ${reason}. Check the id, log in or set HF_TOKEN for a ` +
        'gated model, or give a folder that holds tokenizer.json.',
    );
  };
  const explain = (error: Error): never => {
    signal.throwIfAborted();
    return fail(error.cause ? messageOf(error.cause) : error.name);
  };

  return async (name) => {
    const response = await fetch(`${hub}/${id}/resolve/${revision}/${name}`, {
      headers: token ? { authorization: `Bearer ${token}` } : {},
      signal: AbortSignal.any([signal, AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS)]),
    }).catch(explain);
    if (response.status === 404) return undefined;
    return response.ok ? response.text().catch(explain) : fail(`HTTP ${response.status}`);
  };
}
