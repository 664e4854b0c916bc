import { LOG_RAN_OUT } from '../../../model/note.js';
import type { LogContext } from '../context.js';
import { Capacities } from '../printed/capacity.js';
import {
  labelledValues,
  NO_SUBJECT,
  subjectAfter,
  type LabelledValue,
  type Subject,
} from '../printed/labels.js';
import { timeOfLine } from '../printed/line-time.js';
import { PrintedReadings } from '../printed/readings.js';
import { isCounter } from '../vocabulary/meaning.js';
import type { Printed } from '../vocabulary/names.js';
import { USED_DERIVED } from '../warnings.js';
import type { TextFormat, TextReader } from './format.js';
import { countTables, startsTable } from './smi-table.js';

const OUT_OF_MEMORY = /out of memory|OutOfMemoryError|tried to allocate|OOM when allocating/i;
const TABLE_ROW = /^\|.*\dMiB \/ +\d+MiB +\|/;
const LONGEST_HEADING = 100;
/** Such as "Fan: 30%": no reading, but still under the heading. */
const LISTED_VALUE = /^[-* ]{0,4}[\w ()]{1,30}: {0,40}\d\S{0,20} ?\S{0,10}$/;

/** Finds the labelled values line by line. A heading such as "GPU 1 memory:" speaks for the values right under it. */
class Labels {
  #heading: Subject = NO_SUBJECT;
  #isUnderHeading = false;
  /** Where a blank line follows the heading itself, the next one does not end its values. */
  #isSpaced = false;

  of(line: string): LabelledValue[] {
    const text = line.trim();
    if (text === '') {
      this.#isSpaced ||= this.#isUnderHeading;
      if (!this.#isSpaced) this.#heading = NO_SUBJECT;
      return [];
    }
    const values =
      OUT_OF_MEMORY.test(text) || TABLE_ROW.test(text) ? [] : labelledValues(text, this.#heading);
    const isHeading =
      text.length < LONGEST_HEADING && /[:=*#)\]-]$/.test(text) && !/\d ?(?:%|[KMG]i?B)/.test(text);
    this.#isUnderHeading = isHeading;
    if (isHeading) [this.#heading, this.#isSpaced] = [subjectAfter(NO_SUBJECT, text), false];
    else if (values.length === 0 && !LISTED_VALUE.test(text)) this.#heading = NO_SUBJECT;
    return values;
  }
}

function valuesOf(lines: string[]): LabelledValue[][] {
  const labels = new Labels();
  return lines.map((line) => labels.of(line));
}

/** How many of these lines hold a labelled value. */
export function countLabelled(lines: string[]): number {
  return valuesOf(lines).filter((values) => values.length > 0).length;
}

/** Reads the values that a script printed among its other output. */
class TrainingLogReader implements TextReader {
  readonly among = 'prose';
  readonly #context: LogContext;
  readonly #labels = new Labels();
  readonly #readings: PrintedReadings;
  readonly #capacities: Capacities;
  readonly #derivesUsed: boolean;
  #hasAllocated = false;

  constructor(context: LogContext, preview: string[]) {
    const values = valuesOf(preview).flat();
    this.#context = context;
    this.#capacities = new Capacities(values);
    const probe = new Capacities(values);
    const hasCardMemory = values.some((each) => !probe.holds(each) && each.what === 'memoryUsedBytes');
    // Beside an allocator's counters, "free" often means free within its pool.
    this.#derivesUsed = !hasCardMemory && !values.some(({ what }) => isCounter(what));
    this.#readings = new PrintedReadings(context, hasCardMemory);
    context.calendar.preview(preview.map(timeOfLine));
  }

  read(text: string): boolean {
    const { samples, warnings } = this.#context;
    this.#readings.setTime(timeOfLine(text));
    if (startsTable(text)) warnings.tally('lines-skipped', samples.lineNumber);
    if (OUT_OF_MEMORY.test(text))
      warnings.once(
        LOG_RAN_OUT,
        'The log holds an out-of-memory error. `gpuscope explain` reads it from the same file.',
      );
    const values = this.#labels.of(text).filter((value) => !this.#capacities.holds(value));
    if (this.#capacities.hasLeftOutFirst && values.some(({ isVague }) => isVague))
      warnings.once(
        'value-ignored',
        'The first plain "GPU memory" may be the card\'s size, and is left out. If it is a reading, give --pattern.',
      );
    if (this.#derivesUsed) values.push(...this.#usedFrom(values));
    this.#hasAllocated ||= values.some(({ what }) => what === 'liveBytes');
    // By itself, "reserved" or "cached" may be anything's.
    for (const value of values)
      if (value.what !== 'reservedBytes' || value.namesGpu || this.#hasAllocated) this.#readings.add(value);
    return samples.current >= 0;
  }

  /** `torch.cuda.mem_get_info()` gives only what is free, and the total. */
  #usedFrom(values: LabelledValue[]): LabelledValue[] {
    return values.flatMap((free) => {
      const beside = (wanted: Printed) =>
        values.find(({ what, index }) => what === wanted && index === free.index);
      const total = beside('memoryTotalBytes');
      if (free.what !== 'memoryFreeBytes' || !total || beside('memoryUsedBytes')) return [];
      this.#context.warnings.once(...USED_DERIVED);
      return { ...free, what: 'memoryUsedBytes', value: total.value - free.value };
    });
  }
}

/** The table that a job script prints before the job does not make its output a log of tables. */
export const trainingLog: TextFormat = {
  kind: 'text',
  recognises: (lines) => countLabelled(lines) > 2 * countTables(lines),
  open: (context, preview) => new TrainingLogReader(context, preview),
};
