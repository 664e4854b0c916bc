// Where each release of PyTorch puts things in a snapshot. Keys that are not known here are ignored.
import { MAX_CARDS } from '../logs/limits.js';
import type { PickleValues, Value } from './pickle-values.js';
import { notASnapshot, tooLarge } from './refusals.js';
import type { Stacks } from './stacks.js';

/** A Map holds 2 ** 24 entries, and the largest real jobs have a few hundred thousand tensors. */
export const MOST_LIVE_BLOCKS = 4_000_000;

/** These live on the heap too. Later ones go uncounted. */
const MOST_STEPS = 4_000_000;

export type Address = number | bigint;

export interface LiveBlock {
  bytes: number;
  stack: number;
}

/** One card at the moment of the snapshot. */
export interface CardLayout {
  /** CUDA's ordinal. */
  device: number;
  reservedBytes: number;
  /** What `torch.cuda.memory_allocated` counts. A block that waits for a stream has been freed already. */
  blocks: Map<Address, LiveBlock>;
  /** The list of its events. */
  trace: Value | undefined;
}

export function tooManyBlocks(): Error {
  return tooLarge(`${MOST_LIVE_BLOCKS.toLocaleString('en')} live blocks`);
}

export function readCards(values: PickleValues, root: Value, stacks: Stacks): CardLayout[] {
  const parts = values.picker('segments', 'device_traces')(root);
  // Before 1.13, and from `torch.cuda.memory_snapshot()`, there is only the list of segments.
  const segments = values.kindOf(root) === 'list' ? root : parts.segments;
  if (values.kindOf(segments) !== 'list') throw notASnapshot('it has no "segments"');

  const cards = new Map<number, CardLayout>();
  const cardAt = (device: number): CardLayout => {
    if (device >= MAX_CARDS) throw notASnapshot(`it names card ${device}`);
    const card = cards.get(device) ?? { device, reservedBytes: 0, blocks: new Map(), trace: undefined };
    cards.set(device, card);
    return card;
  };

  const pickSegment = values.picker('device', 'address', 'total_size', 'blocks');
  const pickBlock = values.picker('address', 'size', 'state', 'frames', 'history');
  const pickHistory = values.picker('frames');
  let liveBlocks = 0;
  values.forEach(segments, (dict) => {
    const segment = pickSegment(dict);
    const [totalBytes, start] = [values.count(segment.total_size), values.unsigned(segment.address)];
    if (totalBytes === undefined || start === undefined || values.kindOf(segment.blocks) !== 'list') {
      throw notASnapshot('a segment lacks its "address", "total_size" or "blocks"');
    }
    const card = cardAt(values.count(segment.device) ?? 0);
    card.reservedBytes += totalBytes;
    let offset = 0;
    values.forEach(segment.blocks, (blockDict) => {
      const block = pickBlock(blockDict);
      const [bytes, state] = [values.count(block.size), values.text(block.state)];
      if (bytes === undefined || state === undefined)
        throw notASnapshot('a block lacks its "size" or "state"');
      if (state === 'active_allocated') {
        if (++liveBlocks > MOST_LIVE_BLOCKS) throw tooManyBlocks();
        // Before 2.1, a block had no address, and its frames were in a history of one entry.
        const place = typeof start === 'bigint' ? start + BigInt(offset) : start + offset;
        let { frames } = block;
        values.forEach(block.history, (entry) => (frames ||= pickHistory(entry).frames));
        card.blocks.set(values.unsigned(block.address) ?? place, { bytes, stack: stacks.numberOf(frames) });
      }
      offset += bytes;
    });
  });

  let device = 0;
  values.forEach(parts.device_traces, (trace) => {
    if (values.hasItems(trace)) cardAt(device).trace = trace;
    device++;
  });
  return [...cards.values()].sort((a, b) => a.device - b.device);
}

/** When each step of the busiest kind of optimiser ended, in order. Newer releases note these by themselves. */
export function readStepEndsMs(values: PickleValues, root: Value): Float64Array {
  const pick = values.picker('name', 'stage', 'time_us');
  const endsByName = new Map<string, number[]>();
  values.forEach(values.picker('external_annotations')(root).external_annotations, (dict) => {
    const annotation = pick(dict);
    const [name, timeUs] = [values.text(annotation.name), values.count(annotation.time_us)];
    if (!name?.startsWith('Optimizer.step#') || values.text(annotation.stage) !== 'END' || !timeUs) return;
    const ends = endsByName.get(name) ?? [];
    if (ends.length < MOST_STEPS) ends.push(timeUs / 1000);
    endsByName.set(name, ends);
  });
  const [most = []] = [...endsByName.values()].sort((a, b) => b.length - a.length);
  return Float64Array.from(most).sort();
}
