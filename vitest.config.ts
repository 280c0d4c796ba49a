import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    // Many tests time real sockets, and would disturb each other on a small machine.
    fileParallelism: false,
    projects: [
      {
        test: {
          name: 'quick',
          include: ['src/**/*.test.ts', 'test/*.test.ts'],
          testTimeout: 30_000,
        },
      },
      {
        test: {
          name: 'real',
          include: ['test/real/*.test.ts'],
          testTimeout: 180_000,
          hookTimeout: 180_000,
        },
      },
    ],
  },
});
