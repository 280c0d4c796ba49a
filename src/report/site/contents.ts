/** Reads a store as a site, and reads again only the runs that have changed. */

import { existsSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { messageOf, UsageError } from '../../core/base/errors.ts';
import { isWithin } from '../../core/base/paths.ts';
import type { Run } from '../../core/schema/run.ts';
import { damageOf } from '../../core/store/checksum.ts';
import { damageIn } from '../../core/store/damage.ts';
import { INVENTORY, readInventory } from '../../core/store/inventory.ts';
import { PROGRESS } from '../../core/store/progress.ts';
import { checkPublications } from '../../core/store/published.ts';
import { readRun, runNamesIn } from '../../core/store/read.ts';
import { RUN_FILE } from '../../core/store/run-folder.ts';
import { readCheckout } from '../../judge/history/checkout.ts';
import { bisectsIn } from './bisects.ts';
import { digestOf, readDigest } from './digest.ts';
import type { Milestone } from './pages.ts';
import { type Listed, Site } from './site.ts';

interface Known {
  /** A run that cannot be read is not listed. */
  listed?: Listed;
  problems: string[];
}

/**
 * Returns a function that gives the site for the store's current contents. A change to any `run.json` is found at
 * once. A run's other files may be large, so they are checked when the run is first read in full.
 */
export function watchStore(
  store: string,
  milestones: Milestone[],
  warn: (message: string) => void,
  { checksAll = false } = {},
): () => Promise<Site> {
  if (!existsSync(store))
    throw new UsageError(
      `there is no store ${store}. Name it with --out, or fill it with run, bench or import.`,
    );
  const inside = realpathSync(store);
  /** The site shows this list as it is when a page asks, so it includes damage that was found late. */
  const warnings: string[] = [];
  const report = (message: string): void => {
    if (warnings.includes(message)) return;
    warnings.push(message);
    warn(message);
  };
  const read = (name: string): Known => {
    const problems: string[] = [];
    const note = (message: string): void => {
      problems.push(message);
      report(message);
    };
    const folder = { id: name, path: join(store, name) };
    let whole: Run | undefined;
    const readWhole = (): Run => {
      if (whole) return whole;
      whole = readRun(folder.path).run;
      for (const message of damageIn({ run: whole, folder })) note(message);
      return whole;
    };
    try {
      const file = join(folder.path, RUN_FILE);
      if (existsSync(file) && !isWithin(inside, realpathSync(file)))
        throw new UsageError(`${name} is a link out of the store, and is left out.`);
      if (checksAll || damageOf(() => readInventory(folder))) readWhole();
      const digest = readDigest(folder) ?? digestOf(readWhole());
      return { listed: { folder, read: readWhole, digest }, problems };
    } catch (error) {
      note(messageOf(error));
      return { problems };
    }
  };

  let known = new Map<string, Known>();
  const readChanged = async (versions: { name: string; key: string }[]): Promise<Known[]> => {
    const present = new Map<string, Known>();
    for (const { name, key } of versions) {
      present.set(key, known.get(key) ?? read(name));
      // The dashboard serves its page meanwhile.
      await setImmediate();
    }
    known = present;
    return [...known.values()];
  };

  let last: { state: string; site: Promise<Site> } | undefined;
  return () => {
    const versions = runNamesIn(store).map((name) => {
      const times = [RUN_FILE, INVENTORY, PROGRESS].map(
        (file) => statSync(join(store, name, file), { throwIfNoEntry: false })?.ctimeMs,
      );
      return { name, key: `${name} ${times}` };
    });
    const publications = checkPublications(store);
    const unreadable: string[] = [];
    const bisects = bisectsIn(store, (message) => unreadable.push(message));
    const ended = bisects.map(({ summary }) => summary);
    const state = JSON.stringify([versions, publications, ended, unreadable]);
    if (last?.state === state) return last.site;

    const damage = [
      ...publications.flatMap((publication) => publication.damage ?? []),
      ...unreadable,
    ];
    const site = readChanged(versions).then(async (all) => {
      for (const message of damage) report(message);
      warnings.splice(0, warnings.length, ...all.flatMap(({ problems }) => problems), ...damage);
      const runs = all.flatMap(({ listed }) => listed ?? []);
      const outlines = runs.map(({ digest }) => digest.outline);
      const checkout = await readCheckout(outlines, store);
      const published = publications.map(({ id }) => id);
      return new Site({ runs, published, milestones, warnings, checkout, bisects });
    });
    last = { state, site };
    return site;
  };
}
