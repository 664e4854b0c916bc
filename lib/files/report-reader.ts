import { GpuscopeError, messageOf } from '../model/errors.js';
import { formatBytes, MIB } from '../model/units.js';

const MOST_REPORT_BYTES = 256 * MIB;

/** As gpuscope writes it, or with its keys in another order or added to. */
const REPORT_START =
  /^\s*\{\s*"(?:allocations|counters|coverage|devices|disturbances|durationMs|findings|job|oom|phases|processes|simulated|startMs|undecided|warnings)"|^\s*\{[^]*"formatVersion"/;

export function startsReport(utf8: Buffer): boolean {
  return REPORT_START.test(utf8.toString('utf8', 0, 4096));
}

/** Gathers a stored report, which has no batches. */
export class ReportReader {
  readonly #pieces: Buffer[] = [];
  #bytes = 0;

  write(utf8: Buffer): never[] {
    this.#bytes += utf8.length;
    if (this.#bytes > MOST_REPORT_BYTES) {
      throw new GpuscopeError(
        'TOO_LARGE',
        `The file is over ${formatBytes(MOST_REPORT_BYTES)}, which no report is. Name a file that --report wrote.`,
      );
    }
    this.#pieces.push(Buffer.from(utf8));
    return [];
  }

  flush(): never[] {
    return [];
  }

  /** Its shape is not yet checked. */
  parse(): object {
    try {
      return JSON.parse(Buffer.concat(this.#pieces).toString()) as object;
    } catch (cause) {
      throw new GpuscopeError(
        'BAD_INPUT',
        `The file is not a whole report (${messageOf(cause)}). Name a file that --report or --json wrote, or a recording.`,
        { cause },
      );
    }
  }
}
