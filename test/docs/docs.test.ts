import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { machineOf, runScript, startNode } from '../live/support.js';

const README = readFileSync('README.md', 'utf8');
const PAGES = [
  'README.md',
  'CHANGELOG.md',
  ...readdirSync('docs', { recursive: true })
    .filter((name) => name.endsWith('.md') && !name.startsWith('api'))
    .map((name) => join('docs', name)),
];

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

test("the README's first command names the line that it shows, with no driver", async () => {
  const args = /^npx gpuscope (run .*)$/m.exec(README)[1].split(' ');
  const { code, stderr } = await startNode(['dist/cli.js', ...args], { GPUSCOPE_NVML: '/no-driver' }).ended;
  expect(code).toBe(0);
  expect(stderr).toContain(/^ {2}allocated at .*\n {2}held by +\w+/m.exec(README)[0]);
});

test("the manual's commands and flags exist", async () => {
  const code = PAGES.flatMap((page) => readFileSync(page, 'utf8').match(/```[^]*?```|`[^`\n]*`/g) ?? []);
  const uses = code
    .filter((text) => !text.startsWith('```text'))
    .flatMap((text) => [...text.matchAll(/(?:^`?|npx )gpuscope ([a-z]+)([^`#|\n]*)/gm)]);
  expect(uses.length).toBeGreaterThan(50);
  for (const command of new Set(uses.map(([, name]) => name))) {
    const { stdout } = await startNode(['dist/cli.js', command, '--help']).ended;
    expect(stdout).toContain(`Usage: gpuscope ${command}`);
    for (const [, , rest] of uses.filter(([, name]) => name === command)) {
      // What follows `--` is the job's.
      for (const flag of rest.split(' -- ')[0].match(/ --?[a-z][a-z-]*/g) ?? [])
        expect(stdout).toContain(flag);
    }
  }
});

test('every link in the manual leads to a file, and to a heading in it', () => {
  const broken = [];
  for (const page of PAGES) {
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
