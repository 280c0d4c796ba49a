/** Sets up the servers of a run that has several revisions, and makes sure that each runs its own code. */

import { dirname, resolve } from 'node:path';
import { pickBy } from 'es-toolkit';
import { Memo } from '../../../core/base/collections.ts';
import { ServerError } from '../../../core/base/errors.ts';
import { isWithin } from '../../../core/base/paths.ts';
import type { RunPlan } from '../../../core/schema/run-plan.ts';
import type { Checkout, ServerSpec } from '../../../core/schema/server.ts';
import { environmentFor } from '../../../measure/server/child.ts';
import { LaunchError } from '../../../measure/server/failure.ts';
import { ManagedServer, type Revision } from '../../../measure/server/managed-server.ts';
import type { RunContext } from '../../context.ts';
import { entryOf } from '../builds/build-cache.ts';
import { CachedSetups } from '../builds/cached-setup.ts';
import { describeLacking, hintsFor, lackingAmong } from '../builds/lacking.ts';
import { ForeignCode } from './foreign-code.ts';
import {
  changesSince,
  type Installed,
  programsOf,
  revisionAsInstalled,
  splitKey,
} from './installed.ts';
import { expandFor, find, type Side } from './named-paths.ts';
import { filesOfProcess } from './process-files.ts';

interface SetUpSide {
  side: Side;
  foreign: ForeignCode;
  /** What its setups left in places that another revision can write to. */
  installed: Installed;
  /** This many setups had run when its own were done, and when it was last checked. */
  doneAfter: number;
  checkedAfter: number;
}

/** One server's setups, with their times on the wall clock, which files' times follow. */
interface Setup {
  side: Side;
  fromMs: number;
  toMs: number;
}

const KEEP_APART =
  'Let each setup install into its own folder, such as a virtual environment there, or put $TOKENDYNO_REVISION into the name of what it installs.';
const USE_OWN =
  'Name code by a path relative to the suite, and let a setup build it there. If it is a dependency that both sides may use, list it under "shared" in the suite.';

function wrongCode(message: string): LaunchError {
  return new LaunchError('wrong-code', message);
}

export class Sides {
  readonly #context: RunContext;
  readonly #cached: CachedSetups;
  readonly #sides = new Memo<Promise<SetUpSide>>();
  readonly #setups: Setup[] = [];

  constructor(context: RunContext) {
    this.#context = context;
    this.#cached = new CachedSetups(context);
  }

  sideOf(spec: ServerSpec, plan: RunPlan): Side {
    const { folder, env } = this.#context.serverContextOf(spec, plan).processes;
    return { spec, plan, folder, env: environmentFor({}, { env, folder }).env };
  }

  /** Runs the suite's and the server's setups, once. */
  setUp(spec: ServerSpec, plan: RunPlan): Promise<SetUpSide> {
    return this.#sides.get(spec.name, () => this.#setUp(this.sideOf(spec, plan)));
  }

  /** Throws if a later setup has changed what the server's own had installed. */
  async beforeLaunch(spec: ServerSpec, plan: RunPlan): Promise<void> {
    const own = await this.setUp(spec, plan);
    const later = this.#setups.slice(own.checkedAfter).filter(isForeignTo(own.side));
    const [change] =
      later.length > 0 ? await changesSince(own.installed, await this.#inspect(own.side)) : [];
    if (change) throw this.overwritten(own.side, change, later.at(-1)?.side as Side);
    own.checkedAfter = this.#setups.length;
  }

  /** Throws if one of the server's processes uses the code of another revision. */
  async afterLaunch(spec: ServerSpec, plan: RunPlan, pids: number[]): Promise<void> {
    const { side, foreign, installed, doneAfter } = await this.setUp(spec, plan);
    const later = this.#setups.slice(doneAfter).filter(isForeignTo(side));
    for (const files of pids.flatMap((pid) => filesOfProcess(pid) ?? [])) {
      const seen = await foreign.inProcess(files);
      if (seen)
        throw wrongCode(`The server ${spec.name} ${seen}, and not its own revision. ${USE_OWN}`);

      // Libraries are unknown before a launch, so only their times show who wrote them.
      const noted = Object.values(installed);
      for (const path of files.code) {
        if (!isCommon(side, path) || noted.some((value) => value.startsWith(`${path} `))) continue;
        const writtenMs = find(path)?.stats.ctimeMs ?? 0;
        const writer = later.find(({ fromMs, toMs }) => writtenMs > fromMs && writtenMs < toMs + 1);
        if (writer) throw this.overwritten(side, `file ${path}`, writer.side);
      }
    }
  }

  /** Adds the likely causes to the error of a server in a checkout, whose build is then no longer trusted. */
  async explain(spec: ServerSpec, plan: RunPlan, error: unknown): Promise<void> {
    const { checkout } = spec;
    if (!checkout || !(error instanceof ServerError) || this.#context.signal.aborted) return;
    if (error instanceof LaunchError && ['wrong-code', 'file-lacking'].includes(error.code)) return;
    if (!spec.isOptional) this.#cached.forget(checkout);
    const hints = `\n${await hintsFor(this.sideOf(spec, plan), checkout)}`;
    if (!error.message.endsWith(hints)) error.message += hints;
  }

  /** Both builds are forgotten, or the next run would skip the setup that shows the fault. */
  overwritten(victim: Side, key: string, writer: Side): LaunchError {
    for (const { spec } of [victim, writer]) if (spec.checkout) this.#cached.forget(spec.checkout);
    const [kind, name] = splitKey(key);
    const what = kind === 'version' ? `the output of "${name}"` : `the ${kind} ${name}`;
    return wrongCode(
      `The setup of ${writer.spec.name} changed ${what}, which ${victim.spec.name} depends on, so both would run the same code. ${KEEP_APART}`,
    );
  }

  async #setUp(side: Side): Promise<SetUpSide> {
    const { spec, plan } = side;
    const { checkout } = spec;
    const foreign = new ForeignCode(side, dirname(entryOf(firstCheckoutOf(plan)?.root ?? '')));
    const seen = await foreign.inCommands();
    if (seen)
      throw wrongCode(`The server ${spec.name} ${seen}, and not its own revision. ${USE_OWN}`);

    const setUp = async (): Promise<void> => {
      if (!spec.setup && !(checkout ?? plan).setup) return;
      const fromMs = Date.now();
      await this.#identify({ ...spec, version: undefined }, plan, true).finally(() =>
        this.#setups.push({ side, fromMs, toMs: Date.now() }),
      );
    };
    const inspect = (): Promise<Installed> => this.#inspect(side);
    const all = checkout
      ? await this.#cached.run(side, checkout, setUp, inspect)
      : await setUp().then(inspect);

    const model = spec.model === undefined ? [] : [expandFor(side, spec.model)];
    const lacking = checkout ? lackingAmong(model, checkout) : [];
    if (checkout && lacking.length > 0)
      throw new LaunchError('file-lacking', describeLacking(lacking, checkout));
    const done = this.#setups.length;
    return { side, foreign, installed: commonIn(side, all), doneAfter: done, checkedAfter: done };
  }

  async #inspect(side: Side): Promise<Installed> {
    const revision = await this.#identify({ ...side.spec, setup: undefined }, side.plan, false);
    return { ...(await programsOf(side)), ...revisionAsInstalled(side, revision) };
  }

  /** This server is never launched, and shares no answer with the one that is. */
  #identify(spec: ServerSpec, plan: RunPlan, runsSetup: boolean): Promise<Revision> {
    const usual = this.#context.serverContextOf(spec, plan);
    return new ManagedServer(spec, {
      ...usual,
      setUp: runsSetup ? usual.setUp : async () => {},
      versions: new Memo(),
      note: () => {},
    }).identify();
  }
}

/** All checkouts of a plan have the same build cache, working tree and shared paths. */
function firstCheckoutOf({ servers }: RunPlan): Checkout | undefined {
  return servers.find(({ spec }) => spec.checkout)?.spec.checkout;
}

function isForeignTo(side: Side): (setup: Setup) => boolean {
  return (setup) => setup.side.spec.checkout?.commit !== side.spec.checkout?.commit;
}

/** Whether another revision's setup can reach the path without naming this one's folder. */
function isCommon({ spec, plan }: Side, path: string): boolean {
  const real = find(path)?.path ?? path;
  if (spec.checkout) return !isWithin(spec.checkout.root, real);
  const other = firstCheckoutOf(plan);
  const isShared = other?.shared.some((shared) => isWithin(shared, real));
  return isShared || !isWithin(other?.workingTree ?? resolve(plan.folder), real);
}

/** Leaves out the files of the side's own tree, which its own launches may write. */
export function commonIn(side: Side, installed: Installed): Installed {
  return pickBy(installed, (_, key) => {
    const [kind, name] = splitKey(String(key));
    return !['file', 'package'].includes(kind) || isCommon(side, name);
  }) as Installed;
}
