import { type Batch, closingBatch } from '../../model/batch.js';
import { unknownDevice } from '../../model/device.js';
import { formatBytes, GIB } from '../../model/units.js';
import type { Ending } from '../input/text.js';
import { readCards, readStepEndsMs } from './layout.js';
import { ABORTED, cardNotes, HAS_MORE, historyNotes, IS_SNAPSHOT } from './notes.js';
import { PickleReader } from './pickle.js';
import { recordsOf } from './records.js';
import { damaged, tooLarge } from './refusals.js';
import { Stacks } from './stacks.js';
import { Trace } from './trace.js';

/** A file takes up to about twice its size in memory. */
export const MOST_SNAPSHOT_BYTES = 2 * GIB;

/** Reads what `torch.cuda.memory._dump_snapshot` writes. A pickle says nothing until its end. */
export class SnapshotReader {
  readonly #pickle = new PickleReader();
  #bytesRead = 0;

  /** `storedBytes` is the file's size, where that is known. */
  constructor(storedBytes: number | null) {
    checkSize(storedBytes ?? 0);
  }

  write(bytes: Buffer): Batch[] {
    checkSize((this.#bytesRead += bytes.length));
    this.#pickle.write(bytes);
    return [];
  }

  flush(): Batch[] {
    return [];
  }

  end(ending: Ending): Batch[] {
    if (ending === 'aborted') return [closingBatch(false, [ABORTED])];
    if (ending === 'truncated') throw damaged('its gzip data is cut short or corrupt');
    const root = this.#pickle.end();
    const { values, hasMore } = this.#pickle;
    const stacks = new Stacks(values);
    const cards = readCards(values, root, stacks).map((card) => ({
      card,
      trace: new Trace(values, card, stacks),
    }));
    const endMs = Math.max(
      0,
      ...cards.map(({ trace }) => (trace.hasClock ? trace.timeMsAt(trace.length) : 0)),
    );
    const snapshot = { stacks: stacks.all, stepEndsMs: readStepEndsMs(values, root), endMs };
    const notes = [
      ...cards.flatMap(({ card, trace }) => cardNotes(card.device, trace)),
      ...historyNotes(cards.map(({ trace }) => trace)),
    ];
    return [
      {
        ...closingBatch(false, [IS_SNAPSHOT, ...notes, ...(hasMore ? [HAS_MORE] : [])]),
        devices: cards.map(({ card: { device } }) => ({
          ...unknownDevice(device),
          cudaIndex: device,
          status: 'ok',
          unavailable: {},
          readEveryMs: {},
        })),
        allocations: cards
          .flatMap(({ card, trace }) => recordsOf(card, trace, snapshot))
          .sort((a, b) => a.timeMs - b.timeMs),
      },
    ];
  }
}

function checkSize(bytes: number): void {
  if (bytes > MOST_SNAPSHOT_BYTES) throw tooLarge(formatBytes(MOST_SNAPSHOT_BYTES));
}
