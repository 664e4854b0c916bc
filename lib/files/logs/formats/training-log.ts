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
import type { TextFormat, TextReader } from './format.js';
import { countTables, startsTable } from './smi-table.js';

const OUT_OF_MEMORY =
  /out of memory|ERROR_OUT_OF_MEMORY|OutOfMemoryError|tried to allocate|OOM when allocating|CUDA OOMs: [1-9]/i;
/** As in vLLM's "If you are running out of memory", which it prints at every start. */
const ADVICE = /\b(?:if|avoid\w*|prevent\w*|may|might|could|risk)\b[\w ']{1,40}out of memory/gi;
/** Each line of `torch.cuda.memory_summary()` is about the card in its title. */
const SUMMARY_TITLE = /PyTorch CUDA memory summary/;
const TABLE_ROW = /^\|.*\dMiB \/ +\d+MiB +\|/;
const LONGEST_HEADING = 100;
/** Such as "Fan: 30%": no reading, but still under the heading. */
const LISTED_VALUE = /^[-* ]{0,4}[\w ()]{1,30}: {0,40}\d\S{0,20} ?\S{0,10}$/;

export function saysOutOfMemory(line: string): boolean {
  return OUT_OF_MEMORY.test(line) && OUT_OF_MEMORY.test(line.replace(ADVICE, ''));
}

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
      SUMMARY_TITLE.test(text) ||
      (text.length < LONGEST_HEADING && /[:=*#)\]-]$/.test(text) && !/\d ?(?:%|[KMG]i?B)/.test(text));
    this.#isUnderHeading = isHeading;
    if (isHeading) [this.#heading, this.#isSpaced] = [subjectAfter(NO_SUBJECT, text), false];
    else if (values.length === 0 && !LISTED_VALUE.test(text) && !/^\|.*\|$/.test(text))
      this.#heading = NO_SUBJECT;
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
  #hasAllocated = false;

  constructor(context: LogContext, preview: string[]) {
    const values = valuesOf(preview).flat();
    this.#context = context;
    this.#capacities = new Capacities(values);
    const probe = new Capacities(values);
    const expected = values.filter((each) => !probe.holds(each)).map(({ what }) => what);
    this.#readings = new PrintedReadings(context, expected);
    context.calendar.preview(preview.map(timeOfLine));
  }

  read(text: string): boolean {
    const { samples, warnings } = this.#context;
    this.#readings.setTime(timeOfLine(text));
    if (startsTable(text)) warnings.tally('lines-skipped', samples.lineNumber);
    const values = this.#labels.of(text).filter((value) => !this.#capacities.holds(value));
    if (this.#capacities.hasLeftOutFirst && values.some(({ isVague }) => isVague))
      warnings.once(
        'value-ignored',
        'The first plain "GPU memory" may be the card\'s size, and is left out. If it is a reading, give --pattern.',
      );
    this.#hasAllocated ||= values.some(({ what }) => what === 'liveBytes');
    // By itself, "reserved" or "cached" may be anything's.
    const read = values.filter(
      ({ what, namesGpu }) => what !== 'reservedBytes' || namesGpu || this.#hasAllocated,
    );
    for (const value of read) this.#readings.add(value);
    return read.length > 0;
  }

  end(): void {
    this.#readings.endSample();
  }
}

/** The table that a job script prints before the job does not make its output a log of tables. */
export const trainingLog: TextFormat = {
  kind: 'text',
  recognises: (lines) => countLabelled(lines) > 2 * countTables(lines),
  open: (context, preview) => new TrainingLogReader(context, preview),
};
