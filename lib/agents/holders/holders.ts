import { readFileSync, statSync } from 'node:fs';
import { getHeapStatistics } from 'node:v8';
import { isUserFrame } from '../../model/stack.js';
import { MIB } from '../../model/units.js';
import type { Framework } from '../framework.js';
import type { SiteTotal } from '../sites.js';
import { Inspector, type Variables } from './inspector.js';
import { findHolder } from './search.js';

/** With fewer, or after fewer rises, it may be a model's parts or a small cache, and a healthy job would pay for the search. */
const FEWEST_ALLOCATIONS = 8;
const FEWEST_RISES = 4;
const MOST_SEARCHES = 3;
/** As its debugger starts, V8 walks the heap and goes over all loaded code. Past either of these, that is too long a pause. */
const LARGEST_HEAP_BYTES = 40 * MIB;
const MOST_LIVE_ALLOCATIONS = 10_000;
const LONGEST_WAIT_MS = 10_000;
const LARGEST_SOURCE_BYTES = MIB;
const MOST_NAMES = 200;

/** Gives a site its holder, if one of these variables leads to most of it. */
function nameHolder(framework: Framework, site: SiteTotal, roots: Variables, inspector: Inspector): void {
  const countOf = (value: object) => {
    const allocation = framework.allocations.get(value);
    if (!allocation) return 0;
    return allocation.site === site && allocation.views > 0 ? allocation.weight : -1;
  };
  site.holder = findHolder(roots, site.count, countOf, inspector);
}

/** V8 keeps a variable that no closure captures where only its name can reach it. A global's name is left out, as it may be a getter. */
function namesDeclaredIn(file: string): string[] {
  if (statSync(file).size > LARGEST_SOURCE_BYTES) return [];
  const declared = readFileSync(file, 'utf8').matchAll(
    /^[ \t]*(?:export )?(?:const|let|var) +([A-Za-z_$][\w$]*) *[=:;]/gm,
  );
  const names = new Set(Array.from(declared, ([, name = '']) => name));
  return [...names].filter((name) => !(name in globalThis)).slice(0, MOST_NAMES);
}

/** Looks for a site's holder among what a function can reach. Where it cannot look, the holder stays unknown. */
export function nameHolderFrom(work: object, framework: Framework, site: SiteTotal): void {
  let inspector: Inspector | undefined;
  try {
    inspector = new Inspector();
    nameHolder(framework, site, inspector.hiddenIn(work).variables, inspector);
  } catch {
    // No holder is better than a wrong one.
  }
  inspector?.close();
}

interface Waiting {
  framework: Framework;
  site: SiteTotal;
  inspector: Inspector;
  untilMs: number;
  roots?: Variables;
}

/** Names what holds a site that keeps growing, from the variables in scope when its line next runs. */
export class HolderWatch {
  readonly #searched = new WeakSet<SiteTotal>();
  #searches = 0;
  #waiting: Waiting | undefined;

  update(nowMs: number, frameworks: Iterable<Framework>): void {
    try {
      const waiting = this.#waiting;
      if (!waiting) {
        this.#begin(nowMs, frameworks);
        return;
      }
      if (waiting.roots) nameHolder(waiting.framework, waiting.site, waiting.roots, waiting.inspector);
      else if (nowMs < waiting.untilMs) return;
    } catch {
      // No holder is better than a wrong one.
    }
    this.stop();
  }

  stop(): void {
    this.#waiting?.inspector.close();
    this.#waiting = undefined;
  }

  #begin(nowMs: number, frameworks: Iterable<Framework>): void {
    if (this.#searches >= MOST_SEARCHES) return;
    for (const framework of frameworks) {
      for (const { sites, liveCount, isBusy } of framework.allocators.values()) {
        // Starting the debugger throws away optimised code, which a tight loop takes a second to win back.
        const site = isBusy ? undefined : sites.fastest;
        if (!site || site.count < FEWEST_ALLOCATIONS || site.rises < FEWEST_RISES) continue;
        const frame = site.stack.find(isUserFrame);
        if (!frame || site.holder || this.#searched.has(site)) continue;
        if (liveCount > MOST_LIVE_ALLOCATIONS || getHeapStatistics().used_heap_size > LARGEST_HEAP_BYTES)
          return;
        this.#searched.add(site);
        this.#searches++;
        const waiting: Waiting = {
          framework,
          site,
          inspector: new Inspector(),
          untilMs: nowMs + LONGEST_WAIT_MS,
        };
        this.#waiting = waiting;
        waiting.inspector.onLine(
          { ...frame, column: site.column },
          namesDeclaredIn(frame.file),
          (roots) => (waiting.roots = roots),
        );
        return;
      }
    }
  }
}
