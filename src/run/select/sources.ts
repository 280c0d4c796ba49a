/**
 * Tracks the files and variables that a server's results depend on besides its fingerprint, and
 * says whether they have changed since a run.
 */

import { hash } from 'node:crypto';
import { readFileSync, type Stats, statSync } from 'node:fs';
import { isAbsolute, relative, resolve } from 'node:path';
import { mapValues, uniq } from 'es-toolkit';
import { Memo } from '../../core/base/collections.ts';
import { onlyLooksSecret } from '../../core/base/secret-names.ts';
import { isSecretName, redactCommand } from '../../core/base/secrets.ts';
import type { Environment } from '../../core/base/variables.ts';
import { hashOf } from '../../core/schema/fingerprint.ts';
import type { Provenance, Sources } from '../../core/schema/provenance.ts';
import type { Reason } from '../../core/schema/reasons.ts';
import {
  deploymentForChecks,
  type PlannedCheck,
  type PlannedServer,
  type RunPlan,
  type SuiteOrigin,
} from '../../core/schema/run-plan.ts';
import { isPortVariable, type ServerSpec } from '../../core/schema/server.ts';
import type { Revision } from '../../measure/server/managed-server.ts';
import { isSameRevision } from '../../measure/server/revision.ts';
import { Changelog } from '../changelog/changelog.ts';
import { reasonsFrom, type Subject } from '../changelog/entries.ts';
import type { RunContext } from '../context.ts';
import { sharedChangesIn } from './shared-changes.ts';
import { TrackedFiles } from './tracked-files.ts';
import { unhashedChanges, unhashedFiles, unhashedOf } from './unhashed.ts';

const SCRIPT_NAME = /\.(sh|bash|py|[cm]?[jt]s|ya?ml|json|toml|ini|conf|env|jinja)$/i;
/** Matches a word that may be a path, and before it any `cat`, `source` or `<` that shows it to be an input. */
const NAMED_FILE = /(\b(?:cat|source) +["']?|< *["']?)?([\w./+-]{1,200})/g;
const MAX_SCRIPT_BYTES = 2 ** 20;
const MAX_SCRIPTS = 200;
/**
 * These variables differ from one checkout or job to the next, and do not affect a result by
 * themselves.
 */
const INCIDENTAL_VARIABLE = /^(PWD|PATH|TOKENDYNO_REVISION|NODE_\d+)$/;

const statesByContext = new WeakMap<RunContext, Promise<SourceState>>();

/** The sources are read once, when a run is planned, so that a later edit does not pass for what was measured. */
export function sourcesOf(plan: RunPlan, context: RunContext): Promise<SourceState> {
  if (!statesByContext.has(context))
    statesByContext.set(context, SourceState.of(plan, context.env));
  return statesByContext.get(context) as Promise<SourceState>;
}

export function canBeAsked(earlier: Revision | undefined): boolean {
  return Boolean(earlier?.version ?? earlier?.images ?? earlier?.model_revision);
}

/** If the server reported a version at the earlier launch, it is set up and asked again. */
export async function versionChangeSince(
  earlier: Revision | undefined,
  server: PlannedServer,
  plan: RunPlan,
  context: RunContext,
): Promise<Reason | undefined> {
  if (!canBeAsked(earlier)) return undefined;
  return isSameRevision(earlier, await context.revisionOf(server, plan))
    ? undefined
    : { kind: 'new-version' };
}

class SourceState {
  /** The keys are the servers' names. */
  readonly sources: Record<string, Sources> = {};
  readonly changelog: Changelog | undefined;
  readonly #tracked: TrackedFiles | undefined;
  readonly #folder: string;
  readonly #digests = new Memo<string | undefined>();
  #sharedChangesSince: ReturnType<typeof sharedChangesIn> | undefined;
  #suite: SuiteOrigin | undefined;

  private constructor(tracked: TrackedFiles | undefined, folder: string, changelog?: Changelog) {
    this.changelog = changelog;
    this.#tracked = tracked;
    this.#folder = folder;
  }

  static async of(plan: RunPlan, env: Environment): Promise<SourceState> {
    const { suite, servers, folder } = plan;
    const isNeeded =
      suite && (suite.sharedCode || servers.some(({ dependsOnCheckout }) => dependsOnCheckout));
    const tracked = isNeeded ? await TrackedFiles.around(suite.path, suite.stores) : undefined;
    const state = new SourceState(tracked, folder, suite && (await Changelog.of(suite.path)));
    state.#suite = suite;
    const scriptsByCommands = new Memo<Map<string, string>>();
    const scriptsOf = (commands: string): Map<string, string> =>
      scriptsByCommands.get(commands, () => scriptsNamedIn(commands, plan));
    for (const server of servers) {
      const { name, spec, dependsOnCheckout, checks } = server;
      const commands = [
        plan.setup?.command ?? '',
        ...[spec, deploymentForChecks(server).spec].flatMap(commandsOf),
      ].join('\n');
      const scripts = scriptsOf(commands);
      const shellScripts = shellScriptsAmong(scripts);
      // A `watch` replaces the scripts of the server, but not those of its evals.
      const counted = [
        ...(dependsOnCheckout ? scripts : []),
        ...scriptsOf(checks.map(evalCommandOf).join('\n')),
      ];
      state.sources[name] = {
        tracked: dependsOnCheckout ? await tracked?.digest() : undefined,
        scripts:
          dependsOnCheckout || counted.length > 0
            ? mapValues(Object.fromEntries(counted), digestOf)
            : undefined,
        variables: variablesDigest([commands, spec.connection.url, ...shellScripts], env),
        ...unhashedOf(server, plan.setup?.command),
      };
    }
    for (const { name, watched } of plan.launchers.filter((launcher) => launcher.watched))
      state.sources[name] = { watched: { ...state.sources[name]?.watched, ...watched } };
    return state;
  }

  /**
   * Why the server's results from an earlier run may no longer hold, if there is a reason.
   * `earlierName` is what that run called the server.
   */
  async changeSince(
    earlier: Provenance,
    name: string,
    earlierName = name,
  ): Promise<Reason | undefined> {
    const [before, now = {}] = [earlier.sources?.[earlierName], this.sources[name]];
    // An older run has the hashes of its watched files only in its recipe.
    const watched = before?.watched ?? unhashedFiles(earlier.servers?.[earlierName]?.watched);
    const [unhashed] = unhashedChanges({ ...before, watched }, now);
    if (unhashed) return unhashed;
    if (!before) return now.tracked ? this.#changeSinceCommit(earlier) : undefined;

    const script = Object.entries(before.scripts ?? {}).find(
      ([path, digest]) => now.scripts && this.#digestOfFile(path) !== digest,
    );
    if (script) return { kind: 'file', name: script[0], status: 'edited' };
    if (now.tracked && now.tracked !== before.tracked)
      return (earlier.dirty ? undefined : await this.#changeSinceCommit(earlier)) ?? UNKNOWN_CHANGE;
    return now.variables === before.variables ? undefined : { kind: 'variables' };
  }

  /**
   * Gives a reason for each changelog entry that has come since an earlier run and asks for this cell or check, and
   * for each changed file of its shared code that no entry covers.
   */
  async entriesSince(earlier: Provenance, subject: Subject): Promise<Reason[]> {
    const entries = (await this.changelog?.sinceRun(earlier)) ?? [];
    const asked = reasonsFrom(entries, subject);
    const [suite, changelog] = [this.#suite, this.changelog];
    if (!subject.hasSharedCode || !suite || !changelog) return asked;
    this.#sharedChangesSince ??= sharedChangesIn(suite, changelog, this.#folder, this.#tracked);
    return [...asked, ...(await this.#sharedChangesSince(earlier))];
  }

  #digestOfFile(path: string): string | undefined {
    return this.#digests.get(path, () => {
      const text = readSmallFile(resolve(this.#folder, path));
      return text === undefined ? undefined : digestOf(text);
    });
  }

  /** A run that stored no digest can be shown to be current only by the commit of a clean checkout. */
  async #changeSinceCommit({ commit, dirty }: Provenance): Promise<Reason | undefined> {
    if (!commit || dirty || !this.#tracked) return UNKNOWN_CHANGE;
    return this.#tracked.changesSince(commit).then(
      ([first]) => first,
      () => UNKNOWN_CHANGE,
    );
  }
}

const UNKNOWN_CHANGE: Reason = { kind: 'unknown-files' };

export function evalCommandOf(check: PlannedCheck): string {
  return check.kind === 'eval'
    ? `${check.settings.command ?? ''} ${JSON.stringify(check.settings.args ?? {})}`
    : '';
}

function digestOf(text: string): string {
  return hash('sha256', text).slice(0, 16);
}

export function commandsOf({ setup = '', processes, env }: ServerSpec): string[] {
  return [
    setup,
    ...Object.values(env),
    ...processes.map(({ command, args, env: own, container }) =>
      [command, ...Object.values(own), JSON.stringify([args, container])].join(' '),
    ),
  ];
}

/** Git knows nothing of an untracked script, so those that the commands name are followed by their paths. */
export function scriptsNamedIn(commands: string, { folder, suite }: RunPlan): Map<string, string> {
  const scripts = new Map<string, string>();
  const seen = new Set([suite?.path]);
  const texts = [commands];
  for (const text of texts) {
    for (const [, reader, word = ''] of text.replace(/\$\{?PWD\}?\//g, '').matchAll(NAMED_FILE)) {
      const path = resolve(folder, word);
      if (seen.has(path) || scripts.size >= MAX_SCRIPTS) continue;
      seen.add(path);
      const script = readSmallFile(
        path,
        (stats) => Boolean(reader) || SCRIPT_NAME.test(path) || (stats.mode & 0o111) > 0,
      );
      if (script === undefined || !(reader || SCRIPT_NAME.test(path) || script.startsWith('#!')))
        continue;
      scripts.set(isAbsolute(word) ? word : relative(folder, path), script);
      texts.push(script);
    }
  }
  return scripts;
}

/** Gives the texts of the shell scripts. `scripts` maps each path to its text. */
export function shellScriptsAmong(scripts: Map<string, string>): string[] {
  return [...scripts].flatMap(([path, text]) =>
    /^#!.*sh\b/.test(text) || path.endsWith('sh') ? text : [],
  );
}

function readSmallFile(path: string, isWanted = (_: Stats): boolean => true): string | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats?.isFile() && stats.size <= MAX_SCRIPT_BYTES && isWanted(stats)
      ? readFileSync(path, 'utf8')
      : undefined;
  } catch {
    // Most words are not paths, and some are paths that this user may not read.
    return undefined;
  }
}

function variablesDigest(texts: string[], env: Environment): string | undefined {
  const names = texts.flatMap((text) =>
    [...text.matchAll(/\$\{?([a-z_]\w*)/gi)].map(([, name = '']) => name),
  );
  const values = uniq(names)
    .filter((name) => !INCIDENTAL_VARIABLE.test(name) && !isPortVariable(name))
    .filter((name) => !isSecretName(name) || onlyLooksSecret(name, env[name] ?? ''))
    .flatMap((name) => (env[name] === undefined ? [] : [[name, redactCommand(env[name])]]))
    .sort();
  return values.length > 0 ? hashOf(values) : undefined;
}
