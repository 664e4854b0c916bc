// npm's install step: compiles unless a prebuild loads. It never fails, because files can be analysed
// without the addon, and `open` says what is missing.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { buildNative, HAS_NVML } from './build-native.js';

function addonLoads() {
  // In a child, since a binary made for another system can crash whatever loads it.
  const load = "require('node-gyp-build')(process.cwd())";
  return spawnSync(process.execPath, ['-e', load], { stdio: 'ignore' }).status === 0;
}

function needsCompiling() {
  const isCheckout = existsSync('lib');
  // For a git dependency, npm installs in a throwaway clone first, and then where the package will stay.
  if (isCheckout) return !process.env._PACOTE_NO_PREPARE_;
  // The flag is for `npm run install -- --build-from-source`. npm 12 warns that it will refuse the variable.
  const isAsked =
    process.argv.includes('--build-from-source') || process.env.npm_config_build_from_source === 'true';
  return isAsked || !addonLoads();
}

try {
  if (HAS_NVML && needsCompiling()) buildNative();
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  console.error('gpuscope is installed all the same: it can analyse files, but cannot sample without it.');
}
