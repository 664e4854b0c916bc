import { expect, test } from 'vitest';
import { explainOom } from '../../lib/analysis/detectors/out-of-memory/explain.js';
import { survivedUpTo } from '../../lib/analysis/detectors/out-of-memory/survival.js';

const traceback = (last: string) =>
  `Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    step(batch)\n${last}\n`;
const ranked = (rank: number, text: string) => text.replace(/^(?=.)/gm, `[rank${rank}]: `);
const steps = (count: number) =>
  Array.from({ length: count }, (_, step) => `step ${step} loss 0.5\n`).join('');

const MESSAGE = 'CUDA out of memory. Tried to allocate 2.00 GiB';
const OOM = traceback(`torch.OutOfMemoryError: ${MESSAGE}`);
const KEY_ERROR = traceback("KeyError: 'worker'");

const fatalOf = (log: string, mixed = false) => explainOom(log.slice(survivedUpTo(log, mixed)));

test.each(
  Object.entries({
    'another traceback': OOM + KEY_ERROR,
    'a message of its own, then a traceback': `skipping batch: ${MESSAGE}\n${KEY_ERROR}`,
    'an exception with any name': OOM + traceback('data.BadShard'),
    'another RuntimeError': OOM + traceback('RuntimeError: mat1 and mat2 shapes cannot be multiplied'),
    'an unrelated chain': `${OOM}${KEY_ERROR}\nDuring handling of the above exception, another exception occurred:\n\n${traceback('SystemExit: 2')}`,
    'a JavaScript error': `Error: ${MESSAGE}\n    at infer (a.js:1:1)\nTypeError: x is not a function\n    at main (a.js:2:1)\n`,
    'a traceback that only now names its rank': OOM + ranked(0, KEY_ERROR),
    'more steps': OOM + steps(3),
    'a progress bar that moves on':
      OOM + [4, 5, 6].map((n) => `\r ${n}%|#   | ${n}/100 [00:0${n}<01:00, 1.0it/s]`).join(''),
    'several of them, and then a traceback': OOM + steps(5) + OOM + KEY_ERROR,
  }),
)('an error is survived when it is followed by %s', (_, log) => {
  expect(explainOom(log)).not.toBeNull();
  expect(fatalOf(log)).toBeNull();
});

test.each(
  Object.entries({
    nothing: '',
    'an error in its handler': `\nDuring handling of the above exception, another exception occurred:\n\n${KEY_ERROR}`,
    'an error raised from it': `\nThe above exception was the direct cause of the following exception:\n\n${traceback('ValueError: no')}`,
    "torchrun's trailer": `W1229 api.py:897] Sending process 12 closing signal SIGTERM\n${traceback('torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ')}=====\ntrain.py FAILED\n  exitcode  : 1 (pid: 11)\n`,
    "a launcher's error": traceback(
      "subprocess.CalledProcessError: Command '['python']' returned non-zero exit status 1.",
    ),
    "a peer's error": traceback(
      'RuntimeError: [../gloo/transport/tcp/pair.cc:534] Connection closed by peer',
    ),
    'the end of its retries': traceback('RuntimeError: giving up after 3 attempts'),
    "a server's error": traceback('RuntimeError: Engine core initialization failed. See root cause above.'),
    "a destructor's error": `Exception ignored in: <function Loader.__del__ at 0x7f>\n${traceback("AttributeError: 'NoneType' object has no attribute 'close'")}`,
    "a thread's error": `Exception in thread Thread-2 (_pin_memory_loop):\n${traceback('FileNotFoundError: [Errno 2] No such file')}`,
    "a tracker's summary": 'wandb: Run summary:\nwandb: epoch 3\nwandb: loss 0.2\nwandb: step 400\n',
    'repaints of a bar': [1, 2, 3, 4].map((n) => `\r 4%|#   | 4/100 [00:0${n}<01:00, 1.${n}it/s]`).join(''),
    "the scheduler's words": 'srun: error: node3: task 0: Exited with exit code 1\n',
  }),
)('an error ended the job when it is followed by %s', (_, rest) => {
  expect(fatalOf(OOM + rest)).toMatchObject({ requestedBytes: 2 ** 31 });
});

test("other ranks' work and errors do not clear a rank's death", () => {
  expect(fatalOf(ranked(0, OOM) + ranked(1, steps(9) + KEY_ERROR))).not.toBeNull();
});

test('the error that ended the job is explained, not a more detailed one that it survived', () => {
  const log = OOM + steps(5) + traceback('RuntimeError: CUDA error: out of memory');
  expect(fatalOf(log)).toMatchObject({ requestedBytes: null });
});

test('steps that a buffer may have held back prove nothing, but more than it holds do', () => {
  expect(fatalOf(OOM + steps(100), true)).not.toBeNull();
  expect(fatalOf(OOM + steps(1000), true)).toBeNull();
  expect(fatalOf(`retrying after ${MESSAGE}\n${steps(3)}`, true)).toBeNull();
});
