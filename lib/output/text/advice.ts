import type { Style } from './style.js';
import { listLines } from './wrap.js';

/** A step for one framework, such as `ONNX Runtime: batch the inputs.` */
const SETTING = /^\S+( [A-Z]\S*)?: /;
/** With more settings than this, the framework is unknown, and most are for one that the reader does not use. */
const MOST_SETTINGS = 3;

/** The advice of a whole report: it gives each step once, and puts long lists of settings aside. */
export class Adviser {
  readonly #given = new Set<string>();
  readonly #asideByTopic = new Map<string, string[]>();

  /** The steps to print under one finding. Of a long list of settings, only the likeliest framework's stays. */
  stepsFor(topic: string, advice: readonly string[]): string[] {
    const settings = advice.filter((step) => SETTING.test(step));
    const aside = settings.length > MOST_SETTINGS ? settings.slice(1) : [];
    const steps: string[] = [];
    for (const step of advice) {
      if (this.#given.has(step)) continue;
      this.#given.add(step);
      if (aside.includes(step))
        this.#asideByTopic.set(topic, [...(this.#asideByTopic.get(topic) ?? []), step]);
      else steps.push(step);
    }
    return steps.length === 0 && advice.length > 0 ? ['As above.'] : steps;
  }

  /** What was put aside, as a block of lines for each topic. */
  asideBlocks(style: Style): string[][] {
    return [...this.#asideByTopic].map(([topic, steps]) =>
      listLines(`For ${topic} in other frameworks`, steps, style),
    );
  }
}
