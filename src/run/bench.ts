/** Measures a server that is already running, under each of a list of loads. */
import { ServerError } from '../base/errors.ts';
import { splitSecrets } from '../base/secrets.ts';
import { checkFileLimit, readFileLimit } from '../load/file-limit.ts';
import { chooseThreadCount, Threads } from '../load/threads.ts';
import { unmeasured } from '../metrics/assessment.ts';
import { fingerprintOf, routeOf } from '../schema/fingerprint.ts';
import type { ParsedBenchOptions } from '../schema/options.ts';
import { resolveSettings } from '../schema/resolve.ts';
import { type CellIdentity, measurementOf } from '../schema/run.ts';
import type { CellSettings } from '../schema/settings.ts';
import { newRun } from '../store/new-run.ts';
import { asStored, type StoredRun } from '../store/read.ts';
import { saveRun } from '../store/run-folder.ts';
import { tokenizerFiles } from '../tokenizer/files.ts';
import { loadTokenizer } from '../tokenizer/tokenizer.ts';
import { type Endpoint, resolveEndpoint } from '../wire/endpoint.ts';
import type { Controls } from './progress.ts';
import { gatherProvenance } from './provenance.ts';
import { checkLengths, prepareTarget, type Target } from './target.ts';
import { measureTrial } from './trial.ts';

export async function bench(options: ParsedBenchOptions, controls: Controls): Promise<StoredRun> {
  const cells = resolveSettings(options.scenario, options, options);
  const endpoint = resolveEndpoint(options, controls.env);
  const fileLimit = readFileLimit();
  for (const { load } of cells) {
    checkFileLimit(load, chooseThreadCount(load, options.threads), fileLimit);
  }

  const threads = new Threads();
  try {
    const [provenance, target] = await Promise.all([
      gatherProvenance('.'),
      prepare(options, endpoint, cells, controls),
    ]);
    const { run, folder } = newRun(options.out, provenance);

    for (const [index, settings] of cells.entries()) {
      const model = target instanceof ServerError ? options.model : target.engine.model;
      const cell = identify(endpoint, { ...options, model }, settings);
      const described = { simulated: false, settings: splitSecrets(settings).visible };

      if (target instanceof ServerError) {
        const { message } = target;
        const measurement = unmeasured({ code: 'server-not-ready', severity: 'failed', message });
        run.cells.push({ ...cell, ...measurement, ...described, trials: [] });
        continue;
      }

      const trial = await measureTrial(
        {
          ...{ cell, settings, target, threads, folder },
          round: 1,
          threadCount: options.threads,
          salt: options.salt && `${options.salt}-${index + 1}`,
          recordsFile: `records/${index + 1}.jsonl`,
        },
        controls,
      );
      controls.onProgress({ kind: 'measured', cell, measurement: trial });
      described.simulated = trial.engine.simulated;
      run.cells.push({ ...cell, ...measurementOf(trial), ...described, trials: [trial] });
      if (controls.signal.aborted) break;
      saveRun(folder, run);
    }

    run.status = controls.signal.aborted ? 'interrupted' : 'complete';
    saveRun(folder, run);
    return { run: asStored(run), folder };
  } finally {
    await threads.close();
  }
}

/** A server that is there but cannot generate is a result. Any other problem is the user's. */
async function prepare(
  options: ParsedBenchOptions,
  endpoint: Endpoint,
  cells: CellSettings[],
  controls: Controls,
): Promise<Target | ServerError> {
  const { dialect, model, startupTimeout: startupMs, tokenizer: source } = options;
  const { request } = cells[0] as CellSettings;
  const tokenizer = source
    ? await loadTokenizer(source, tokenizerFiles(source, controls.env, controls.signal))
    : undefined;

  try {
    controls.onProgress({ kind: 'status', message: `Asking ${endpoint.url} for a token` });
    const approach = { endpoint, dialect, model, request, startupMs };
    const target = await prepareTarget(approach, tokenizer, controls);
    await checkLengths(target, cells);
    return target;
  } catch (error) {
    if (error instanceof ServerError) return error;
    throw error;
  }
}

function identify(
  { host, url }: Endpoint,
  options: ParsedBenchOptions,
  settings: CellSettings,
): CellIdentity {
  const { concurrency, rate } = settings.load;
  return {
    server: host,
    workload: settings.scenario,
    load: { concurrency, rate },
    fingerprint: fingerprintOf({ ...routeOf({ ...options, url }), model: options.model }, settings),
  };
}
