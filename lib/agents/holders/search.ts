// Walks from a job's variables to a site's allocations. It reads only plain values, so none of the job's code runs.
import { types } from 'node:util';
import type { Inspector, Variables } from './inspector.js';

/** Each of these keeps the search to some tens of milliseconds. */
const MOST_REFERENCES = 200_000;
const MOST_INSPECTED = 200;
const DEEPEST = 16;
const MOST_PATH_PARTS = 5;
/** Any other key may be the job's data, which stays in the job. */
const NAME = /^#?[A-Za-z_$][A-Za-z_$]{0,39}\d?$/;
const ENTRY = '[…]';

interface Reached {
  value: object;
  /** How its parent refers to it; a variable's name has no leading dot. */
  step: string;
  parent: Reached | undefined;
  depth: number;
  isInCollection: boolean;
  /** How many of the site's allocations were first reached through it. */
  count: number;
}

export interface Holder {
  path: string;
  value: WeakRef<object>;
}

export function plainValue(owner: unknown, key: PropertyKey): unknown {
  const isReadable = typeof owner === 'object' && owner !== null && !types.isProxy(owner);
  return isReadable ? Object.getOwnPropertyDescriptor(owner, key)?.value : undefined;
}

function isWorthEntering(value: unknown): value is object {
  if ((typeof value !== 'object' && typeof value !== 'function') || value === null) return false;
  const isOpaque = types.isProxy(value) || ArrayBuffer.isView(value) || types.isModuleNamespaceObject(value);
  return !isOpaque && value !== globalThis && value !== process;
}

class Search {
  readonly #countOf: (value: object) => number;
  readonly #seen = new Set<object>();
  readonly #reached: Reached[] = [];
  /** Those that may hide more from JavaScript. What a collection keeps goes first, before any library's insides. */
  readonly #toInspect: [Reached[], Reached[]] = [[], []];
  #entered = 0;
  #references = 0;
  /** The most allocations that any one thing leads to. */
  #found = 0;

  constructor(roots: Variables, countOf: (value: object) => number) {
    this.#countOf = countOf;
    for (const [name, value] of roots) this.#reach(value, name, undefined);
  }

  /** The deepest thing through which more than half of `total` is reached. */
  run(total: number, inspector: Inspector): Reached | undefined {
    const holdsMost = ({ count }: Reached) => count > total / 2;
    for (let inspected = 0; ; inspected++) {
      for (
        let next;
        this.#references < MOST_REFERENCES && (next = this.#reached[this.#entered]);
        this.#entered++
      )
        this.#enter(next);
      const hiding = this.#toInspect[0].shift() ?? this.#toInspect[1].shift();
      const isSpent = inspected >= MOST_INSPECTED || this.#references >= MOST_REFERENCES;
      if (!hiding || isSpent || this.#found > total / 2) break;
      const { variables, fields } = inspector.hiddenIn(hiding.value);
      for (const [name, value] of variables) this.#reach(value, name, hiding);
      for (const [name, value] of fields) this.#reach(value, `.${name}`, hiding);
    }
    return this.#reached.findLast(holdsMost);
  }

  #reach(value: unknown, step: string, parent: Reached | undefined): void {
    this.#references++;
    if (!isWorthEntering(value) || this.#seen.has(value)) return;
    this.#seen.add(value);
    const count = this.#countOf(value);
    for (let above = count > 0 ? parent : undefined; above; above = above.parent)
      this.#found = Math.max(this.#found, (above.count += count));
    const depth = (parent?.depth ?? 0) + 1;
    if (count !== 0 || depth > DEEPEST) return;
    const isInCollection = step === ENTRY || (parent?.isInCollection ?? false);
    this.#reached.push({ value, step, parent, depth, isInCollection, count: 0 });
  }

  #enter(reached: Reached): void {
    const { value } = reached;
    const hasRoom = () => this.#references < MOST_REFERENCES;
    if (Array.isArray(value)) {
      for (let at = 0; at < value.length && hasRoom(); at++)
        this.#reach(plainValue(value, at), ENTRY, reached);
    } else if (types.isMap(value) || types.isSet(value)) {
      const { prototype } = types.isMap(value) ? Map : Set;
      for (const entry of (prototype.entries as (this: object) => Iterable<unknown[]>).call(value)) {
        for (const part of entry) this.#reach(part, ENTRY, reached);
        if (!hasRoom()) break;
      }
    } else {
      for (const key of Object.keys(value).slice(0, MOST_REFERENCES - this.#references)) {
        const field: unknown = Object.getOwnPropertyDescriptor(value, key)?.value;
        this.#reach(field, NAME.test(key) ? `.${key}` : ENTRY, reached);
      }
      // The inspector describes every property, which for an error would format its stack.
      const isPlain = Object.getPrototypeOf(value) === Object.prototype || types.isNativeError(value);
      if (!isPlain) this.#toInspect[reached.isInCollection ? 0 : 1].push(reached);
    }
  }
}

/** From the nearest variable, which is the name that the user's code has for it. */
function pathTo(reached: Reached): Reached[] {
  const isVariable = !/^[.[]/.test(reached.step);
  return isVariable || !reached.parent ? [reached] : [...pathTo(reached.parent), reached];
}

/**
 * What keeps more than half of `total` allocations, if that can be found from these variables. `countOf` gives how many
 * of them an object is, or a negative number for another site's allocation, which is not entered.
 */
export function findHolder(
  roots: Variables,
  total: number,
  countOf: (value: object) => number,
  inspector: Inspector,
): Holder | undefined {
  const deepest = new Search(roots, countOf).run(total, inspector);
  // A linked list is named by its head.
  const path = deepest ? pathTo(deepest).slice(0, MOST_PATH_PARTS) : [];
  const holder = path.at(-1);
  if (!holder || typeof holder.value === 'function') return undefined;
  return { path: path.map(({ step }) => step).join(''), value: new WeakRef(holder.value) };
}

/** Such as `conversations, a Map of 40 entries`; null once the holder itself has been collected. */
export function describeHolder({ path, value: weak }: Holder): string | null {
  const value = weak.deref();
  if (!value) return null;
  if (Array.isArray(value)) return `${path}, an array of ${value.length} items`;
  if (types.isMap(value)) return `${path}, a Map of ${Reflect.get(Map.prototype, 'size', value)} entries`;
  if (types.isSet(value)) return `${path}, a Set of ${Reflect.get(Set.prototype, 'size', value)} items`;
  return `${path}, an object`;
}
