// Runs clang-format over all C++, checks its layering, and runs clang-tidy over what this platform compiles.
import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';

const FOLDER = '.cache/tidy';
const FLAGS = [
  '-std=c++17',
  '-DNAPI_VERSION=8',
  '-DNAPI_CPP_EXCEPTIONS',
  '-isystem',
  'node_modules/node-addon-api',
  '-isystem',
  'node_modules/node-api-headers/include',
];

/** @param {string} folder */
function sourcesIn(folder) {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => !name.includes('node_modules') && /\.(c|cpp|h)$/.test(name))
    .map((name) => join(folder, name));
}

execFileSync('clang-format', ['--dry-run', '--Werror', ...['native', 'test', 'bench'].flatMap(sourcesIn)], {
  stdio: 'inherit',
});

// Includes run one way, and only the addon knows of Node.
const BARRED = {
  nvml: /sampler\/|addon\/|simulator\/|napi|node_api/,
  sampler: /addon\/|simulator\/|napi|node_api/,
  simulator: /nvml\/|sampler\/|addon\//,
  supervisor: /nvml\/|sampler\/|addon\/|simulator\/|napi|node_api/,
};
for (const [layer, barred] of Object.entries(BARRED)) {
  for (const path of sourcesIn(join('native', layer))) {
    const include = readFileSync(path, 'utf8')
      .match(/^#include .*/gm)
      ?.find((line) => barred.test(line));
    if (include) throw new Error(`${path} may not have ${include}: see docs/architecture.md.`);
  }
}

// Most of clang-tidy's time goes on the standard headers, so each library is checked as one file.
// The analyser looks into included sources only when that file's name says UnifiedSource.
mkdirSync(FOLDER, { recursive: true });
const libraries = {
  addon: ['native/nvml', 'native/sampler', 'native/addon'],
  simulator: ['native/simulator'],
  standin: ['test/frameworks/standin'],
  supervisor: ['native/supervisor'],
};
await Promise.all(
  Object.entries(libraries).map(async ([name, folders]) => {
    const sources = folders
      .flatMap(sourcesIn)
      .filter((path) => path.endsWith('.cpp') && !path.endsWith('_windows.cpp'));
    const unified = join(FOLDER, `UnifiedSource-${name}.cpp`);
    writeFileSync(
      unified,
      sources.map((path) => `#include "${resolve(path)}"  // NOLINT(bugprone-suspicious-include)\n`).join(''),
    );
    await promisify(execFile)('clang-tidy', [
      '--quiet',
      '--config-file=.clang-tidy',
      unified,
      '--',
      ...FLAGS,
    ]).catch((/** @type {unknown} */ error) => {
      console.error(error instanceof Error && 'stdout' in error && error.stdout ? error.stdout : error);
      process.exitCode = 1;
    });
  }),
);
