import { copyFileSync, lstatSync, statSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { analyze, run } from '../../lib/index.js';
import { machineOf, start } from '../live/support.js';
import { shellFolder } from './shell.js';

/** Each way to write a file, with a start of what it writes. */
const WRITERS = [
  ['analyze log --html OUT', '<!doctype html>'],
  ['analyze log --trace OUT', '{"displayTimeUnit"'],
  ['analyze log --csv OUT', 'timeMs,'],
  ['run --report OUT touch ran', '{"formatVersion"'],
  ['run --html OUT touch ran', '<!doctype html>'],
  ['run -o OUT touch ran', '\x1f\x8b'],
  ['record -o OUT --duration 1ms', '\x1f\x8b'],
];
const waitFor = (check) => vi.waitFor(check, { timeout: 20_000 });

/** Runs `command` after `setUp`, and expects a refusal that changes nothing in the folder. */
async function expectRefused({ sh, read, names }, setUp, command, reason) {
  expect((await sh(setUp)).code).toBe(0);
  const contents = () => names().map((name) => [name, name.endsWith('link') || read(name)]);
  const before = contents();
  expect(await sh(command)).toMatchObject({ code: 2, stderr: expect.stringMatching(reason) });
  expect(contents()).toEqual(before);
}

describe.each(WRITERS)('%s', { timeout: 60_000 }, (words, start) => {
  const to = (target) => `gpuscope ${words.replace('OUT', target)}`;

  test('replaces a recording or a file of the user only with --overwrite', async () => {
    const folder = shellFolder();
    for (const name of ['rec', 'notes'])
      await expectRefused(folder, 'echo mine >notes', to(name), /--overwrite/);
    expect((await folder.sh(to('rec --overwrite'))).code).toBe(0);
    expect(folder.read('rec').startsWith(start)).toBe(true);
    expect(folder.read('rec')).not.toBe(shellFolder().read('rec'));
  });

  test('never replaces a read-only file, or that of standard output', async () => {
    const folder = shellFolder();
    await expectRefused(folder, 'chmod 444 rec', to('rec --overwrite'), /read-only|EACCES/);
    await expectRefused(folder, 'echo mine >out', `${to('out --overwrite')} >>out`, /standard output/);
  });

  test('writes through links, dangling or not, and keeps the mode', async () => {
    const { sh, read, path } = shellFolder();
    await sh(
      'mkdir -p a/b; ln -s a/b c; ln -s ../new a/b/dangling; touch empty; chmod 600 empty; ln -s empty link',
    );
    expect((await sh(`${to('c/dangling')} && ${to('link')}`)).code).toBe(0);
    for (const name of ['a/new', 'empty']) expect(read(name).startsWith(start)).toBe(true);
    for (const name of ['c/dangling', 'link']) expect(lstatSync(path(name)).isSymbolicLink()).toBe(true);
    expect(statSync(path('empty')).mode & 0o777).toBe(0o600);
  });

  test('writes to a device, a pipe, a socket and an appending descriptor', async () => {
    const { sh, read } = shellFolder();
    const { code, stdout } = await sh(`set -e; ${to('/dev/stdout')}; ${to('/dev/null')}
      mkfifo pipe; cat pipe >piped & ${to('pipe')}; wait
      echo first >all; ${to('/dev/fd/9')} 9>>all`);
    expect(code).toBe(0);
    expect(stdout[0]).toBe(start[0]);
    expect(read('piped').startsWith(start)).toBe(true);
    expect(read('all').startsWith(`first\n${start}`)).toBe(true);
  });
});

describe('an earlier output', { timeout: 60_000 }, () => {
  const ALL = 'gpuscope analyze log --html h --trace t --csv c && gpuscope run --report r true';

  test('is replaced by its own kind, and by no other', async () => {
    const folder = shellFolder();
    for (const [flag, name] of [
      ['html', 't'],
      ['trace', 'r'],
      ['csv', 'h'],
    ])
      await expectRefused(folder, ALL, `gpuscope analyze log --${flag} ${name}`, /--overwrite/);
    await expectRefused(folder, 'true', 'gpuscope run --report c true', /--overwrite/);
  });

  test('may be a report of the first release', async () => {
    const { sh, path, read } = shellFolder();
    copyFileSync('test/fixtures/version-1.report.json', path('r'));
    expect((await sh('chmod 644 r; gpuscope run --report r true')).code).toBe(0);
    expect(JSON.parse(read('r')).startMs).not.toBe(1800000000000.125);
  });

  test.each([
    ['cp log x', 'analyze rec --csv x'],
    [`echo '<!doctype html><title>On gpuscope</title>' >x`, 'analyze log --html x'],
    [`echo '{"displayTimeUnit":"ms","traceEvents":[]}' >x`, 'analyze log --trace x'],
    [`echo '{"formatVersion":1}' >x`, 'run --report x true'],
    ['gpuscope analyze log --json >x; gpuscope analyze rec --json >>x', 'run --report x true'],
  ])('is not what %s makes', (setUp, words) =>
    expectRefused(shellFolder(), setUp, `gpuscope ${words}`, /--overwrite/),
  );
});

test.each([
  'analyze rec --html ./rec',
  'analyze "file://$PWD/rec" --html rec',
  'analyze rec --trace hard',
  'analyze link --csv rec',
  'analyze rec --csv link',
  'analyze - --html rec <rec',
  'analyze /dev/stdin --html rec <rec',
  'analyze /dev/fd/9 --html rec 9<rec',
  'analyze rec --csv /dev/stdout >>rec',
  'run --report job sh job',
  'run --report job ./job',
  'run --html job job',
  'run -o job sh job',
  'run -o hard cat link',
  'run --report rec true --data=rec',
  'run --report rec true -irec',
  'run --report job sh -c "true; sh job"',
  'run --report rec cat <rec',
  'run -o rec cat <rec',
])('an input is never replaced, even with --overwrite: %s', (words) =>
  expectRefused(
    shellFolder(),
    'ln rec hard; ln -s rec link; echo "touch ran" >job; chmod +x job',
    `PATH="$PWD:$PATH"; gpuscope ${words.replace(' ', ' --overwrite ')}`,
    /is also an input/,
  ),
);

test('run() takes the inputs from the folder that the job runs in', async () => {
  const { path, read } = shellFolder();
  const options = { library: machineOf({}).library, cwd: path('.'), recordTo: path('log'), overwrite: true };
  await expect(run('cat', ['log'], options)).rejects.toMatchObject({ code: 'BAD_OPTION' });
  expect(read('log')).toMatch(/^timestamp/);
});

test('a job may write to the standard error that the report goes to', async () => {
  const { sh, read } = shellFolder();
  expect((await sh(`gpuscope run --report /dev/stderr sh -c 'echo job >>/dev/stderr' 2>>err`)).code).toBe(0);
  expect(read('err')).toMatch(/^job\n\{"formatVersion"/);
});

test.each([
  'analyze log --html x --csv x',
  'analyze log --html x --csv link',
  'analyze log --html rec --csv hard',
  'analyze log --html /dev/stdout --csv /dev/fd/1',
  'run --report x -o ./x touch ran',
  'run --html hard -o rec touch ran',
])('two outputs never share a file: %s', (words) =>
  expectRefused(
    shellFolder(),
    'ln -s x link; ln rec hard',
    `gpuscope ${words.replace(' ', ' --overwrite ')}`,
    /already/,
  ),
);

test.each([`--html ''`, '--html new/', '--html .', '--html /dev/fd/9 9<rec'])('analyze refuses %s', (flag) =>
  expectRefused(shellFolder(), 'true', `gpuscope analyze log ${flag}`, /--html|folder|Cannot write/),
);

describe('a recording', { timeout: 60_000 }, () => {
  test('that is in progress refuses every other writer, until its recorder is killed', async () => {
    const { sh, start: startShell, path } = shellFolder();
    const first = startShell('exec "$NODE" "$CLI" record -o live');
    await waitFor(() => expect(first.output.stderr).toContain('recording'));
    await sh('ln live hard');
    for (const words of [
      'record --overwrite -o live',
      'run --overwrite -o hard true',
      'analyze log --overwrite --csv live',
    ])
      expect(await sh(`gpuscope ${words}`)).toMatchObject({
        code: 2,
        stderr: expect.stringContaining('already'),
      });
    const { monitor } = await start({});
    await expect(monitor.record(path('live'), { overwrite: true })).rejects.toThrow('already');
    first.child.kill('SIGKILL');
    await first.ended;
    expect((await analyze(path('live'))).devices).toHaveLength(1);
    expect((await sh('gpuscope record -o live --overwrite --duration 1ms')).code).toBe(0);
  });

  test('has one writer when several start at once in one process', async () => {
    const recordTo = shellFolder().path('new');
    const { monitor } = await start({});
    const outcomes = await Promise.allSettled([
      monitor.record(recordTo, { overwrite: true }),
      monitor.record(recordTo, { overwrite: true }),
      monitor.start({ recordTo, overwrite: true }),
    ]);
    const started = outcomes.filter(({ status }) => status === 'fulfilled');
    expect(started).toHaveLength(1);
    await started[0].value.stop();
    expect((await analyze(recordTo)).warnings.map(({ code }) => code)).not.toContain('recording-cut');
    await (await monitor.record(recordTo, { overwrite: true })).stop();
  });

  test('is kept when the job cannot start', async () => {
    const { sh, read, names } = shellFolder();
    const before = read('rec');
    expect((await sh('gpuscope run -o rec --overwrite -- pyhton')).code).toBe(127);
    expect((await sh('gpuscope run -o rec --overwrite -- ./log')).code).toBe(126);
    expect((await sh('gpuscope run -o new --overwrite -- pyhton')).code).toBe(127);
    expect([read('rec'), names()]).toEqual([before, ['log', 'rec']]);
  });

  test.each([
    ['gpuscope run -o /dev/full true', 2],
    ['gpuscope run -o /dev/full --max-memory 0B true', 2],
    ['gpuscope run -o /dev/full sh -c "exit 7"', 7],
    ['ulimit -f 1; gpuscope run --interval 1ms -o new sleep 1', 2],
    ['gpuscope run -o new sh -c "rm ne?"', 2],
    ['gpuscope run -o new sh -c "seq 99999 | tee ne? >/dev/null"', 2],
    ['gpuscope record -o /dev/full', 2],
  ])('that fails is an error: %s', async (command, code) => {
    const stderr = expect.stringMatching(/^gpuscope: Cannot write the recording/m);
    expect(await shellFolder().sh(command)).toMatchObject({ code, stderr });
  });
});

test('a run that is killed leaves no file beside its outputs, and blocks nothing', async () => {
  const { start: startShell, sh, names } = shellFolder();
  const first = startShell(`exec "$NODE" "$CLI" run --report r --html h sh -c 'echo ready; cat'`);
  await waitFor(() => expect(first.output.stdout).toBe('ready\n'));
  expect((await sh('gpuscope run --report r true')).code).toBe(2);
  first.child.kill('SIGKILL');
  first.child.stdin.end();
  await first.ended;
  expect(names()).toEqual(['log', 'rec']);
  expect((await sh('gpuscope run --report r --html h true')).code).toBe(0);
});

test("a file that the job makes at an output's path is kept, and so is the output", async () => {
  const { sh, read } = shellFolder();
  const { code, stderr } = await sh(`gpuscope run --report out sh -c 'echo weights >out'`);
  expect([code, read('out')]).toEqual([2, 'weights\n']);
  expect(JSON.parse(read(/gpuscope-[\w-]+\.partial/.exec(stderr)[0])).formatVersion).toBe(1);
});
