import { appendFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatBytes, GIB, MIB } from '../../lib/model/units.js';
import { digits, interleave, measureNode, type Section, times } from './harness.js';

const STACKS = 200;
const FRAMES = 40;

const bytesOf = (...opcodes: (string | Buffer)[]) =>
  Buffer.concat(opcodes.map((part) => (typeof part === 'string' ? Buffer.from(part, 'latin1') : part)));

function integer(value: number): Buffer {
  const bytes = Buffer.from([0x8a, 8, 0, 0, 0, 0, 0, 0, 0, 0]);
  bytes.writeBigInt64LE(BigInt(value), 2);
  return bytes;
}

/** A pickle laid out as PyTorch's are: texts and frames are shared, and each event has a list of its own. */
function writeSnapshot(path: string, steps: number): void {
  const memo = new Map<string, Buffer>();
  const shared = (key: string, make: () => Buffer): Buffer => {
    const known = memo.get(key);
    if (known) return known;
    const made = bytesOf(make(), '\x94');
    const reference = Buffer.from([0x6a, 0, 0, 0, 0]);
    reference.writeUInt32LE(memo.size, 1);
    memo.set(key, reference);
    return made;
  };
  const text = (value: string) => shared(value, () => bytesOf('\x8c', Buffer.from([value.length]), value));
  const dict = (fields: Record<string, string | number | (() => Buffer)>) => {
    const valueOf = (value: (typeof fields)[string]) =>
      typeof value === 'string' ? text(value) : typeof value === 'number' ? integer(value) : value();
    return bytesOf(
      '}(',
      ...Object.entries(fields).flatMap(([key, value]) => [text(key), valueOf(value)]),
      'u',
    );
  };
  const frame = (line: number) =>
    shared(`frame ${line}`, () => dict({ filename: '/work/model.py', name: 'forward', line }));
  const framesOf = (stack: number) =>
    bytesOf('](', ...Array.from({ length: FRAMES }, (_, depth) => frame(stack + depth)), 'e');

  const stepUs = 3 * STACKS * 50;
  const startUs = Date.UTC(2025, 0, 1) * 1000;
  const segment = () => dict({ device: 0, address: 0, total_size: GIB, blocks: () => bytesOf(']') });
  writeFileSync(
    path,
    bytesOf('\x80\x04}(', text('segments'), '](', segment(), 'e', text('device_traces'), ']]'),
  );
  const stacks: Buffer[] = [];
  for (let step = 0, timeUs = startUs; step < steps; step++) {
    const events = ['alloc', 'free_requested', 'free_completed'].flatMap((action) =>
      Array.from({ length: STACKS }, (_, stack) => {
        // The first use of a frame defines it, so only a later list can be used again.
        const frames = () => (step === 0 ? framesOf(stack) : (stacks[stack] ??= framesOf(stack)));
        return dict({ action, addr: stack * MIB, size: MIB, stream: 0, time_us: (timeUs += 50), frames });
      }),
    );
    appendFileSync(path, bytesOf('(', ...events, 'e'));
  }
  const opening = bytesOf('a', text('external_annotations'), '](');
  const ends = Array.from({ length: steps }, (_, step) =>
    dict({
      stage: 'END',
      name: 'Optimizer.step#SGD.step',
      time_us: startUs + (step + 1) * stepUs - 50 * STACKS,
    }),
  );
  appendFileSync(path, bytesOf(opening, ...ends, 'eu.'));
}

export const snapshots: Section = async function* (scratchFolder) {
  const [smallPath, largePath] = [join(scratchFolder, 'small.pickle'), join(scratchFolder, 'large.pickle')];
  writeSnapshot(smallPath, 200);
  writeSnapshot(largePath, 2000);
  const { small, large } = await interleave(1, {
    small: () => measureNode('analyze.js', ['analyze', smallPath]),
    large: () => measureNode('analyze.js', ['analyze', largePath]),
  });
  if (large('checksum') !== 2000) throw new Error(`Only ${large('checksum')} steps were analysed.`);
  const time = large('cpuMs') / small('cpuMs');
  const memory = large('peakBytes') / small('peakBytes');
  yield {
    work: `Analysing a snapshot of ${formatBytes(statSync(largePath).size)} and 1.2 million events, against a tenth of that`,
    result: `${digits(large('cpuMs') / 1000)} s and ${formatBytes(large('peakBytes'))}: ${times(time)} the time, ${times(memory)} the memory`,
    target: 'at most 12× each',
    met: time <= 12 && memory <= 12,
  };
};
