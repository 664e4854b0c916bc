// Runs Ruff over all Python, and mypy over the source and the PyTorch jobs. `--fix` has Ruff mend what it can.
import { execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { installPyTorch, PYTHON } from '../test/frameworks/pytorch/install.js';
import { CACHE, fetchFromConda } from './conda.js';

const TYPED = ['lib', 'bench', 'examples', 'scripts', 'test/frameworks'];

const bin = join(fetchFromConda('python-linters', ['ruff=0.14', 'mypy=1.19', 'python=3.13']), 'bin');
installPyTorch();

/**
 * @param {string} program
 * @param {string[]} args
 */
function check(program, args) {
  if (spawnSync(join(bin, program), args, { stdio: 'inherit' }).status !== 0) process.exitCode = 1;
}

const fix = process.argv.includes('--fix');
const ruffCache = ['--cache-dir', join(CACHE, 'ruff')];
check('ruff', ['check', '--quiet', ...ruffCache, ...(fix ? ['--fix'] : [])]);
check('ruff', ['format', '--quiet', ...ruffCache, ...(fix ? [] : ['--diff'])]);

const listing = ['ls-files', '--cached', '--others', '--exclude-standard'];
const files = execFileSync('git', [...listing, ...TYPED.map((folder) => `${folder}/*.py`)], {
  encoding: 'utf8',
});
check('mypy', ['--python-executable', PYTHON, ...files.trim().split('\n')]);
