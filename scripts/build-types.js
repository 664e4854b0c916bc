import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ENTRY_POINTS } from './entry-points.js';

const EMITTED = '.cache/types';
const RELATIVE_IMPORT = /(?:from |import ?\(?)['"](\.[^'"]*)\.js['"]/g;

/**
 * Names what a declaration takes for granted, since a user's tsconfig.json may not.
 * @param {string} text
 */
function withReferences(text) {
  const lib = /\bAsyncDisposable\b/.test(text) ? '/// <reference lib="esnext.disposable" />\n' : '';
  const node = /\b(Buffer|NodeJS)\b|'node:/.test(text) ? '/// <reference types="node" />\n' : '';
  return lib + node + text;
}

/** The declarations that a user's compiler can reach, by path. Most of lib/ is not among them. */
function publicDeclarations() {
  const entries = Object.values(ENTRY_POINTS);
  const paths = new Set(entries.map((source) => join(source.replace(/\.ts$/, '.d.ts'))));
  /** @type {Map<string, string>} */
  const declarations = new Map();
  for (const path of paths) {
    const text = readFileSync(join(EMITTED, path), 'utf8');
    if (/['"]valibot['"]/.test(text))
      throw new Error(`${path} names valibot, which users do not install. Mark that export @internal.`);
    declarations.set(path, withReferences(text));
    for (const [, name = ''] of text.matchAll(RELATIVE_IMPORT))
      paths.add(join(dirname(path), `${name}.d.ts`));
  }
  return declarations;
}

/** Writes dist/types, and the same again as CommonJS, which TypeScript wants before it allows `require`. */
export function buildTypes() {
  const tsc = ['node_modules/@typescript/native/bin/tsc', '-p', 'tsconfig.types.json', '--outDir', EMITTED];
  execFileSync(process.execPath, tsc, { stdio: ['ignore', 2, 2] });
  const declarations = publicDeclarations();
  for (const folder of ['dist/types', 'dist/types-cjs']) {
    rmSync(folder, { recursive: true, force: true });
    for (const [path, text] of declarations) {
      mkdirSync(join(folder, dirname(path)), { recursive: true });
      writeFileSync(join(folder, path), text);
    }
  }
  writeFileSync('dist/types-cjs/package.json', '{ "type": "commonjs" }\n');
}
