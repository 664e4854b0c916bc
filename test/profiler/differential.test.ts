// Each program runs bare and under `gpuscope run`. Nothing may differ but the report.
import { describe, expect, test } from 'vitest';
import { bare, python, sh, STREAMS, type Trial, wrapped } from './shell.js';

/** Takes out the one stretch that gpuscope added, if that is its report. */
function withoutReport(text: string, expected: string): string {
  let start = 0;
  while (start < expected.length && text[start] === expected[start]) start++;
  const end = start + text.length - expected.length;
  return /^\r?\n.*\r?\n.*\r?\n.*Simulated[^]*\n$/.test(text.slice(start, end))
    ? text.slice(0, start) + text.slice(end)
    : text;
}

async function expectNoDifference(trial: Trial, expected: object) {
  const [alone, { seen }] = await Promise.all([bare(trial), wrapped(trial)]);
  expect(alone).toMatchObject(expected);
  if (seen.err !== undefined) seen.err = withoutReport(seen.err, alone.err);
  // A death by a signal that Node cannot name becomes the exit code that a shell gives it.
  expect(seen).toEqual(
    alone.status > 128 + 31 && alone.status < 128 + 65 ? { ...alone, killed: false } : alone,
  );
}

const READY = `open('ready', 'w').write(str(os.getpid()))\n`;
const AWAIT_GO = 'until [ -e go ]; do sleep 0.02; done';

const PROGRAMS: Record<string, [argv: string[], expected: object, steps?: Trial['steps']]> = {
  'alternates its streams, and fails': [
    python(
      `for n in range(4000): os.write(1 + n % 2, b'%d\\n' % n)\nos.write(2, bytes(range(256)) * 999)\nsys.exit(3)`,
    ),
    { status: 3 },
  ],
  'looks at its descriptors, signals and environment': [
    sh(`ls /proc/$$/fd >&9; echo three >&3; bash -c 'echo forty >&40'
        grep -E '^Sig(Blk|Ign)' /proc/self/status >&9; env | cut -d= -f1 | grep -Ev '^(GPUSCOPE_|TMPDIR|PYTHONPATH)' | sort >&9
        for fd in 0 1 2; do [ -t $fd ] && echo $fd $(stty size <&$fd) >&9; done; echo by name >>/dev/stderr`),
    { status: 0, fd3: 'three\n', fd40: 'forty\n', fd9: expect.stringContaining('SigBlk') },
  ],
  'dies of a real-time signal': [sh('echo last >&2; kill -35 $$'), { status: 163 }],
  'leaves a daemon that writes after the end': [
    sh(`trap '' HUP; echo early >&2; (${AWAIT_GO}; echo late >&2; echo later; echo done >&9) &`),
    { status: 0, fd9: 'done\n' },
    [['await exit'], ['touch', 'go']],
  ],
};

describe.each(STREAMS)('with %s, a job', (streams) => {
  test.each(Object.entries(PROGRAMS))('%s', (_, [argv, expected, steps]) =>
    expectNoDifference({ argv, streams, steps }, expected),
  );
});

test.each([
  ['head', 'exec yes', { status: 141, err: 'y\n' }],
  ['closed pipe', 'echo lost >&2; echo survived', { status: 141, out: '' }],
  ['/dev/full', 'echo lost >&2 || echo failed', { status: 0, out: 'failed\n' }],
])('a job that writes to %s finds that it cannot', (streams, text, expected) =>
  expectNoDifference({ argv: sh(text), streams }, expected),
);

test.each([
  ['SEGV', 139],
  ['KILL', 137],
  ['64', 192],
])('a job dies of signal %s', (name, status) =>
  expectNoDifference({ argv: sh(`ulimit -c 0; kill -${name} $$`), streams: 'pipes' }, { status }),
);

describe('a job that handles signals', () => {
  // It ends at SIGUSR2, which is passed on after any second copy of an earlier signal would have been.
  const counts = (prelude = '') =>
    python(`${prelude}
names = 'HUP INT QUIT ABRT USR1 USR2 ALRM TERM XCPU VTALRM PWR'.split()
handled = [getattr(signal, 'SIG' + name) for name in names]
signal.pthread_sigmask(signal.SIG_BLOCK, handled)
${READY}
while (got := signal.sigwait(handled)) != signal.SIGUSR2:
    os.write(9, got.name.encode() + b' '); open(got.name, 'w').write('x')
sys.exit(7)`);
  const finish = ['send', 'SIGUSR2', 'command'];

  test.each(['command', 'group', 'tree'])('gets each once when it is sent to the %s', (whom) => {
    // Under nohup, SIGHUP is among them: a handler of the job's own outranks its being ignored.
    const names = 'HUP INT QUIT ABRT USR1 ALRM TERM XCPU VTALRM PWR'.split(' ').map((name) => `SIG${name}`);
    const steps = [
      ['await', 'ready'],
      ...names.flatMap((name) => [
        ['send', name, whom],
        ['await', name],
      ]),
      finish,
    ];
    return expectNoDifference(
      { argv: counts(), streams: 'shared pipe', steps },
      { status: 7, fd9: `${names.join(' ')} ` },
    );
  });

  test.each(['command and job', 'job and command', 'command and its child'])(
    'gets SIGTERM and SIGINT once when they are sent to the %s',
    (whom) => {
      // Python's own handlers run late, and could take two for one.
      const argv =
        python(`reader, writer = os.pipe(); os.set_blocking(writer, False); signal.set_wakeup_fd(writer)
for name in 'TERM INT ALRM USR2'.split(): signal.signal(getattr(signal, 'SIG' + name), lambda *_: None)
${READY}
while (got := signal.Signals(os.read(reader, 1)[0])) != signal.SIGUSR2:
    os.write(9, got.name.encode() + b' '); time.sleep(0.4); open(got.name, 'w').write('x')`);
      const turn = (name: string) => [
        ['send', name, whom],
        ['await', name],
      ];
      const steps = [['await', 'ready'], ...turn('SIGTERM'), ...turn('SIGINT'), finish];
      return expectNoDifference({ argv, streams: 'pipes', steps }, { fd9: 'SIGTERM SIGINT ' });
    },
  );

  test.each([
    ['its children keep ending', sh(`trap 'exit 5' TERM; echo $$ >ready; while :; do sleep 0.02; done`), []],
    [
      'its first child has just ended',
      sh(`trap 'kill $!; exit 5' TERM; sleep 60 & /bin/echo $$ >ready; wait`),
      [],
    ],
    [
      'it has not reaped a child that has just ended',
      python(`signal.signal(signal.SIGCHLD, lambda *_: open('ready', 'w').write('1')); signal.signal(signal.SIGTERM, lambda *_: os._exit(5))
os.fork() or os._exit(0); time.sleep(60)`),
      [],
    ],
    [
      'it handles SIGCHLD only while it has children',
      [
        process.execPath,
        '-e',
        `process.on('SIGTERM', () => process.exit(5)); setInterval(() => child_process.spawn('true'), 30);
        setTimeout(() => fs.writeFileSync('ready', '1'), 300)`,
      ],
      [],
    ],
    [
      'its timer keeps firing',
      python(`signal.signal(signal.SIGALRM, lambda *_: None); signal.signal(signal.SIGTERM, lambda *_: os._exit(5))
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01); time.sleep(0.3)\n${READY}time.sleep(60)`),
      [],
    ],
    [
      'its group has just got another',
      python(`signal.signal(signal.SIGUSR1, lambda *_: None); signal.signal(signal.SIGTERM, lambda *_: os._exit(5))
${READY}time.sleep(60)`),
      [['send', 'SIGUSR1', 'group']],
    ],
  ])('gets a SIGTERM for the command alone although %s', (_, argv, before) => {
    const steps = [['await', 'ready'], ...before, ['send', 'SIGTERM', 'command']];
    return expectNoDifference({ argv, streams: 'pipes', steps }, { status: 5 });
  });

  test('gets one for the whole group after it has left the group', () => {
    const steps = [['await', 'ready'], ['send', 'SIGTERM', 'group'], ['await', 'SIGTERM'], finish];
    return expectNoDifference(
      { argv: counts('os.setpgid(0, 0)'), streams: 'pipes', steps },
      { fd9: 'SIGTERM ' },
    );
  });

  test.each([
    ['\x03', 'SIGINT'],
    ['\x1c', 'SIGQUIT'],
  ])('gets %j from the keyboard once', (key, name) => {
    const steps = [['await', 'ready'], ['type', key], ['await', name], finish];
    return expectNoDifference({ argv: counts(), streams: 'terminal', steps }, { status: 7, fd9: `${name} ` });
  });
});

describe('a job with no handlers', () => {
  const argv = sh(`echo $$ >ready; ${AWAIT_GO}; echo finished >&2`);
  const sleeps = python(`${READY}while not os.path.exists('go'): time.sleep(0.02)`);

  test.each(['command', 'group'])('outlives a hang-up of the %s when it has no terminal', (whom) => {
    const steps = [
      ['await', 'ready'],
      ['send', 'SIGHUP', whom],
      ['touch', 'go'],
    ];
    return expectNoDifference({ argv, streams: 'shared file', steps }, { status: 0, err: 'finished\n' });
  });

  test.each([
    ['SIGHUP', 129],
    ['SIGALRM', 142],
  ])('dies of %s on a terminal', (name, status) => {
    const steps = [
      ['await', 'ready'],
      ['send', name, 'command'],
    ];
    return expectNoDifference({ argv: sleeps, streams: 'terminal', steps }, { status, killed: true });
  });

  test.each([
    ['Ctrl-Z', ['type', '\x1a'], 'group', 'SIGTSTP'],
    ['SIGTSTP to the command', ['send', 'SIGTSTP', 'command'], 'command', 'SIGTSTP'],
    ['SIGSTOP to the job itself', ['send', 'SIGSTOP', 'job'], 'job', 'SIGSTOP'],
  ])('stops at %s, and resumes', (_, stop, whom, name) => {
    const steps = [['await', 'ready'], stop, ['await stop'], ['touch', 'go'], ['send', 'SIGCONT', whom]];
    return expectNoDifference({ argv: sleeps, streams: 'terminal', steps }, { status: 0, stops: [name] });
  });
});

describe('on a terminal, a job', () => {
  const streams = 'terminal';

  test('can be stopped again after it has resumed', () => {
    const argv = python(`signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])\n${READY}
for turn in 'ab': signal.sigwait([signal.SIGUSR1]); open(turn, 'w').write('x')`);
    const turn = (name: string) => [
      ['send', 'SIGTSTP', 'command'],
      ['await stop'],
      ['send', 'SIGCONT', 'command'],
      ['send', 'SIGUSR1', 'command'],
      ['await', name],
    ];
    const steps = [['await', 'ready'], ...turn('a'), ...turn('b')];
    return expectNoDifference({ argv, streams, steps }, { status: 0, stops: ['SIGTSTP', 'SIGTSTP'] });
  });

  test('reads the keyboard through standard input and /dev/tty', () => {
    const argv = sh('echo first; read a; echo "got $a"; read b </dev/tty; echo "got $b" >&9');
    const steps = [
      ['await output', 'first'],
      ['type', 'one\n'],
      ['await output', 'got one'],
      ['type', 'two\n'],
    ];
    return expectNoDifference(
      { argv, streams, steps },
      { fd9: 'got two\n', err: 'first\r\none\r\ngot one\r\ntwo\r\n' },
    );
  });

  test('that ignores hang-ups ends in its own way after the terminal has closed', () => {
    const argv = sh(`trap '' HUP; echo $$ >ready; ${AWAIT_GO}; exit 3`);
    const steps = [['await', 'ready'], ['hang up'], ['touch', 'go']];
    return expectNoDifference({ argv, streams, steps }, { status: 3 });
  });

  test('learns of a new size', () => {
    const argv = python(`signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])\n${READY}
while signal.sigwait([signal.SIGWINCH]) and os.get_terminal_size(2).columns == 97: pass
print(*os.get_terminal_size(2))`);
    const steps = [
      ['await', 'ready'],
      ['resize', 50, 132],
    ];
    return expectNoDifference({ argv, streams, steps }, { err: '132 50\r\n' });
  });

  test("sets the keyboard's modes through its output, as curses does", () => {
    const argv = sh('stty -icanon -echo <&1; echo set; head -c 1 >&9; stty icanon echo <&1');
    const steps = [['await output', 'set'], ['note modes'], ['type', 'q']];
    return expectNoDifference({ argv, streams, steps }, { fd9: 'q', err: 'set\r\n' });
  });
});
