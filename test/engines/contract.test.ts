/** What must hold on every real server. With TOKENDYNO_RECORD=1 it also records the fixtures again. */

import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { mapValues } from 'es-toolkit';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { doctor, run } from '../../src/index.ts';
import { countedBy, keeping } from '../support/counters.ts';
import { alarmsOf, benchAt, findingOf } from '../support/product.ts';
import { isRunning, project } from '../support/suites.ts';
import { KEY, PARTS, TRANSFORMERS, WEIGHTS } from './parts.ts';
import { descendants, startByHand } from './processes.ts';
import { record } from './record.ts';

process.env.CONTRACT_KEY = KEY;

/** The audit keeps its default limits, which `benchAt` would otherwise widen. */
const AUDIT = {};

describe.each(PARTS)('$name', (part) => {
  const { missing, counters, crash } = part;
  const apiKeyEnv = part.needsKey ? 'CONTRACT_KEY' : undefined;

  describe('while it is up', () => {
    let server = {};
    let diagnosis = {};
    const bench = (options) => benchAt(server.url, { apiKeyEnv, audit: AUDIT, ...options });
    beforeAll(async () => {
      server = await startByHand(part);
      const options = { url: server.url, apiKeyEnv, startupTimeout: '8m' };
      diagnosis = await doctor(options);
      if (process.env.TOKENDYNO_RECORD) await record(part.name, server.url, diagnosis);
    });
    afterAll(() => server.stop());

    test('doctor names it, and what it lacks', () => {
      const { name, version } = part.engine;
      expect(diagnosis).toMatchObject({
        measurable: true,
        engine: { name, version: expect.stringMatching(version) },
      });
      const lacking = Object.entries(diagnosis.features).filter(
        ([, { status }]) => status !== 'present',
      );
      expect(lacking.map(([feature, { status }]) => `${feature} ${status}`)).toEqual(
        missing.map((feature) => `${feature} missing`),
      );
    });

    test.each(['chat', 'completions'])('%s is valid, and its own counts agree', async (api) => {
      const { run: result } = await bench({
        api,
        scenario: 'D(64,16)',
        concurrency: [1, 2],
        requests: 8,
      });
      const alarms = result.cells.flatMap(({ findings }) =>
        findings.filter(({ severity }) => severity !== 'note'),
      );
      expect([result.cells.map(({ verdict }) => verdict), alarms]).toEqual([
        ['valid', 'valid'],
        [],
      ]);
      for (const { tokens, requests, metrics } of result.cells) {
        expect(requests.ok).toBe(8);
        expect(Math.abs(tokens.input - 8 * 64)).toBeLessThanOrEqual(8);
        if (!missing.includes('forced_length')) expect(tokens.output).toBe(8 * 16);
        if (counters) expect(metrics.server_running_mean).toBeGreaterThan(0.3);
        else expect(metrics.server_running_mean).toBeUndefined();
      }
    });

    if (counters)
      test("token totals equal the server's counters", async () => {
        const gates = keeping(counters);
        const [, outputBefore] = await countedBy(server.url, counters);
        const { cell } = await bench({ scenario: 'D(64,16)', requests: 4, warmup: 0, ...gates });
        const { input, output, cached } = cell.tokens;
        expect(counters.map((name) => cell.metrics.counter[name])).toEqual([
          part.countsOnlyUncached ? input - cached : input,
          output,
        ]);
        const [, outputAfter] = await countedBy(server.url, counters);
        // Each probe makes one token.
        expect(outputAfter - outputBefore).toBe(output + cell.trials[0].engine.probes);
      });

    test('a repeated prompt is a cache hit, or is said to be unchecked', async () => {
      const options = { scenario: 'D(300,4)', requests: 1, salt: randomUUID() };
      const [first, second] = [await bench(options), await bench(options)];
      const isReported = counters || !missing.includes('cached_tokens');
      expect([first, second].map(({ cell }) => alarmsOf(cell))).toEqual(
        isReported ? [[], ['cache-hits']] : [['cache-unchecked'], ['cache-unchecked']],
      );
      if (isReported) return;
      const { cell } = await bench({ scenario: 'D(300,4)' });
      expect([cell.verdict, findingOf(cell, 'cache-unchecked').severity]).toEqual([
        'valid',
        'note',
      ]);
    });

    test('a model that it lacks is refused', async () => {
      await expect(bench({ model: 'wrong' })).rejects.toThrow(/not "wrong"|no model "wrong"/);
    });

    if (missing.includes('tools'))
      test('tools are refused before any load', async () => {
        const options = { scenario: 'D(200,4)', tools: 2, turns: 3 };
        await expect(bench(options)).rejects.toThrow(/has tools, and the server refuses them/);
      });
  });

  if (!crash) return;
  describe('in a suite', () => {
    /** Resolves to the run, and to the processes that it started. */
    async function runSuite(suite, onEvent = () => {}) {
      const server = {
        processes: mapValues(part.processes, (command) => ({ command })),
        'api-key-env': apiKeyEnv,
      };
      const { file, cwd } = project(
        { servers: { part: server }, model: 'smol', audit: AUDIT, ...suite },
        {
          'prompts.txt':
            'The lighthouse keeper had not spoken to anyone when\nTo bake bread, you first\n',
        },
      );
      const before = descendants();
      const started = new Map();
      const follow = setInterval(() => {
        for (const [pid, command] of descendants()) if (!before.has(pid)) started.set(pid, command);
      }, 500);
      const result = await run(file, { out: join(cwd, 'results') }, { onEvent }).finally(() =>
        clearInterval(follow),
      );
      // The cleanup process ends a moment after the run.
      const left = () => [...started].filter(([pid]) => isRunning(pid));
      await vi.waitFor(() => expect(left()).toEqual([]), { timeout: 2000 });
      expect(started.size).toBeGreaterThan(1);
      return result;
    }

    test('it starts, passes parity and stops with nothing left', async () => {
      const hasLogprobs = !missing.includes('logprobs');
      const record = {
        library: 'transformers',
        python: TRANSFORMERS,
        model: WEIGHTS,
        prompts: 'prompts.txt',
      };
      const result = await runSuite({
        workloads: { chat: 'D(64,8)' },
        parity: hasLogprobs ? { record, 'batch-sizes': [1, 2], concurrency: 2 } : undefined,
      });
      expect(result.cells.map(alarmsOf)).toEqual([[]]);
      expect(result.findings ?? []).toEqual([]);
      if (hasLogprobs) expect(result.checks).toMatchObject([{ outcome: 'passed' }]);
    });

    test('a crash is named with its cause', async () => {
      let killing = null;
      // Progress is reported as a request ends. Ollama replaces a worker that dies between two
      // requests, and none fails, so the worker is killed during the next one.
      const kill = async () => {
        await setTimeout(150);
        const [pid] = [...descendants()].findLast(([, command]) => crash.victim.test(command));
        return process.kill(pid, 'SIGKILL');
      };
      const result = await runSuite(
        { workloads: { chat: 'D(64,16)' }, load: { requests: 12 } },
        (event) => {
          if (event.kind === 'trial-progress' && event.finished >= 2) killing ??= kill();
        },
      );
      const [{ verdict, findings }] = result.cells;
      expect([await killing, verdict]).toEqual([true, expect.not.stringMatching(/^valid/)]);
      expect(findings[0].message).toMatch(crash.cause);
    });
  });
});
