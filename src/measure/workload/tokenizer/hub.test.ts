import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../../../test/support/product.ts';
import { serve } from '../../../../test/support/scripted.ts';
import { tokenizerFiles } from './files.ts';
import { loadTokenizer } from './tokenizer.ts';

const { signal } = new AbortController();

function folderWith(files) {
  const folder = scratch();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** The layout is that of huggingface_hub's guide to its cache. */
const cached = (cache, names = ['tokenizer.json', 'tokenizer_config.json']) => ({
  [`${cache}/models--org--name/refs/main`]: 'c0ffee',
  [`${cache}/models--org--name/snapshots/01d/tokenizer.json`]: 'another commit',
  ...Object.fromEntries(
    names.map((name) => [`${cache}/models--org--name/snapshots/c0ffee/${name}`, `cached ${name}`]),
  ),
});

async function withHub(files, env, status = 200) {
  const hub = await serve(undefined, { get: (call) => call.json(status, call.target) });
  const all = { HOME: folderWith(files), HF_ENDPOINT: hub.url, ...env };
  return { hub, open: () => tokenizerFiles('org/name', all, signal) };
}

test.each([
  ['.cache/huggingface/hub', {}],
  ['xdg/huggingface/hub', { XDG_CACHE_HOME: '~/xdg' }],
  ['hf/hub', { HF_HOME: '~/hf', HF_HUB_OFFLINE: '1' }],
  ['own', { HF_HOME: '~/hf', HF_HUB_CACHE: '~/own' }],
  ['old', { HUGGINGFACE_HUB_CACHE: '~/old' }],
])('a tokenizer that is cached in ~/%s is read without a request', async (cache, env) => {
  const { hub, open } = await withHub(cached(cache), env);
  expect(await open()('tokenizer.json')).toBe('cached tokenizer.json');
  expect(await open()('chat_template.jinja')).toBeUndefined();
  expect(hub.gets).toEqual([]);
});

test.each([
  [200, '/org/name/resolve/c0ffee/tokenizer_config.json'],
  [503, undefined],
])('what the cache lacks is asked for at the cached commit (HTTP %i)', async (status, config) => {
  const { open } = await withHub(cached('hub', ['tokenizer.json']), { HF_HOME: '~/' }, status);
  expect(await open()('tokenizer.json')).toBe('cached tokenizer.json');
  expect(await open()('tokenizer_config.json')).toBe(config);
});

test.each([{ HF_HUB_OFFLINE: '1' }, { HF_HUB_OFFLINE: 'True' }, { TRANSFORMERS_OFFLINE: 'yes' }])(
  'with %j a tokenizer that is not cached is refused',
  async (env) => {
    expect((await withHub({}, env)).open).toThrow(/cache, and HF_HUB_OFFLINE/);
  },
);

test.each([
  [{ HF_HUB_OFFLINE: '0' }, 'Bearer login'],
  [{ HF_TOKEN: '' }, 'Bearer login'],
  [{ HF_TOKEN: 'given' }, 'Bearer given'],
  [{ HUGGING_FACE_HUB_TOKEN: 'given' }, 'Bearer given'],
  [{ HF_TOKEN_PATH: '~/other' }, 'Bearer other'],
  [{ HF_HUB_DISABLE_IMPLICIT_TOKEN: '1' }, undefined],
])('with %j a download is authorised by %s', async (env, header) => {
  const { hub, open } = await withHub(
    { '.cache/huggingface/token': 'login\n', other: 'other' },
    env,
  );
  await open()('tokenizer.json');
  expect(hub.gets.map(({ headers }) => headers.authorization)).toEqual([header]);
});

test.each([
  ['tiktoken.model', '.', /its tiktoken\.model .* calibrated against the server/],
  ['tiktoken.model', 'tiktoken.model', /its tiktoken\.model .* calibrated against the server/],
  ['tokenizer.model', '.', /its tokenizer\.model .* calibrated against the server/],
  ['tekken.json', '.', /its tekken\.json .* calibrated against the server/],
  ['tokenizer_config.json', '.', /no tokenizer\.json\. Leave the tokenizer out/],
  ['README.md', '.', /Check its name/],
])('a folder with only %s, named as %s, gets advice that fits', async (file, named, message) => {
  const read = tokenizerFiles(join(folderWith({ [file]: '{}' }), named), {}, signal);
  await expect(loadTokenizer('mine', read)).rejects.toThrow(message);
});
