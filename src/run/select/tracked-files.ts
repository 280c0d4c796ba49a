/** Hashes and compares the tracked files that a server without `watch` depends on. */

import { hash } from 'node:crypto';
import { existsSync, lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { chunk } from 'es-toolkit';
import { Memo } from '../../core/base/collections.ts';
import { git, resolveCommit } from '../../core/base/git.ts';
import type { FileChange } from '../../core/schema/reasons.ts';

const UNMEASURED = /(^|\/)perf-changelog\.yaml$|\.(md|mdx|markdown)$/i;
/** Linux limits the length of a command line. */
const FILES_PER_CALL = 500;
const STATUSES: Record<string, FileChange['status']> = { A: 'added', D: 'removed' };
/** A submodule's untracked files are ignored, since they are often the output of its build. */
const DIFF = ['diff', '--no-renames', '--ignore-submodules=untracked'];

async function listIn(root: string, command: string[], ...rest: string[]): Promise<string[]> {
  const listed = await git(root, ['--no-optional-locks', ...command, '-z', ...rest]);
  return listed.split('\0').filter(Boolean);
}

/** These are all of a checkout's tracked files but the suite, the changelog, Markdown and the stores. */
export class TrackedFiles {
  readonly root: string;
  readonly #excluded: string[];
  readonly #changes = new Memo<Promise<FileChange[]>>();
  #digest: Promise<string> | undefined;

  private constructor(root: string, excluded: string[]) {
    this.root = root;
    this.#excluded = excluded;
  }

  /** Resolves to nothing outside a checkout. */
  static async around(suiteFile: string, stores: string[]): Promise<TrackedFiles | undefined> {
    const found = await git(dirname(suiteFile), ['rev-parse', '--show-toplevel']).catch(() => '');
    const root = found.trim();
    if (!root) return undefined;
    const paths = [suiteFile, ...stores].filter((path) => existsSync(path));
    const excluded = paths.map((path) => relative(root, realpathSync(path)));
    return new TrackedFiles(root, excluded);
  }

  /**
   * Hashes the files as they are in the work tree. This needs no history, so it also works in a
   * shallow clone.
   */
  digest(): Promise<string> {
    this.#digest ??= this.#digestOf(this.root, (path) => this.#counts(path));
    return this.#digest;
  }

  /** Gives git's id of each file as it is in the work tree. */
  ids(): Promise<Map<string, string>> {
    return this.#idsIn(this.root, (path) => this.#counts(path));
  }

  /**
   * Lists the files that differ between the commit and the work tree. Paths start at the checkout's
   * root.
   */
  changesSince(ref: string): Promise<FileChange[]> {
    return this.#changes.get(ref, async () => {
      const commit = await resolveCommit(this.root, ref);
      const fields = await listIn(this.root, [...DIFF, '--name-status'], commit, '--');
      return chunk(fields, 2).flatMap(([letter = '', name = '']): FileChange[] =>
        this.#counts(name) ? [{ kind: 'file', name, status: STATUSES[letter] ?? 'edited' }] : [],
      );
    });
  }

  #counts(path: string): boolean {
    return (
      !UNMEASURED.test(path) && !this.#excluded.some((other) => `${path}/`.startsWith(`${other}/`))
    );
  }

  async #digestOf(root: string, counts: (path: string) => boolean): Promise<string> {
    return hash('sha256', JSON.stringify([...(await this.#idsIn(root, counts))])).slice(0, 16);
  }

  /** Git's own object ids are used, so that an edit has the same digest before and after it is committed. */
  async #idsIn(root: string, counts: (path: string) => boolean): Promise<Map<string, string>> {
    const ids = new Map<string, string>();
    for (const line of await listIn(root, ['ls-files', '--stage'])) {
      const [, id = '', path = ''] = /^\d+ (\w+) \d\t(.*)$/s.exec(line) ?? [];
      if (counts(path)) ids.set(path, id);
    }

    const files: string[] = [];
    for (const path of (await listIn(root, [...DIFF, '--name-only'])).filter(counts)) {
      const place = join(root, path);
      const stats = lstatSync(place, { throwIfNoEntry: false });
      if (!stats) ids.delete(path);
      else if (stats.isSymbolicLink()) ids.set(path, readlinkSync(place));
      else if (stats.isDirectory()) ids.set(path, await this.#digestOf(place, () => true));
      else files.push(path);
    }
    for (const batch of chunk(files, FILES_PER_CALL)) {
      const hashed = (await git(root, ['hash-object', '--', ...batch])).split('\n');
      for (const [at, path] of batch.entries()) ids.set(path, hashed[at] ?? '');
    }
    return ids;
  }
}
