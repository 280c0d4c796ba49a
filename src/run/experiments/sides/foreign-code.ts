/** Finds where a server uses the code of another revision than its own. Each answer is part of a sentence. */

import { existsSync } from 'node:fs';
import { basename, delimiter, dirname, join, relative, resolve } from 'node:path';
import { globSync } from 'tinyglobby';
import { Memo } from '../../../core/base/collections.ts';
import { git } from '../../../core/base/git.ts';
import { packagePath } from '../../../core/base/package.ts';
import { isWithin } from '../../../core/base/paths.ts';
import { hashFile } from '../../../core/base/text-file.ts';
import type { Checkout } from '../../../core/schema/server.ts';
import {
  expandFor,
  type FoundPath,
  find,
  isProgram,
  launchCommandsOf,
  locateProgram,
  type Side,
  setupCommandsOf,
  wordsIn,
} from './named-paths.ts';
import type { ProcessFiles } from './process-files.ts';
import { isPython, packagesBeside } from './python-packages.ts';

const SEARCH_PATHS = ['PYTHONPATH', 'NODE_PATH'];

/** tokendyno may be installed in the working tree, and both sides may start its simulator. */
function isOwnProgram(path: string): boolean {
  const own = [packagePath('bin'), packagePath('dist'), process.execPath];
  return own.some((folder) => isWithin(find(folder)?.path ?? folder, path));
}

/** Scripts do not count here, since a model's folder may hold some. */
export function isBuildFolder({ path, stats }: FoundPath): boolean {
  if (!stats.isDirectory()) return false;
  return globSync(['*', '{bin,lib}/*'], {
    cwd: path,
    absolute: true,
    expandDirectories: false,
  }).some(
    (file) => /\.(so(\.\d+)*|dylib)$/.test(file) || ((find(file)?.stats.mode ?? 0) & 0o111) > 0,
  );
}

export class ForeignCode {
  readonly #side: Side;
  readonly #checkout: Checkout | undefined;
  readonly #cache: string;
  readonly #lists = new Memo<Promise<string[]>>();
  readonly #originals = new Memo<Promise<string | undefined>>();

  /** `cache` is the folder of all checkouts. */
  constructor(side: Side, cache: string) {
    this.#side = side;
    this.#checkout = side.spec.checkout;
    this.#cache = cache;
  }

  /** This needs no process, so it also covers a setup and a container's mounts. */
  async inCommands(): Promise<string | undefined> {
    const side = this.#side;
    // A wrapper on PATH is gone from the processes once it has run `exec`.
    const wrappers = wordsIn(side, launchCommandsOf(side))
      .flatMap((word) => locateProgram(word, side.folder, expandFor(side, '$PATH')) ?? [])
      .filter((path) => !isWithin(this.#checkout?.workingTree ?? side.folder, path));
    const commands = [setupCommandsOf(side), launchCommandsOf(side), ...wrappers];
    for (const word of wordsIn(side, commands.join('\n'))) {
      const found = find(resolve(side.folder, word));
      if (found && (await this.#holdsForeignCode(found)))
        return `names ${this.#describe(found.path)}`;
    }
    return undefined;
  }

  async inProcess(files: ProcessFiles): Promise<string | undefined> {
    const { folder, env, code, named, executable } = files;
    const loaded = code.find((path) => this.#isForeign(path));
    if (loaded) return `runs ${this.#describe(loaded)}`;
    if (this.#isForeign(folder)) return `runs in ${this.#describe(folder)}`;

    const searched = SEARCH_PATHS.flatMap((name) => env[name]?.split(delimiter) ?? []);
    const used = [...named, ...searched].flatMap((path) => find(resolve(folder, path)) ?? []);
    for (const found of used)
      if (await this.#holdsForeignCode(found)) return `uses ${this.#describe(found.path)}`;

    const scripts = used.filter(isProgram).map(({ path }) => path);
    for (const program of executable ? [executable, ...scripts] : scripts) {
      const original = await this.#originals.get(program, () => this.#originalOf(program));
      if (original) return `runs ${program}, a copy of ${this.#describe(original)}`;
    }
    return this.#inPackages(files);
  }

  async #inPackages({ words, folder, env }: ProcessFiles): Promise<string | undefined> {
    const [first = ''] = words;
    const python = isPython(first) && locateProgram(first, folder, env.PATH);
    if (!python) return undefined;
    // Python looks in these folders before it looks among the installed packages.
    const module = words.includes('-m') && words[words.indexOf('-m') + 1]?.split('.')[0];
    const earlier = [...(env.PYTHONPATH ? env.PYTHONPATH.split(delimiter) : []), module || []];
    const own = this.#checkout?.root ?? this.#side.folder;
    const paths = earlier.flat().map((path) => resolve(folder, path));
    if (paths.some((path) => isWithin(own, path) && existsSync(path))) return undefined;

    for (const { record, sources } of packagesBeside(python, env.HOME)) {
      for (const source of sources.flatMap((path) => find(path) ?? []))
        if (await this.#holdsForeignCode(source))
          return `runs ${python}, which has ${basename(record)} from ${this.#describe(source.path)}`;
    }
    return undefined;
  }

  #isForeign(path: string): boolean {
    const checkout = this.#checkout;
    if (isOwnProgram(path) || (checkout && isWithin(checkout.root, path))) return false;
    if (this.#isCheckout(path)) return true;
    if (!checkout || !isWithin(checkout.workingTree, path)) return false;
    return !checkout.shared.some((shared) => isWithin(shared, path));
  }

  /** The cache's folder may hold other things too, such as models. */
  #isCheckout(path: string): boolean {
    const [, inner] = relative(this.#cache, path).split('/');
    return isWithin(this.#cache, path) && inner === 'tree';
  }

  /** Data in the working tree, such as a model, may serve both sides unless it differs from the commit. */
  async #holdsForeignCode(found: FoundPath): Promise<boolean> {
    if (!this.#isForeign(found.path)) return false;
    if (isProgram(found) || isBuildFolder(found) || this.#isCheckout(found.path)) return true;
    const { commit } = this.#checkout as Checkout;
    const changed = await this.#list('diff', '--name-only', '--no-renames', '-z', commit, '--');
    return changed.some((path) => isWithin(found.path, path));
  }

  /** Finds the file of the working tree that an installed program equals, unless the commit has it too. */
  async #originalOf(program: string): Promise<string | undefined> {
    const checkout = this.#checkout;
    if (!checkout || isOwnProgram(program)) return undefined;
    if (isWithin(checkout.root, program)) return undefined;
    const isCopy = async (path: string): Promise<boolean> =>
      find(path)?.stats.size === find(program)?.stats.size &&
      (await hashFile(path)) === (await hashFile(program));

    // Without --exclude-standard, git lists the ignored files too.
    const pattern = `:(glob)**/${basename(program)}`;
    for (const path of await this.#list('ls-files', '--cached', '--others', '-z', '--', pattern)) {
      const found = find(path);
      if (!found?.stats.isFile() || !this.#isForeign(found.path)) continue;
      // A virtual environment may hold a copy of the system's Python.
      if (existsSync(join(dirname(path), '../pyvenv.cfg')) && isPython(path)) continue;
      const counterpart = join(checkout.root, relative(checkout.workingTree, path));
      if ((await isCopy(path)) && !(await isCopy(counterpart))) return path;
    }
    return undefined;
  }

  #list(...args: string[]): Promise<string[]> {
    const { workingTree } = this.#checkout as Checkout;
    return this.#lists.get(args, async () => {
      const names = (await git(workingTree, args)).split('\0').filter(Boolean);
      return names.map((name) => join(workingTree, name));
    });
  }

  #describe(path: string): string {
    const owner = this.#isCheckout(path) ? "another commit's checkout" : 'the working tree';
    return `${path} in ${owner}`;
  }
}
