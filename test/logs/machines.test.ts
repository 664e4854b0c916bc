// Several machines with the same cards, writing to one log with no host name or UUID.
import { describe, expect, test } from 'vitest';
import { failure, read } from './read.js';
import { dmonLines, makeRun, queryLines, smiStamp, tableLines, usedMiB } from './tools.js';

function machine({ lateMs = 0, moreMiB = 0, seed = 1, samples = 60, intervalMs = 5000 } = {}) {
  return makeRun({ seed, samples, intervalMs }).map(({ timeMs, cards }) => ({
    timeMs: timeMs + lateMs,
    cards: cards.map((card) => ({ ...card, usedMiB: card.usedMiB + moreMiB })),
  }));
}

/** The machines' samples as they reach the file, `buffered` at a time. */
function shared(runs, buffered = 1) {
  const starts = runs[0].map((_, at) => at).filter((at) => at % buffered === 0);
  return starts.flatMap((at) => runs.flatMap((run) => run.slice(at, at + buffered)));
}

const ownLines = (run) => [
  'time,gpu_id,gpu_mem_mb',
  ...run.flatMap(({ timeMs, cards }) =>
    cards.map((card) => `${smiStamp(timeMs)},${card.index},${card.usedMiB}`),
  ),
];
const first = machine();

describe.each(Object.entries({ queryLines, dmonLines, tableLines, ownLines }))('%s', (_, write) => {
  test.each([
    ['under one stamp', shared([first, machine({ moreMiB: 2000 })]), 'disagree'],
    [
      'three under one stamp',
      shared([first, machine({ moreMiB: 2000 }), machine({ moreMiB: 900 })]),
      'disagree',
    ],
    ['in buffered blocks', shared([first, machine({ seed: 2, lateMs: 1000 })], 10), 'back and forth'],
    ['with clocks that differ', shared([first, machine({ seed: 2, lateMs: -60_000 })]), 'back and forth'],
  ])('is refused %s', async (_, run, words) => {
    const { code, message } = await failure(write(run));
    expect([code, message]).toEqual(['BAD_INPUT', expect.stringContaining(words)]);
  });

  test.each([
    [
      'the same hour appended six times',
      Array(6)
        .fill(machine({ samples: 10 }))
        .flat(),
    ],
    [
      'a clock that is set back every half minute',
      machine({ samples: 200, intervalMs: 1000 }).map((sample, at) => ({
        ...sample,
        timeMs: sample.timeMs - Math.floor(at / 30) * 3000,
      })),
    ],
    [
      'a clock that jumps ahead and back, as under WSL',
      machine({ samples: 200, intervalMs: 1000 }).map((sample, at) => ({
        ...sample,
        timeMs: sample.timeMs + (at % 30 > 24 ? 20_000 : 0),
      })),
    ],
    [
      'five samples to a second, of a job whose step takes one',
      machine({ intervalMs: 200 }).map(({ timeMs }, at) => ({ timeMs, cards: first[at % 5].cards })),
    ],
  ])('is one machine with %s', async (_, run) => {
    expect((await read(write(run))).usedMiB).toEqual(usedMiB(run));
  });
});

test('machines whose memory parts only late in the log are refused', async () => {
  const second = machine({ samples: 400, lateMs: 700 });
  for (const { cards } of second.slice(300)) cards[1].usedMiB += 3000;
  expect((await failure(queryLines(shared([machine({ samples: 400 }), second])))).message).toContain(
    "card 1's",
  );
});

test.each(Object.entries({ queryLines, tableLines }))(
  'a garbled model makes no card in %s',
  async (_, write) => {
    const lines = write(first);
    const at = lines.findLastIndex((line) => line.includes('L40S'));
    const log = await read(lines.with(at, lines[at].replace('L40S', 'L4 S')));
    const [intact, garbled] = usedMiB(first);
    expect([log.usedMiB, log.codes]).toEqual([[intact, garbled.with(-1, NaN)], ['lines-skipped']]);
  },
);

test("tables under srun's labels are refused", async () => {
  const labelled = first.flatMap((sample) =>
    ['0: ', '1: '].flatMap((label) => tableLines([sample]).map((line) => label + line)),
  );
  expect((await failure(labelled)).message).toContain('several machines');
});

test('--cards says that it is one machine, and so does a phase', async () => {
  const run = shared([first, machine({ moreMiB: 2000 })]);
  expect((await read(queryLines(run), { cards: 2 })).usedMiB).toEqual(usedMiB(run));
  const phases = ownLines(run).map(
    (line, at) => `${line},${at === 0 ? 'phase' : ['before', 'after'][((at - 1) >> 1) % 2]}`,
  );
  expect((await read(phases)).usedMiB).toEqual(usedMiB(run));
});
