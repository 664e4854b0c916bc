import { defaultExclude, defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

// Generous limits: tests wait on conditions, so a limit only ever ends a hang.
const limits = { testTimeout: 120_000, hookTimeout: 120_000, expect: { poll: { timeout: 60_000 } } };

// Where this names a bundle of certificates, reading it doubles the time that Node takes to start.
const offline = { ...limits, env: { NODE_EXTRA_CA_CERTS: '' } };

// These work on data alone, so they can share a process, which then loads and warms up lib/ once.
// The test of a week weighs the heap, where others' garbage could hide its growth, and that of XML watches what loads.
const ON_DATA = 'test/{analysis,logs,model,oom,output,recording,snapshot}/**/!(week|xml-loading).test.ts';

/** A new checkout's files run largest first, which would leave the installs, small but slow, to run alone at the end. */
class InstallsFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const installs = ({ moduleId }: TestSpecification) =>
      Number(/\/package\/[^/]+\.check\.ts$/.test(moduleId));
    return (await super.sort(files)).sort((a, b) => installs(b) - installs(a));
  }
}

export default defineConfig({
  test: {
    maxWorkers: 3,
    sequence: { sequencer: InstallsFirst },
    projects: [
      // These two need only Node and a C++ toolchain.
      {
        extends: true,
        test: {
          ...offline,
          name: 'test-isolated',
          include: ['test/**/*.test.ts'],
          exclude: [...defaultExclude, ON_DATA],
        },
      },
      { extends: true, test: { ...offline, name: 'test-shared', include: [ON_DATA], isolate: false } },
      // Needs outside programs or data.
      { extends: true, test: { ...limits, name: 'check', include: ['test/**/*.check.ts'] } },
      // Needs more frameworks than CI has room for.
      { extends: true, test: { ...limits, name: 'releases', include: ['test/**/*.releases.ts'] } },
    ],
  },
});
