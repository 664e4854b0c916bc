import { GpuscopeError } from '../../../model/errors.js';
import type { LogContext } from '../context.js';
import { timeOfLine } from '../printed/line-time.js';
import { PrintedReadings } from '../printed/readings.js';
import { TimedPattern } from '../printed/timed-pattern.js';
import { isCounter, isQuantity, type Quantity } from '../samples/row.js';
import { parseDateText } from '../time/date-text.js';
import { parseDateLine, UNIX_TIME } from '../time/stamp-text.js';
import { isReading, meaningOf, sizeNamed, wordsOf } from '../vocabulary/meaning.js';
import { dimensionOf, printedUnit, unitNamed, type Unit } from '../vocabulary/units.js';
import { parseIndex, parseNumber } from '../vocabulary/values.js';
import { quote } from '../warnings.js';
import type { TextReader } from './format.js';

/** Lines are matched in batches, since setting a time limit costs more than a match. */
const BATCH_LINES = 256;
const BATCH_CHARACTERS = 256 * 1024;
const GROUP_NAMES = 'used, total, free, allocated, reserved, util, power, temp, gpu, host, time or unit';

interface Group {
  name: string;
  role: Quantity | 'index' | 'host' | 'time' | 'unit';
  unit: Unit | undefined;
}

function groupNamed(name: string): Group {
  const words = wordsOf(name);
  const meaning = meaningOf(name);
  const unit = meaning?.unit ?? words.map(unitNamed).findLast(Boolean);
  if (name === 'unit') return { name, role: 'unit', unit };
  const size = words.includes('live') ? 'liveBytes' : sizeNamed(words);
  if (isCounter(size)) return { name, role: size, unit };
  const role = meaning?.role === 'gpu' ? 'index' : meaning?.role;
  if (role === 'index' || role === 'host' || role === 'time') return { name, role, unit };
  if (role && isQuantity(role) && isReading(meaning))
    return { name, role: role === 'processMemoryBytes' ? 'memoryUsedBytes' : role, unit };
  throw new GpuscopeError(
    'BAD_OPTION',
    `The pattern's group ${quote(name)} means nothing to gpuscope. Name it ${GROUP_NAMES}.`,
  );
}

/** Reads what the named groups of the user's regular expression capture. */
export class PatternReader implements TextReader {
  readonly among = 'prose';
  readonly #context: LogContext;
  readonly #pattern: TimedPattern;
  readonly #groups: Group[];
  readonly #hasTimeGroup: boolean;
  readonly #readings: PrintedReadings;
  readonly #lines: string[] = [];
  readonly #lineNumbers: number[] = [];
  #characters = 0;

  constructor(pattern: string | RegExp, context: LogContext) {
    this.#context = context;
    this.#pattern = new TimedPattern(pattern);
    this.#groups = this.#pattern.groupNames.map(groupNamed);
    const roles = this.#groups.map(({ role }) => role);
    if (!roles.some(isQuantity)) {
      throw new GpuscopeError(
        'BAD_OPTION',
        `The pattern has no named group for a reading. Add one, as in 'memory: (?<used>[\\d.]+ MB)'.`,
      );
    }
    this.#hasTimeGroup = roles.includes('time');
    this.#readings = new PrintedReadings(context, roles.filter(isQuantity));
  }

  /** Whether the line holds a reading is known only later. */
  read(text: string): boolean {
    this.#lines.push(text);
    this.#lineNumbers.push(this.#context.samples.lineNumber);
    this.#characters += text.length;
    if (this.#lines.length >= BATCH_LINES || this.#characters >= BATCH_CHARACTERS) this.pause();
    return false;
  }

  pause(): void {
    const [lines, lineNumbers] = [this.#lines.splice(0), this.#lineNumbers.splice(0)];
    this.#characters = 0;
    if (lines.length === 0) return;
    this.#pattern.matchAll(lines, lineNumbers[0] ?? 0).forEach((matches, at) => {
      this.#context.samples.lineNumber = lineNumbers[at] ?? 0;
      if (!this.#hasTimeGroup) this.#readings.setTime(timeOfLine(lines[at] ?? ''));
      for (const match of matches) this.#readMatch(match);
    });
  }

  end(): void {
    this.pause();
    this.#readings.endSample();
  }

  #readMatch(match: RegExpExecArray): void {
    const { samples, warnings } = this.#context;
    const found = this.#groups.flatMap((group) => {
      const text = match.groups?.[group.name]?.trim();
      return text ? { ...group, text } : [];
    });
    const given = (wanted: Group['role']) => found.find(({ role }) => role === wanted);
    const time = given('time');
    if (time) this.#readTime(time.text, time.unit);
    const index = parseIndex(given('index')?.text ?? '0');
    for (const { name, role, unit: namedUnit, text } of found) {
      if (!isQuantity(role)) continue;
      const dimension = dimensionOf(role);
      const end = match.indices?.groups?.[name]?.[1] ?? 0;
      const number = parseNumber(text, '.');
      const [, following = ''] = /^ ?(%|[KMGT]i?B|[KMG]\b)/i.exec(match.input.slice(end, end + 5)) ?? [];
      // A `unit` group may be meant for another of the values.
      const fallbacks = [printedUnit(given('unit')?.text), namedUnit];
      const unit =
        number?.unit ?? printedUnit(following) ?? fallbacks.find((each) => each?.dimension === dimension);
      if (!number || index < 0 || (unit && unit.dimension !== dimension)) {
        warnings.tally('values-unreadable', samples.lineNumber);
        continue;
      }
      const scale = unit?.scale ?? (dimension === 'bytes' ? this.#assumeUnit(name, 'MiB') : 1);
      const host = given('host')?.text.slice(0, 255) ?? null;
      this.#readings.add({ what: role, value: number.value * scale, index, host });
    }
  }

  #readTime(text: string, namedUnit: Unit | undefined): void {
    const number = text.includes(':') || UNIX_TIME.test(text) ? null : parseNumber(text, '.');
    const scale = number && ((number.unit ?? namedUnit)?.scale ?? this.#assumeUnit('time', 's'));
    this.#readings.setTime(
      number && scale ? number.value * scale : (parseDateLine(text) ?? parseDateText(text)),
    );
  }

  #assumeUnit(group: string, unit: string): number {
    this.#context.warnings.once(
      'unit-assumed',
      `The pattern's group ${quote(group)} has no unit, and is read as ${unit}. Give one in its name, as in ${group}_${unit.toLowerCase()}.`,
    );
    return unitNamed(unit)?.scale ?? NaN;
  }
}
