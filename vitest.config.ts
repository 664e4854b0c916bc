import { defineConfig } from 'vitest/config';

// Generous limits: tests wait on conditions, so a limit only ever ends a hang.
const limits = { testTimeout: 120_000, hookTimeout: 120_000, expect: { poll: { timeout: 60_000 } } };

export default defineConfig({
  test: {
    maxWorkers: 3,
    projects: [
      // Needs only Node and a C++ toolchain.
      { extends: true, test: { ...limits, name: 'test', include: ['test/**/*.test.ts'] } },
      // Needs outside programs or data.
      { extends: true, test: { ...limits, name: 'check', include: ['test/**/*.check.ts'] } },
      // Needs more frameworks than CI has room for.
      { extends: true, test: { ...limits, name: 'releases', include: ['test/**/*.releases.ts'] } },
    ],
  },
});
