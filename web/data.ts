/** Loads the `Site` data for a path, from the page itself or from a script beside it. */

import { useEffect, useState } from 'preact/hooks';

const embedded = document.getElementById('data')?.textContent;
const loaded = new Map<string, unknown>(Object.entries(JSON.parse(embedded ?? '{}')));
const asked = new Set<string>();
/** A dashboard answers every path, if only with null, so these failed because it has stopped. */
const unanswered = new Set<string>();
const listeners = new Set<() => void>();

export const SOURCE = embedded
  ? 'report'
  : document.body.hasAttribute('data-live')
    ? 'dashboard'
    : 'export';

Object.assign(globalThis, {
  tokendynoData: (path: string, json: string) => loaded.set(path, JSON.parse(json)),
});

function load(path: string): void {
  asked.add(path);
  const script = document.createElement('script');
  const end = (): void => {
    if (loaded.has(path)) unanswered.delete(path);
    else if (SOURCE === 'dashboard') unanswered.add(path);
    else loaded.set(path, null);
    script.remove();
    for (const listener of listeners) listener();
  };
  Object.assign(script, { src: `data/${path}.js`, onload: end, onerror: end });
  document.head.append(script);
}

function useLoads(): void {
  const [, setCount] = useState(0);
  useEffect(() => {
    const listener = (): void => setCount((count) => count + 1);
    listeners.add(listener);
    return () => listeners.delete(listener);
  }, []);
}

/** Returns undefined while the data loads, and null if there is none. */
export function useData<Data>(path: string | undefined): Data | null | undefined {
  // A path can come from the URL, and must not lead out of `data/`.
  const isLoadable = !embedded && path !== undefined && /^\w+(\/\w[\w.-]*)*$/.test(path);
  const [, setSeen] = useState<unknown>();
  useLoads();
  useEffect(() => {
    if (!isLoadable) return;
    // The data may have arrived between the render and this effect.
    if (loaded.has(path)) setSeen(loaded.get(path));
    else if (!asked.has(path) || unanswered.has(path)) load(path);
  }, [path, isLoadable]);
  if (path !== undefined && loaded.has(path)) return loaded.get(path) as Data | null;
  return isLoadable ? undefined : null;
}

/** Gives a function that asks again, if the dashboard has left a request unanswered. */
export function useOutage(): (() => void) | undefined {
  useLoads();
  return unanswered.size > 0 ? () => unanswered.forEach(load) : undefined;
}
