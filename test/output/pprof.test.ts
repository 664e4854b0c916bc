import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Profile } from 'pprof-format';
import { expect, test } from 'vitest';
import { toPprof } from '../../lib/index.js';
import { printable } from '../../lib/model/printable.js';
import { GIB, MIB } from '../../lib/model/units.js';
import { shellFolder } from '../cli/shell.js';
import { agentRun } from './allocations.js';
import { AWKWARD_NAME } from './fixtures.js';

const SNAPSHOT = resolve('test/fixtures/pytorch-2.10.pickle.gz');

function decode(bytes: Uint8Array) {
  const profile = Profile.decode(gunzipSync(bytes));
  const text = (index) => profile.stringTable.strings[Number(index)];
  const types = profile.sampleType.map(({ type }) => text(type));
  const nameOf = (id) => {
    const [{ functionId, line }] = profile.location[Number(id) - 1].line;
    return `${text(profile.function[Number(functionId) - 1].name)}:${line}`;
  };
  const samplesOf = (type: string) =>
    profile.sample
      .map(({ locationId, value, label }) => ({
        stack: locationId.map(nameOf),
        value: Number(value[types.indexOf(type)]),
        labels: Object.fromEntries(label.map(({ key, str }) => [text(key), text(str)])),
      }))
      .filter(({ value }) => value > 0);
  return { types, samplesOf, shown: text(profile.defaultSampleType), comments: profile.comment.map(text) };
}

test('holds the end, the peak and what grew, each adding up, with names as text', async () => {
  const { types, samplesOf, shown, comments } = decode(await toPprof(agentRun(AWKWARD_NAME)));
  const name = printable(AWKWARD_NAME);
  expect([types.at(-1), shown]).toEqual(['inuse_space', 'inuse_space']);
  expect(samplesOf('inuse_space').map(({ stack, value }) => [stack, value])).toEqual([
    [[`${name}:41`, 'train.py:60'], 1920 * MIB],
    [['train.py:10'], 1.5 * GIB],
    [['(no stack):0'], 0.5 * GIB],
  ]);
  expect(samplesOf('peak_space').reduce((sum, { value }) => sum + value, 0)).toBe(3 * GIB + 1920 * MIB);
  const labels = {
    gpu: '0',
    pid: '41',
    allocator: 'pytorch',
    held_by: `${name}.outputs, a list of 60 tensors`,
  };
  expect(samplesOf('grown_space')).toMatchObject([{ value: 1920 * MIB, labels }]);
  expect(comments[1]).toMatch(/^Simulated/);
});

test('with no stacks it says how to get them, and with no allocator it is refused', async () => {
  const [run] = agentRun();
  const counted = { ...run, allocations: run.allocations.filter(({ kind }) => kind === 'usage') };
  expect(decode(await toPprof([counted])).comments.at(-1)).toMatch(/--allocations/);
  await expect(toPprof('test/fixtures/version-1.gpuscope')).rejects.toMatchObject({
    code: 'BAD_INPUT',
    message: expect.stringMatching(/no allocations.*gpuscope run --allocations/),
  });
});

test('--pprof replaces an earlier profile and nothing else, and a failure leaves that as it was', async () => {
  const { path, sh, read, names } = shellFolder();
  writeFileSync(path('mine.gz'), gzipSync('\nmy own'));
  writeFileSync(path('p'), await toPprof(agentRun()));
  const earlier = read('p');
  expect(await sh('gpuscope analyze log --pprof p')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/no allocations/),
  });
  expect(read('p')).toBe(earlier);
  expect(await sh(`gpuscope analyze "${SNAPSHOT}" --pprof p`)).toMatchObject({ code: 0 });
  expect(decode(readFileSync(path('p'))).samplesOf('grown_space')[0].stack[0]).toBe('train:23');
  expect(await sh(`gpuscope analyze "${SNAPSHOT}" --pprof mine.gz`)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/--overwrite/),
  });
  expect(names().toSorted()).toEqual(['log', 'mine.gz', 'p', 'rec']);
});

test('run --pprof writes what an agent said', async () => {
  const { path, sh } = shellFolder();
  const sites = {
    moment: 'end',
    liveBytes: 9,
    sites: [{ liveBytes: 9, stack: [{ file: 'a.c', line: 3, name: 'grow' }] }],
  };
  writeFileSync(path('said'), `${JSON.stringify({ allocator: 'pool', sites })}\n`);
  expect(await sh(`gpuscope run --pprof p -- sh -c 'cat said >> "$GPUSCOPE_EVENTS"'`)).toMatchObject({
    code: 0,
  });
  expect(decode(readFileSync(path('p'))).samplesOf('inuse_space')).toMatchObject([
    { stack: ['grow:3'], value: 9 },
  ]);
});
