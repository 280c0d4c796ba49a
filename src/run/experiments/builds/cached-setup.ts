/** Runs a server's setups in its checkout, unless they have finished there before and still hold. */

import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { pick, uniq } from 'es-toolkit';
import { sleep } from '../../../core/base/clock.ts';
import { UsageError } from '../../../core/base/errors.ts';
import { onlyLooksSecret } from '../../../core/base/secret-names.ts';
import { isSecretName } from '../../../core/base/secrets.ts';
import { referencesIn } from '../../../core/base/variables.ts';
import { machineOf } from '../../../core/schema/run.ts';
import type { Checkout } from '../../../core/schema/server.ts';
import { LaunchError } from '../../../measure/server/failure.ts';
import type { RunContext } from '../../context.ts';
import { changesSince, type Installed } from '../sides/installed.ts';
import { type Side, scriptsOf, setupCommandsOf } from '../sides/named-paths.ts';
import { entryOf, readState, updateState } from './build-cache.ts';
import { type Claim, claim } from './claims.ts';

/** Compilers and installers read these variables although no command names them. */
const BUILD_VARIABLE =
  /^(CC|CXX|\w*FLAGS|(CMAKE|CUDA|TORCH|ROCM|HIP|GGML|VLLM|CARGO|PIP|UV)_\w+|VIRTUAL_ENV|CONDA_PREFIX)$/;
/** These differ between jobs or shells, and change no build. */
const INCIDENTAL_VARIABLE = /^(PATH|PWD|\w+_VISIBLE_DEVICES)$/;
const POLL_MS = 500;

export class CachedSetups {
  readonly #context: RunContext;
  /** The keys of the setups that this run relies on. */
  readonly #relied = new Set<string>();
  /** Each claim reads all the others, so an entry is claimed once and not for each of its servers. */
  readonly #claimed = new Set<string>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  /** `inspect` notes what the server would run now. Resolves to what it noted last. */
  async run(
    side: Side,
    checkout: Checkout,
    setUp: () => Promise<unknown>,
    inspect: () => Promise<Installed>,
  ): Promise<Installed> {
    const entry = entryOf(checkout.root);
    // A cluster's job did not make the checkout, so it has no claim on it yet.
    if (!this.#claimed.has(entry)) this.#context.onClose(claim(entry, 'use').release);
    this.#claimed.add(entry);
    if (!existsSync(checkout.folder))
      throw new UsageError(
        `the checkout ${checkout.root} is not on this machine, or was removed from the build cache since the run was planned. Run it again, with TOKENDYNO_BUILDS on a file system that all nodes share.`,
      );
    if (!checkout.setup && !side.spec.setup) return inspect();

    const held = await this.#lock(entry);
    try {
      const { built = {}, isUnfinished } = readState(entry) ?? {};
      const key = await this.#keyOf(side, checkout);
      const earlier = built[key];
      // A version command may fail if what the setup installed outside the checkout is gone.
      const now = earlier && (await inspect().catch(() => undefined));
      if (earlier && now && (await changesSince(earlier, now)).length === 0) {
        this.#relied.add(key);
        updateState(entry, { built: { ...built, [key]: { ...earlier, ...now } } });
        return now;
      }

      // This setup may overwrite what those of earlier runs have built.
      const kept = pick(
        built,
        [...this.#relied].filter((other) => other !== key),
      );
      updateState(entry, { built: kept, isUnfinished: true });
      await setUp().catch((error: unknown) => {
        if (side.spec.isOptional && error instanceof LaunchError && error.isNotInstalled)
          updateState(entry, { isUnfinished });
        throw error;
      });
      const installed = await inspect();
      // The setup may have written some of the scripts that it names.
      const finished = await this.#keyOf(side, checkout);
      this.#relied.add(finished);
      updateState(entry, { built: { ...kept, [finished]: installed }, isUnfinished });
      return installed;
    } finally {
      held.release();
    }
  }

  /** Makes the next run set the checkout up again. */
  forget({ root }: Checkout): void {
    if (existsSync(root)) updateState(entryOf(root), { built: {} });
  }

  /** The jobs of one run share a checkout, and take turns to build there. */
  async #lock(entry: string): Promise<Claim> {
    const { signal, cleanup } = this.#context;
    // After a kill the build goes on until the cleanup process has ended it, so that holds the claim too.
    const pids = [process.pid, cleanup.start()];
    for (;;) {
      const held = claim(entry, 'build', pids);
      if (!held.isContested) return held;
      held.release();
      await sleep(POLL_MS * (1 + Math.random()), signal);
      signal.throwIfAborted();
    }
  }

  async #keyOf(side: Side, { folder, setup, shared }: Checkout): Promise<string> {
    const commands = setupCommandsOf(side);
    const scripts = [...scriptsOf(side, commands).values()];
    const variables = [setup?.env, side.spec.setup && side.spec.env];
    const names = [
      ...[commands, ...scripts, JSON.stringify(variables)].flatMap(namesIn),
      ...Object.keys(side.env).filter((name) => BUILD_VARIABLE.test(name)),
    ].filter((name) => !INCIDENTAL_VARIABLE.test(name));
    // A token may be new for each job, and changes no build.
    const inherited = uniq(names)
      .sort()
      .map((name) => [name, side.env[name] ?? ''] as const)
      .filter(([name, value]) => !isSecretName(name) || onlyLooksSecret(name, value));
    const { host } = await this.#context.provenanceOf(side.plan.folder);
    // A build may be tuned to the processor or the GPU that it was made on.
    const machine = machineOf(host);
    const all = [folder, commands, scripts, variables, inherited, shared, machine];
    return hash('sha256', JSON.stringify(all)).slice(0, 16);
  }
}

/** A shell also takes forms such as `${NAME:-default}`. */
function namesIn(text: string): string[] {
  return referencesIn(text.replaceAll('${', '$'));
}
