import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import { GpuscopeError, messageOf } from '../model/errors.js';
import { packageFile } from '../model/package-files.js';
import type { Addon } from './addon-types.js';

let loaded: Addon | undefined;

function attempt(load: () => unknown, cure: string): Addon {
  try {
    return load() as Addon;
  } catch (cause) {
    const [reason] = messageOf(cause).trim().split('\n');
    throw new GpuscopeError(
      'NO_ADDON',
      `gpuscope has no native addon for ${process.platform}-${process.arch} (${reason ?? ''}). ${cure} ` +
        'Recordings and logs can be analysed without it.',
      { cause },
    );
  }
}

function nodeGypBuild() {
  type Finder = ((root: string) => unknown) & { path(root: string): string };
  return createRequire(packageFile('package.json'))('node-gyp-build') as Finder;
}

/** The path of a file that was built with the addon, and so suits this system. */
export function nativeFile(name: string): string {
  return resolve(process.env.GPUSCOPE_BUILD_DIR || dirname(nodeGypBuild().path(packageFile())), name);
}

function requireAddon(): Addon {
  if (process.platform !== 'linux' && process.platform !== 'win32') {
    throw new GpuscopeError(
      'NO_ADDON',
      `gpuscope cannot sample on ${process.platform}-${process.arch}: it needs NVIDIA's driver, on Linux or ` +
        'Windows. Record there; recordings and logs can be analysed here.',
    );
  }
  const folder = process.env.GPUSCOPE_BUILD_DIR;
  if (folder) {
    const path = resolve(folder, 'gpuscope.node');
    return attempt(() => createRequire(path)(path), 'Point GPUSCOPE_BUILD_DIR at a build, or leave it out.');
  }
  const root = packageFile();
  return attempt(
    () => nodeGypBuild()(root),
    `Compile it: install a C++ compiler, make and Python, then run \`npm run install\` in ${root}.`,
  );
}

/** Loads the addon on first use, so that importing gpuscope works anywhere. */
export function loadAddon(): Addon {
  return (loaded ??= requireAddon());
}
