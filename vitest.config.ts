import { defineConfig } from 'vitest/config';

/** In a workflow these would send the tests' output to the workflow's own files. */
const GITHUB_VARIABLES = Object.keys(process.env).filter((name) => /^(GITHUB|RUNNER)_/.test(name));

const QUICK = {
  env: {
    ...Object.fromEntries(GITHUB_VARIABLES.map((name) => [name, ''])),
    // Node reads these certificates at each start, which is slow, and no quick test leaves this machine.
    NODE_EXTRA_CA_CERTS: '',
    TOKENDYNO_CLOCK: '',
  },
  setupFiles: ['test/support/setup.ts'],
  isolate: false,
  // Many tests wait for a server, so more workers than cores keep the cores in use.
  maxWorkers: 5,
  testTimeout: 60_000,
};

/** These tests of `test/real` need no idle machine, so they run side by side. */
const SHARING = [
  'test/real/{against,against-layouts,against-merge,captures,damage,gzip-limits}.test.ts',
  'test/real/{import,inferencex,page-answers,page-views,pages,planted-secrets,workflow-faults,workflows}.test.ts',
  'test/real/{changelog,clocks,master-config,published-jobs,shared-code,stored-master-runs,two-baselines}.test.ts',
  'test/real/inferencex-{agentic,newer}.test.ts',
  'test/real/{apis,baselines,changes,parity-depth,sources,tool-calls,verify}.test.ts',
  'test/real/{answers,bisect-parity,explanation-page,parity}.test.ts',
  'test/real/drop-in-vllm.test.ts',
  'test/real/sessions.test.ts',
  'test/real/{log-formats,replay}.test.ts',
  'test/real/init.test.ts',
];

/** This one mostly waits. Projects start in the order of their names, so its own lets it start first. */
const WAITING = ['test/real/bisect-gates.test.ts'];

const SHARED = {
  maxWorkers: 4,
  sequence: { groupOrder: 1 },
  testTimeout: 300_000,
  hookTimeout: 300_000,
};

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: 'quick',
          include: ['src/**/*.test.ts', 'test/*.test.ts', 'test/pinned/*.test.ts'],
          ...QUICK,
        },
      },
      {
        // On Linux x86-64 the quick tests read with the kernel's clock, so those about streams run again with the other.
        test: {
          name: 'process-clock',
          include: ['test/{streams,endings,transport,load,slow-or-hung}.test.ts'],
          ...QUICK,
          env: { ...QUICK.env, TOKENDYNO_CLOCK: 'process' },
        },
      },
      { test: { name: 'real-long', include: WAITING, ...SHARED } },
      { test: { name: 'real-shared', include: SHARING, ...SHARED } },
      {
        test: {
          name: 'real',
          include: ['test/real/*.test.ts'],
          exclude: [...SHARING, ...WAITING],
          fileParallelism: false,
          sequence: { groupOrder: 2 },
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
      {
        test: {
          name: 'engines',
          include: ['test/engines/*.test.ts'],
          fileParallelism: false,
          sequence: { groupOrder: 3 },
          testTimeout: 1_200_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});
