import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** Where fetched tools and intermediate files are kept. Git ignores it. */
export const CACHE = fileURLToPath(new URL('../.cache', import.meta.url));

/** For what is too large to fetch again for each checkout. */
export const USER_CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'gpuscope');

/**
 * The folder of a conda-forge package that `fetchFromConda` has installed in full, if any.
 * @param {string} name
 */
export function findInCache(name, cache = CACHE) {
  return existsSync(join(cache, name, '.complete')) ? join(cache, name) : undefined;
}

/**
 * @param {string} folder
 * @param {number} neededBytes
 * @param {string} what
 */
function assertRoom(folder, neededBytes, what) {
  mkdirSync(folder, { recursive: true });
  const { bavail, bsize } = statfsSync(folder);
  if (bavail * bsize >= neededBytes) return;
  const [needed, free] = [neededBytes, bavail * bsize].map((bytes) => (bytes / 2 ** 30).toFixed(1));
  throw new Error(`Fetching ${what} needs ${needed} GiB of disk space, and ${folder} has ${free} GiB free.`);
}

/**
 * Installs packages from conda-forge into the cache's folder NAME, unless they are there, and returns that folder.
 * @param {string} name
 * @param {string | string[]} specs such as `nodejs=22`
 * @param {object} [options]
 * @param {string} [options.platform] conda's name for it, when it is not this machine's
 * @param {string} [options.cache]
 * @param {Record<string, string>} [options.env] more variables for micromamba
 * @param {number} [options.neededBytes] the disk space without which it is not worth starting
 */
export function fetchFromConda(name, specs, { platform, cache = CACHE, env, neededBytes = 0 } = {}) {
  const prefix = join(cache, name);
  if (findInCache(name, cache)) return prefix;
  const what = [specs].flat().join(' ');
  rmSync(prefix, { recursive: true, force: true });
  assertRoom(cache, neededBytes, what);
  console.error(`Fetching ${what} from conda-forge into ${prefix}`);
  const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge'];
  const { error, status, stdout, stderr } = spawnSync(
    'micromamba',
    [...args, ...(platform ? ['--platform', platform] : []), ...[specs].flat()],
    { encoding: 'utf8', env: { ...process.env, ...env } },
  );
  if (error) throw new Error(`Fetching ${what} needs micromamba on the PATH (${error.message}).`);
  if (status !== 0) throw new Error(`micromamba could not install ${what}:\n${stdout}${stderr}`);
  writeFileSync(join(prefix, '.complete'), '');
  return prefix;
}
