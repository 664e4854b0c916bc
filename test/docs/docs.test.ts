import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { machineOf, runScript, startNode } from '../live/support.js';

const README = readFileSync('README.md', 'utf8');

test("the README's code runs", async () => {
  const blocks = [...README.matchAll(/```js\n([^]*?)```/g)].map(([, code]) => code);
  expect(blocks).toHaveLength(1);
  const model = `const runModel = async () => (await import('gpuscope/testing')).allocate(2 ** 30);`;
  expect(await runScript(model + blocks[0], machineOf({}).env)).toMatchObject({
    code: 0,
    stderr: '',
    stdout: expect.stringMatching(/Simulated[^]*1 GiB/),
  });
});

test("the README's commands and flags exist", async () => {
  const uses = [...README.matchAll(/(?:`|npx )gpuscope ([a-z]+)([^`#\n]*)/g)];
  expect(uses.length).toBeGreaterThan(5);
  for (const [, command, rest] of uses) {
    const { stdout } = await startNode(['dist/cli.js', command, '--help']).ended;
    expect(stdout).toContain(`Usage: gpuscope ${command}`);
    // What follows `--` is the job's.
    for (const flag of rest.split(' -- ')[0].match(/ --?[a-z][a-z-]*/g) ?? []) expect(stdout).toContain(flag);
  }
});

test('every link in the manual leads to a file, and to a heading in it', () => {
  const inDocs = readdirSync('docs', { recursive: true }).filter(
    (name) => name.endsWith('.md') && !name.startsWith('api'),
  );
  const broken = [];
  for (const page of ['README.md', ...inDocs.map((name) => join('docs', name))]) {
    const prose = readFileSync(page, 'utf8').replace(/```[^]*?```|`[^`\n]*`/g, '');
    for (const [link, file, heading] of prose.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)) {
      const target = file ? join(dirname(page), file) : page;
      const anchors = () =>
        readFileSync(target, 'utf8')
          .match(/^#+ .*/gm)
          .map((line) =>
            line
              .replace(/^#+ |[^\w -]/g, '')
              .replaceAll(' ', '-')
              .toLowerCase(),
          );
      if (!existsSync(target) || (heading && !anchors().includes(heading))) broken.push(`${page}: ${link}`);
    }
  }
  expect(broken).toEqual([]);
});
