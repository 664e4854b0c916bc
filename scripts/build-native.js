// Ships in the package, for install.js: it may use nothing from devDependencies.
import { spawnSync } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** What configuring reads. A folder's time changes when a file is added to it. */
export const BUILD_INPUTS = [
  'binding.gyp',
  'scripts/unity-source.js',
  'native/addon',
  'native/nvml',
  'native/sampler',
  'native/simulator',
  'native/supervisor',
];

/** Whether NVIDIA's driver offers NVML on this operating system. Elsewhere there is nothing to compile. */
export const HAS_NVML = process.platform === 'linux' || process.platform === 'win32';

/** The environment in which node-gyp is quiet, uses every core and needs no network. */
export function gypEnvironment() {
  // Headers beside the running Node save a download, which an offline machine could not make.
  const prefix = dirname(dirname(process.execPath));
  const hasHeaders = existsSync(join(prefix, 'include/node/node_api.h')) && !process.env.npm_config_target;
  return {
    JOBS: 'max',
    ...(hasHeaders && { npm_config_nodedir: prefix }),
    ...process.env,
    npm_config_loglevel: 'error',
  };
}

/**
 * Runs a Node program that compiles. Warnings show at once, and its chatter only if it fails.
 * @param {string[]} args
 * @param {{ cwd?: string, env: NodeJS.ProcessEnv }} options
 */
export function runCompilation(args, options) {
  const { status, stdout } = spawnSync(process.execPath, args, {
    ...options,
    stdio: ['ignore', 'pipe', 'inherit'],
    maxBuffer: Infinity,
  });
  if (status === 0) return;
  process.stderr.write(stdout);
  throw new Error("gpuscope's native code did not compile. It needs a C++17 compiler, make and Python 3.");
}

function findNodeGyp() {
  const candidates = ['node_modules/node-gyp/bin/node-gyp.js', process.env.npm_config_node_gyp];
  const nodeGyp = candidates.find((path) => path && existsSync(path));
  if (!nodeGyp) throw new Error("node-gyp is missing. Run `npx node-gyp rebuild` in gpuscope's folder.");
  return nodeGyp;
}

/** Compiles the addon, the simulator and the supervisor into build/Release. Make redoes only what changed. */
export function buildNative() {
  if (!HAS_NVML) return;
  const project = process.platform === 'win32' ? 'build/binding.sln' : 'build/Makefile';
  const configuredMs = statSync(project, { throwIfNoEntry: false })?.mtimeMs ?? -1;
  const stale = BUILD_INPUTS.some((path) => statSync(path).mtimeMs > configuredMs);
  if (configuredMs < 0) console.error("Compiling gpuscope's native code, once.");
  runCompilation([findNodeGyp(), ...(stale ? ['configure'] : []), 'build'], { env: gypEnvironment() });
}
