// What a pickle holds, as numbers in flat lists. No value becomes a JavaScript object, so a key such as
// __proto__, a cycle and deep nesting mean nothing special, and a file of gigabytes leaves the heap alone.
import { formatBytes, MIB } from '../../model/units.js';
import { PagedList } from './paged-list.js';
import { notASnapshot, tooLarge } from './refusals.js';

/** An index, or a small integer itself, above two bits that say which. Equal texts have equal values. */
export type Value = number;

/** None, and whatever else a snapshot's reader has no use for: booleans, bytes and sets. */
export const NOTHING: Value = 0;

const [TEXT, SMALL_INTEGER, NUMBER, CONTAINER] = [0, 1, 2, 3];
const MOST_SMALL_INTEGER = 2 ** 28;

/** A tuple is a list. A dict's items are its keys and values in turn. */
export type ContainerKind = 'list' | 'dict';

/** Real snapshots have a few thousand distinct names. These live on the heap, which has a hard limit. */
const MOST_TEXT_BYTES = 256 * MIB;
const TEXT_OVERHEAD_BYTES = 80;

/** A part may be referred to many times, but reading may not cost more than this many times the parts' size. */
const READS_PER_ITEM = 32;

export class PickleValues {
  /** Texts, and the integers that a double cannot hold. */
  readonly #texts: (string | bigint | undefined)[] = [undefined];
  readonly #valueOfText = new Map<string | bigint, Value>();
  #textBytes = 0;
  readonly #numbers = new PagedList(Float64Array);
  /** For each: whether it is a dict, and where its first and last runs are. */
  readonly #containers = new PagedList(Uint32Array);
  /** For each: where the container's next run is or 0, a count, and that many items. */
  readonly #runs = new PagedList(Uint32Array);
  #reads = 0;

  constructor() {
    this.#runs.push(0);
  }

  get heldBytes(): number {
    return this.#numbers.heldBytes + this.#containers.heldBytes + this.#runs.heldBytes;
  }

  addText(text: string | bigint): Value {
    let value = this.#valueOfText.get(text);
    if (value !== undefined) return value;
    this.#textBytes += TEXT_OVERHEAD_BYTES + 2 * String(text).length;
    if (this.#textBytes > MOST_TEXT_BYTES)
      throw tooLarge(`${formatBytes(MOST_TEXT_BYTES)} of distinct names`);
    value = (this.#texts.push(text) - 1) * 4 + TEXT;
    this.#valueOfText.set(text, value);
    return value;
  }

  addNumber(number: number): Value {
    if (number >>> 0 === number && number < MOST_SMALL_INTEGER) return number * 4 + SMALL_INTEGER;
    return this.#numbers.push(number) * 4 + NUMBER;
  }

  addContainer(kind: ContainerKind): Value {
    const at = this.#containers.push(Number(kind === 'dict'));
    this.#containers.set(at + 2, 0);
    return (at / 3) * 4 + CONTAINER;
  }

  /** Adds the items of `source` from an index on. */
  append(container: Value, source: PagedList, from: number): void {
    if (from === source.length) return;
    const at = (container >>> 2) * 3;
    const run = this.#runs.push(0);
    this.#runs.push(source.length - from);
    for (let index = from; index < source.length; index++) this.#runs.push(source.get(index));
    const lastRun = this.#containers.get(at + 2);
    if (lastRun === 0) this.#containers.set(at + 1, run);
    else this.#runs.set(lastRun, run);
    this.#containers.set(at + 2, run);
  }

  kindOf(value: Value): ContainerKind | undefined {
    if ((value & 3) !== CONTAINER) return undefined;
    return this.#containers.get((value >>> 2) * 3) ? 'dict' : 'list';
  }

  text(value: Value): string | undefined {
    const text = (value & 3) === TEXT ? this.#texts[value >>> 2] : undefined;
    return typeof text === 'string' ? text : undefined;
  }

  /** A whole number that is not negative, exactly. */
  unsigned(value: Value): number | bigint | undefined {
    const [tag, index] = [value & 3, value >>> 2];
    if (tag === SMALL_INTEGER) return index;
    const found = tag === NUMBER ? this.#numbers.get(index) : tag === TEXT ? this.#texts[index] : undefined;
    if (typeof found === 'bigint') return found >= 0n ? found : undefined;
    return typeof found === 'number' && Number.isSafeInteger(found) && found >= 0 ? found : undefined;
  }

  /** The same, where a double can hold it. */
  count(value: Value): number | undefined {
    const found = this.unsigned(value);
    return typeof found === 'number' ? found : undefined;
  }

  hasItems(list: Value): boolean {
    return this.kindOf(list) === 'list' && this.#firstRun(list) !== 0;
  }

  /** Visits a list's items. Anything else has none. */
  forEach(list: Value, visit: (item: Value) => void): void {
    if (this.kindOf(list) !== 'list') return;
    for (let run = this.#firstRun(list); run !== 0; run = this.#runs.get(run)) {
      const end = this.#endOfRun(run);
      for (let at = run + 2; at < end; at++) visit(this.#runs.get(at));
    }
  }

  /** Makes a function that picks these keys' values out of a dict. It reuses its result. */
  picker<Key extends string>(...keys: Key[]): (dict: Value) => Readonly<Record<Key, Value>> {
    const wanted = keys.map((key) => this.addText(key));
    const found = new Uint32Array(keys.length);
    const getters = keys.map((key, index) => [key, { get: () => found[index] }] as const);
    const result = Object.defineProperties({}, Object.fromEntries(getters)) as Record<Key, Value>;
    return (dict) => {
      found.fill(NOTHING);
      if (this.kindOf(dict) !== 'dict') return result;
      for (let run = this.#firstRun(dict); run !== 0; run = this.#runs.get(run)) {
        const end = this.#endOfRun(run);
        for (let at = run + 2; at < end; at += 2) {
          const index = wanted.indexOf(this.#runs.get(at));
          if (index >= 0) found[index] = this.#runs.get(at + 1);
        }
      }
      return result;
    };
  }

  #firstRun(container: Value): number {
    return this.#containers.get((container >>> 2) * 3 + 1);
  }

  #endOfRun(run: number): number {
    const length = 2 + this.#runs.get(run + 1);
    this.#reads += length;
    if (this.#reads > READS_PER_ITEM * this.#runs.length) {
      throw notASnapshot('it refers to the same parts over and over');
    }
    return run + length;
  }
}
