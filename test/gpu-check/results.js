import { spawnSync } from 'node:child_process';
import { appendFileSync, existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';

/**
 * @import { Check, Entry, Figure, Outcome } from './judge.js'
 *
 * @typedef {object} StepResult
 * @property {string} name
 * @property {number | null} seconds null until it has ended
 * @property {string | null} recording its file or folder in recordings.tar
 * @property {Check[]} checks
 * @property {Figure[]} figures
 * @property {Record<string, unknown>} data
 *
 * @typedef {'passed' | 'failed' | 'incomplete' | 'no-card'} Verdict
 */

const RECORDINGS = 'recordings.tar';
const LABELS = { passed: 'ok', failed: 'FAILED', 'not-shown': 'NOT SHOWN', known: 'KNOWN' };
const SIMULATED = 'SIMULATED: a rehearsal with a stand-in for CUDA. It says nothing about a real card.';

/** The results folder. It is brought up to date with every entry, so a run that is cut short keeps what it had. */
export class Results {
  #folder;
  #file;

  /**
   * @param {string} folder
   * @param {{ simulated: boolean, quick: boolean, stepsLeftOut: string[] }} facts
   */
  constructor(folder, facts) {
    this.#folder = folder;
    this.#file = {
      verdict: /** @type {Verdict | 'unfinished'} */ ('unfinished'),
      ...facts,
      startedAt: new Date().toISOString(),
      steps: /** @type {StepResult[]} */ ([]),
    };
    mkdirSync(folder, { recursive: true });
    // A card's results are hard to come by.
    if (existsSync(join(folder, 'results.json'))) {
      throw new Error(`${folder} already holds results. Move them, or name another folder with --out.`);
    }
    this.#save();
    if (facts.simulated) this.#print(SIMULATED);
  }

  /** @param {string} name */
  begin(name) {
    /** @type {StepResult} */
    const step = { name, seconds: null, recording: null, checks: [], figures: [], data: {} };
    const beganMs = performance.now();
    const recording = join(this.#folder, `${name}.gpuscope`);
    const folder = join(this.#folder, `${name}.recordings`);
    this.#file.steps.push(step);
    this.#print(`\n${name}`);
    return {
      recording,
      folder,
      data: step.data,
      /** @param {Entry} entry */
      add: (entry) => this.#add(step, entry),
      end: () => {
        step.seconds = Math.round(performance.now() - beganMs) / 1000;
        const recorded = [recording, folder].find(existsSync);
        if (recorded) step.recording = this.#store(basename(recorded));
        this.#save();
      },
    };
  }

  /**
   * @param {boolean} hadCard
   * @returns {Verdict}
   */
  finish(hadCard) {
    const { steps, simulated, stepsLeftOut } = this.#file;
    /** @param {Outcome} wanted */
    const count = (wanted) =>
      steps.flatMap(({ checks }) => checks).filter(({ outcome }) => outcome === wanted).length;
    const [passed, failed, notShown] = [count('passed'), count('failed'), count('not-shown')];
    const withCard = failed > 0 ? 'failed' : notShown > 0 ? 'incomplete' : 'passed';
    const verdict = (this.#file.verdict = hadCard ? withCard : 'no-card');
    this.#save();
    this.#print(
      `\n${verdict.toUpperCase().replace('-', ' ')}: ${passed} passed, ${failed} failed, ${notShown} not shown, ` +
        `${count('known')} known to fall short, in ${Math.round(process.uptime())} s. The results are in ${this.#folder}.`,
    );
    if (stepsLeftOut.length > 0) this.#print(`Left out by --steps: ${stepsLeftOut.join(', ')}.`);
    if (simulated) this.#print(SIMULATED);
    return verdict;
  }

  /**
   * @param {StepResult} step
   * @param {Entry} entry
   */
  #add(step, entry) {
    if ('data' in entry) {
      Object.assign(step.data, entry.data);
    } else {
      if ('check' in entry) step.checks.push(entry.check);
      else step.figures.push(entry.figure);
      const { name, detail } = 'check' in entry ? entry.check : entry.figure;
      const label = 'check' in entry ? LABELS[entry.check.outcome] : 'measured';
      this.#print(`  ${label.padEnd(9)} ${name}: ${detail.trim()}`);
    }
    this.#save();
  }

  /**
   * Moves a recording into the one file that is easy to send. Without tar, it stays where it is.
   * @param {string} name
   */
  #store(name) {
    const { status } = spawnSync('tar', ['-rf', RECORDINGS, name], { cwd: this.#folder });
    if (status === 0) rmSync(join(this.#folder, name), { recursive: true });
    return name;
  }

  /** @param {string} text */
  #print(text) {
    // Process names and messages come from outside.
    const line = text.replace(/[^\P{Cc}\n]/gu, ' ');
    console.log(line);
    appendFileSync(join(this.#folder, 'results.txt'), `${line}\n`);
  }

  #save() {
    const path = join(this.#folder, 'results.json');
    writeFileSync(`${path}.new`, `${JSON.stringify(this.#file, null, 1)}\n`);
    renameSync(`${path}.new`, path);
  }
}
