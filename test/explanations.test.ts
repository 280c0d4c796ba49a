import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runCommand } from './support/command.ts';
import { benchAt, scratch } from './support/product.ts';
import { cellWith, storeRun } from './support/results.ts';
import { serve } from './support/scripted.ts';

/** A cell with a trial for each time in the queue, and with 20 ms of prefill and 100 ms of decode. */
function cellQueuing(queues, more = {}, metricsOf = (_at) => ({})) {
  const cell = cellWith(
    queues.map(() => 100),
    more,
  );
  for (const [at, queue] of queues.entries()) {
    Object.assign(cell.trials[at].metrics, {
      ttft_ms: { mean: queue + 22 },
      e2e_ms: { mean: queue + 122 },
      server_queue_ms: queue,
      server_prefill_ms: 20,
      ...metricsOf(at),
    });
  }
  cell.metrics = cell.trials[0].metrics;
  return cell;
}

async function compare(before, after, [first, second] = [{}, {}]) {
  const store = scratch();
  const sides = [
    '--baseline',
    storeRun(store, [before], 1, first),
    '--candidate',
    storeRun(store, [after], 2, second),
  ];
  const summary = join(store, 'summary.md');
  const gates = ['--threshold', 'ttft_ms.mean=10%,e2e_ms.mean=10%'];
  const { json } = await runCommand([
    'compare',
    ...sides,
    ...gates,
    '--json',
    '--summary',
    summary,
  ]);
  return { gates: json.gates, ...json.gates[0].explanation, text: readFileSync(summary, 'utf8') };
}

describe('compare', () => {
  test('names the phase that grew, and only the figures that moved beyond the noise, once for a cell', async () => {
    const { gates, phase, phases, moved, steady, text } = await compare(
      cellQueuing([10, 11, 9], {}, (at) => ({
        cache_hit_percent: 80,
        acceptance_length: [2, 3, 4][at],
      })),
      cellQueuing([100, 110, 90], {}, (at) => ({
        cache_hit_percent: 5,
        acceptance_length: [3, 2, 5][at],
      })),
    );
    expect(gates.map((gate) => [gate.outcome, 'explanation' in gate])).toEqual([
      ['failed', true],
      ['failed', false],
    ]);
    expect([
      phase,
      ...phases.map((one) => `${one.phase} ${one.baseline} ${one.candidate} ${one.beyond_noise}`),
    ]).toEqual([
      'queue',
      'outside 2 2 false',
      'queue 10 100 true',
      'prefill 20 20 false',
      'decode 100 100 false',
    ]);
    expect(moved).toMatchObject([{ figure: 'cache_hits', baseline: 80, candidate: 5 }]);
    expect(steady).toContain('acceptance');
    expect(text).toContain('Queue grew most: from 10.0 to 100 ms');
    expect(text).toContain('the noise between runs is unknown');
  });

  test('does not single out a small steady growth beside a large noisy one', async () => {
    const { phase, phases } = await compare(
      cellQueuing([10, 11, 9]),
      cellQueuing([900, 5, 20], {}, () => ({ server_prefill_ms: 21.5 })),
    );
    expect([phase, phases[2]]).toMatchObject([undefined, { phase: 'prefill', beyond_noise: true }]);
  });

  test('names nothing from one trial a side', async () => {
    const { phase, moved, unknown } = await compare(cellQueuing([10]), cellQueuing([100]));
    expect([phase, moved]).toEqual([undefined, []]);
    expect(unknown).toContainEqual({ what: 'noise' });
  });

  test("uses the client's times for a baseline of an earlier release, and says what it lacks", async () => {
    const server_report = {
      settings: { values: { slots: '1' }, varying: [] },
      log: { always: ['up'], sometimes: [] },
    };
    const { phase, differences, new_log_lines, unknown } = await compare(
      cellQueuing([10, 11, 9], {}, () => ({
        server_queue_ms: undefined,
        server_prefill_ms: undefined,
      })),
      cellQueuing([100, 110, 90], { server_report }),
    );
    expect([phase, differences, new_log_lines]).toEqual(['first-token', [], []]);
    for (const what of ['settings', 'log', 'server-phases'])
      expect(unknown).toContainEqual({ what, side: 'baseline' });
  });

  test('lists the words, variables, versions, settings and log lines that differ, but none that vary', async () => {
    const recipe = (command, env, version) => ({
      servers: {
        a: {
          processes: [{ name: 'main', command, args: {}, env }],
          setup: [],
          watched: {},
          version,
        },
      },
    });
    const report = (values, varying, always, sometimes) => ({
      server_report: { settings: { values, varying }, log: { always, sometimes } },
    });
    const { differences, new_log_lines } = await compare(
      cellQueuing([10, 11], report({ slots: '4' }, ['free'], ['up'], ['retry'])),
      cellQueuing(
        [90, 91],
        report({ slots: '1', free: '7' }, [], ['up', 'retry', 'eager'], ['odd']),
      ),
      [
        recipe('serve -t 1 -np 4', {}, '1.0'),
        recipe('serve -t 1 -np 1 --eager', { A: 'b' }, '1.1'),
      ],
    );
    expect(differences).toEqual([
      { kind: 'command', baseline: '-np 4', candidate: '-np 1 --eager' },
      { kind: 'variable', name: 'A', candidate: 'b' },
      { kind: 'version', name: 'server', baseline: '1.0', candidate: '1.1' },
      { kind: 'setting', name: 'slots', baseline: '4', candidate: '1' },
    ]);
    expect(new_log_lines).toEqual(['eager']);
  });
});

test('a history is explained by its last night before the regression', async () => {
  const store = scratch();
  const nights = [10, 11, 9, 10, 11, 9, 10, 100].map((queue, at) =>
    storeRun(store, [cellQueuing([queue])], at + 1),
  );
  const tonight = storeRun(scratch(), [cellQueuing([101])], 20);
  const { json } = await runCommand([
    ...['compare', '--out', store, '--baseline', 'history', '--candidate', tonight],
    ...['--threshold', 'ttft_ms.mean=10%', '--json'],
  ]);
  const { baseline, phase } = json.gates[0].explanation;
  expect([baseline.run, phase]).toEqual([basename(nights[6]), 'queue']);
});

test("an engine's settings are asked for once for all the trials of a launch, and kept with the cell", async () => {
  const server = await serve(undefined, {
    get: (call) =>
      call.target === '/props'
        ? call.json(200, { total_slots: 4, media_marker: 'random' })
        : call.json(200, { data: [{ id: 'm', owned_by: 'llamacpp' }] }),
  });
  const { cell } = await benchAt(server.url, { concurrency: [1, 2] });
  expect(cell.server_report).toEqual({ settings: { values: { total_slots: '4' }, varying: [] } });
  expect(server.gets.filter(({ target }) => target === '/props')).toHaveLength(1);
});

describe('several metrics URLs', () => {
  /** A prefill worker and a decode worker both count each request's input. */
  async function benchDisaggregated(decodeRoute) {
    let served = 0;
    const counters = (queue, prefill, output) =>
      `vllm:request_queue_time_seconds_sum ${queue * served}\nvllm:request_prefill_time_seconds_sum ${prefill * served}\nvllm:generation_tokens_total ${output * served}\n`;
    const routes = { '/p': () => counters(0.5, 0.25, 1), '/d': () => counters(0.125, 0, 4) };
    const { url } = await serve(
      (call) => {
        served++;
        return call.stream();
      },
      {
        get: (call) =>
          call.target.endsWith('/models')
            ? call.json(200, { data: [{ id: 'm' }] })
            : call.json(routes[call.target] ? 200 : 404, routes[call.target]?.() ?? ''),
      },
    );
    const options = { scenario: 'D(20,4)', warmup: 0, max: { 'ttft_ms.mean': 0 } };
    return benchAt(url, { ...options, metricsUrl: [`${url}/p`, url + decodeRoute] });
  }

  test('add up, and a failed limit without a baseline says where the time went', async () => {
    const { cell, run } = await benchDisaggregated('/d');
    expect(cell.verdict).toBe('valid');
    expect(run.gates[0].explanation.phases.slice(1, 3)).toEqual([
      { phase: 'queue', source: 'server', candidate: 625 },
      { phase: 'prefill', source: 'server', candidate: 250 },
    ]);
  });

  test('give no figure if one of them does not answer', async () => {
    const { cell } = await benchDisaggregated('/missing');
    expect(cell.metrics.server_queue_ms).toBeUndefined();
    expect(cell.findings.map(({ code }) => code)).toContain('metrics-unknown');
  });

  test('are refused if one is listed twice, or beside none', async () => {
    await expect(benchDisaggregated('/p')).rejects.toThrow('listed twice');
    const { url } = await serve();
    await expect(benchAt(url, { metricsUrl: [url, 'none'] })).rejects.toThrow('none cannot');
  });
});
