import { createHash } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { BUILD_INPUTS, gypEnvironment, runCompilation } from '../build-native.js';
import { CACHE } from '../conda.js';

/** @import { Toolchain } from './toolchains.js' */

const SOURCES = [...BUILD_INPUTS, 'native/simulator_hook.h'];
const RECIPE = ['scripts/prebuild/toolchains.js', 'node_modules/node-addon-api/package.json'];
const SUPERVISOR = 'gpuscope_supervisor';
const STAMP = 'built-from.txt';

/** @param {string} path @returns {string[]} */
function filesUnder(path) {
  if (!statSync(path).isDirectory()) return [path];
  return readdirSync(path)
    .sort()
    .flatMap((name) => filesUnder(`${path}/${name}`));
}

/** Contents, not times: a checkout, a copy and a restored cache all change the times. */
function hashOfSources() {
  const hash = createHash('sha256');
  for (const file of [...SOURCES, ...RECIPE].flatMap(filesUnder)) {
    hash.update(`${file}\0`).update(readFileSync(file));
  }
  return hash.digest('hex');
}

/**
 * The toolchain that made a platform's prebuild, if there is one and it is of today's sources.
 * @param {string} target
 */
export function builtWith(target) {
  const stamp = join('prebuilds', target, STAMP);
  if (!existsSync(stamp)) return undefined;
  const [hash, toolchain] = readFileSync(stamp, 'utf8').split('\n');
  return hash === hashOfSources() ? toolchain : undefined;
}

/** Deletes the prebuilds of other sources, so that none can be packed. */
export function removeStalePrebuilds() {
  for (const target of existsSync('prebuilds') ? readdirSync('prebuilds') : []) {
    if (builtWith(target)) continue;
    console.error(`Removing prebuilds/${target}, which is out of date.`);
    rmSync(join('prebuilds', target), { recursive: true });
  }
}

/**
 * Makes prebuilds/TARGET, with all the native code, unless it is up to date.
 * @param {string} target such as `linux-x64`
 * @param {Toolchain} toolchain
 */
export function prebuild(target, toolchain) {
  if (builtWith(target) === toolchain.name) return;
  console.error(`Compiling prebuilds/${target} with ${toolchain.name}.`);
  const stamp = `${hashOfSources()}\n${toolchain.name}\n`;

  // prebuildify empties build/, so it works on a copy, and the development build survives.
  const stage = join(CACHE, 'prebuild', target);
  rmSync(stage, { recursive: true, force: true });
  for (const source of [...SOURCES, 'package.json']) cpSync(source, join(stage, source), { recursive: true });

  const [platform = '', arch = ''] = target.split('-');
  const flags = ['--napi', '--name=gpuscope', `--platform=${platform}`, `--arch=${arch}`];
  if (platform === 'linux') flags.push('--tag-libc');
  runCompilation([resolve('node_modules/prebuildify/bin.js'), ...flags, `--target=${process.version}`], {
    cwd: stage,
    env: { ...gypEnvironment(), NODE_PATH: resolve('node_modules'), ...toolchain.prepare(stage) },
  });

  const made = join(stage, 'prebuilds', target);
  // prebuildify collects only libraries.
  if (platform === 'linux') cpSync(join(stage, 'build/Release', SUPERVISOR), join(made, SUPERVISOR));
  for (const binary of filesUnder(made)) toolchain.check?.(binary);
  const destination = join('prebuilds', target);
  rmSync(destination, { recursive: true, force: true });
  cpSync(made, destination, { recursive: true });
  if (toolchain.notice) cpSync(toolchain.notice, join(destination, 'toolchain-licences.txt'));
  writeFileSync(join(destination, STAMP), stamp);
  rmSync(stage, { recursive: true });
}
