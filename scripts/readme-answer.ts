// Puts the real output of the README's first command into it. Run `npm run build` first.
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const ANSWER = /(?<=```text\n)[^`]*(?=```)/;
const root = join(import.meta.dirname, '..');
const readme = join(root, 'README.md');
const text = readFileSync(readme, 'utf8');

const args = /^npx gpuscope (run .*)$/m.exec(text)?.[1]?.split(' ') ?? [];
const { stderr } = spawnSync(process.execPath, ['dist/cli.js', ...args], { cwd: root, encoding: 'utf8' });
const answer = stderr.split('\n\n').find((block) => block.includes('held by'));
if (!answer) throw new Error(`The report names no holder:\n${stderr}`);
writeFileSync(
  readme,
  text.replace(ANSWER, () => `${answer}\n`),
);
