import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { addUserPrograms, itWorksIn, SAMPLED, TSC_6 } from './installed.js';
import { pack, ROOT, run, Scratch } from './projects.js';

const HERE = `${process.platform}-${process.arch}`;
const scratch = new Scratch();
let tarball: ReturnType<typeof pack>;
let project: string;

beforeAll(() => {
  // Made in the checkout, where the next run finds it.
  run(ROOT, ['node', 'scripts/prebuild.js']);
  const checkout = scratch.copyReadyToPack('checkout');
  mkdirSync(join(checkout, 'prebuilds/linux-ppc64'));
  writeFileSync(join(checkout, 'prebuilds/linux-ppc64/gpuscope.node'), 'from other sources');
  writeFileSync(join(checkout, 'prebuilds/linux-ppc64/built-from.txt'), `${'0'.repeat(64)}\ng++\n`);
  tarball = pack(checkout);
  project = scratch.project('project', ['--ignore-scripts', tarball.path]).path;
  addUserPrograms(project);
}, 900_000);
afterAll(() => scratch.remove());

describe('npm pack', () => {
  it("holds this platform's prebuild with its simulator and supervisor, and no stale one", () => {
    expect(tarball.files).toContain(`prebuilds/${HERE}/gpuscope.glibc.node`);
    expect(tarball.files).toContain(`prebuilds/${HERE}/gpuscope_nvml_simulator.so`);
    expect(tarball.files).toContain(`prebuilds/${HERE}/gpuscope_supervisor`);
    expect(tarball.files.filter((path) => path.includes('ppc64'))).toEqual([]);
  });

  it('is small, and holds no tests or build leftovers', () => {
    expect(
      tarball.files.filter((path) => /(^|\/)(tests?|bench|build)\/|\.(test|check)\./.test(path)),
    ).toEqual([]);
    expect(tarball.size).toBeLessThan(3e6);
  });

  it('satisfies publint', () => {
    const { stdout } = run(ROOT, ['node_modules/.bin/publint', '--strict', '--level=warning', tarball.path]);
    expect(stdout).toContain('All good');
  });

  it('satisfies Are The Types Wrong, under every module resolution', () => {
    const { stdout } = run(ROOT, ['node_modules/.bin/attw', '--no-definitely-typed', tarball.path]);
    expect(stdout).toContain('No problems found');
  });
});

describe('installed with --ignore-scripts', () => itWorksIn(() => project, TSC_6));

it('compiles beside a prebuild that loads only when asked to, after an install that ran no script', () => {
  const { path } = scratch.project('asked', ['--ignore-scripts', tarball.path]);
  const install = (args: string[]) =>
    run(join(path, 'node_modules/gpuscope'), ['npm', 'run', 'install', '--', ...args], {
      env: { CXX: 'no-such-compiler' },
    }).stderr;
  expect(install([])).not.toContain('Compiling');
  expect(install(['--build-from-source'])).toContain('Compiling');
});

it("adds the matchers to vitest's types", () => {
  symlinkSync(join(ROOT, 'node_modules/vitest'), join(project, 'node_modules/vitest'));
  const source = `
    import { matchers } from 'gpuscope/testing';
    import { expect } from 'vitest';
    expect.extend(matchers);
    await expect(() => 1).toPeakBelow('2GiB');
    // @ts-expect-error: a limit is needed
    await expect(() => 1).toPeakBelow();`;
  writeFileSync(join(project, 'matchers.mts'), source);
  expect(run(project, [...TSC_6, '--module', 'nodenext', '--skipLibCheck', 'matchers.mts']).stdout).toBe('');
});

describe('installed with scripts', () => {
  /** Installs as if on another platform, which has no compiler, and gives a way to run the command there. */
  function installOn(platform: string, arch: string) {
    const disguise = join(scratch.path, `${platform}-${arch}.cjs`);
    const facts = JSON.stringify({ platform: { value: platform }, arch: { value: arch } });
    writeFileSync(disguise, `Object.defineProperties(process, ${facts});`);
    const flags = [`--node-options=--require=${disguise}`, '--foreground-scripts', tarball.path];
    const { path, output } = scratch.project(`${platform}-${arch}`, flags, { CXX: 'no-such-compiler' });
    const cli = ['node', '--require', disguise, 'node_modules/.bin/gpuscope'];
    const command = (args: string[], exitCode = 0) => run(path, [...cli, ...args], { exitCode });
    return { output, command, compiled: existsSync(join(path, 'node_modules/gpuscope/build')) };
  }

  it('compiles nothing where a prebuild loads', () => {
    const { output, compiled } = installOn(process.platform, process.arch);
    expect(output).toContain('scripts/install.js');
    expect(compiled).toBe(false);
  });

  it.each([
    ['darwin', 'arm64', /cannot sample on darwin-arm64.*Linux or Windows/s, false],
    ['linux', 'riscv64', /no native addon for linux-riscv64.*npm\s+run\s+install/s, true],
  ])('succeeds on %s-%s, analyses files, and says why it cannot sample', (platform, arch, why, tries) => {
    const { output, command } = installOn(platform, arch);
    expect(output.includes('installed all the same')).toBe(tries);
    const recording = join(ROOT, 'test/fixtures/version-1.gpuscope');
    expect(JSON.parse(command(['analyze', '--json', recording]).stdout).devices[0].samples).toBeGreaterThan(
      0,
    );
    expect(command(['snapshot'], 3).stderr).toMatch(why);
  });
});

describe.each([
  ['esm', 'mjs'],
  ['cjs', 'cjs'],
] as const)('bundled by esbuild as %s', (format, extension) => {
  function bundle(name: string, external: string[]): string {
    const outfile = join(project, 'out', `${name}.${extension}`);
    const entryPoints = [join(project, 'sample.js')];
    const { warnings } = buildSync({
      entryPoints,
      outfile,
      format,
      external,
      bundle: true,
      platform: 'node',
    });
    expect(warnings).toEqual([]);
    return outfile;
  }

  it.each([
    ['external', ['gpuscope']],
    ['inside', []],
  ])('works with gpuscope %s', (name, external) => {
    expect(JSON.parse(run(project, ['node', bundle(name, external)]).stdout)).toEqual(SAMPLED);
  });

  it('says what to do when the bundle is shipped alone', () => {
    const alone = join(scratch.path, `alone.${extension}`);
    cpSync(bundle('alone', []), alone);
    const { stderr } = run(scratch.path, ['node', alone], { exitCode: 1 });
    expect(stderr).toMatch(/^NO_ADDON: .*mark gpuscope as external/);
  });
});
