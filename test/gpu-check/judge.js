import { show } from './units.js';

/**
 * @import { Unit } from './units.js'
 * @typedef {'passed' | 'failed' | 'not-shown' | 'known'} Outcome `known` is a failure that the suite lists
 * @typedef {{ name: string, outcome: Outcome, detail: string }} Check
 * @typedef {{ name: string, detail: string }} Figure something measured, with no target
 * @typedef {{ check: Check } | { figure: Figure } | { data: Record<string, unknown> }} Entry
 */

/** Hands over each of a step's results as it is reached, so that a crash later on loses none. */
export class Judge {
  #send;
  #simulated;

  /**
   * @param {(entry: Entry) => void} send
   * @param {boolean} simulated
   */
  constructor(send, simulated) {
    this.#send = send;
    this.#simulated = simulated;
  }

  /**
   * Judges what depends on timing. A rehearsal's timing is the host's, so there it only reports.
   * @returns {Judge}
   */
  get timing() {
    if (!this.#simulated) return this;
    return new Judge((entry) => {
      if ('check' in entry)
        this.figure(entry.check.name, `${entry.check.detail} (not judged in a rehearsal)`);
      else this.#send(entry);
    }, false);
  }

  /** @param {Check} check */
  add(check) {
    this.#send({ check });
  }

  /**
   * @param {string} name
   * @param {boolean} holds
   * @param {string} detail
   */
  expect(name, holds, detail) {
    this.add({ name, outcome: holds ? 'passed' : 'failed', detail });
  }

  /**
   * Something that this machine cannot show. It is never a pass.
   * @param {string} name
   * @param {string} why
   */
  notShown(name, why) {
    this.add({ name, outcome: 'not-shown', detail: why });
  }

  /**
   * Compares gpuscope's value with the truth. `unsteadiness` is how far the truth itself moved meanwhile: a
   * miss that it could explain is neither a pass nor a failure.
   * @param {string} name
   * @param {number | null | undefined} value
   * @param {{ truth: number | null, tolerance: number, unit: Unit, unsteadiness?: number }} target
   */
  near(name, value, { truth, tolerance, unit, unsteadiness = 0 }) {
    const known = typeof value === 'number' && !Number.isNaN(value);
    const ours = `gpuscope ${known ? show(value, unit) : 'gave nothing'}`;
    if (truth === null || Number.isNaN(truth)) {
      this.notShown(name, `${ours}, and the driver gave the reference nothing`);
      return;
    }
    const miss = known ? Math.abs(value - truth) : Infinity;
    const detail = `${ours}, against ${show(truth, unit)} ± ${show(tolerance, unit)}`;
    if (miss > tolerance && miss <= tolerance + unsteadiness) {
      this.notShown(name, `${detail}, but the reference itself moved by ${show(unsteadiness, unit)}`);
    } else {
      this.expect(name, miss <= tolerance, detail);
    }
  }

  /**
   * @param {string} name
   * @param {string} detail
   */
  figure(name, detail) {
    this.#send({ figure: { name, detail } });
  }

  /**
   * Keeps raw readings in the results file, so that a surprise can be studied without the card.
   * @param {Record<string, unknown>} data
   */
  keep(data) {
    this.#send({ data });
  }
}
