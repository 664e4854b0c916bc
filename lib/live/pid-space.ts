import { type Note, note, PIDS_FOREIGN, PIDS_HIDDEN } from '../model/note.js';
import type { RawIdentity, RawOpening } from './addon-types.js';

function isBefore(version: string, major: number, minor: number): boolean {
  const [actualMajor = NaN, actualMinor = 0] = version.split('.').map(Number);
  return actualMajor < major || (actualMajor === major && actualMinor < minor);
}

/**
 * Works out whose PIDs the driver gives. Inside a container an old driver gives the host's, which may collide
 * with unrelated local processes; a newer one gives ours and hides everyone else's.
 */
export class PidSpace {
  readonly #opening: RawOpening;
  readonly #oldDriver: boolean;
  #sawForeign = false;
  #sawOwn = false;

  constructor(opening: RawOpening) {
    this.#opening = opening;
    this.#oldDriver = isBefore(opening.driverVersion, 535, 113);
  }

  /** Takes a listed PID as evidence: a local process that has the card open shows that PIDs are ours. */
  observe({ present, holdsGpu }: RawIdentity): void {
    if (holdsGpu === true) this.#sawOwn = true;
    else if (!present || holdsGpu === false) this.#sawForeign = true;
  }

  /** Whether the driver gives the host's PIDs. Observed PIDs decide; without any, the driver's version does. */
  get foreign(): boolean {
    if (!this.#opening.inContainer || this.#sawOwn) return false;
    const { hasDeviceFiles } = this.#opening;
    return this.#sawForeign ? hasDeviceFiles || this.#oldDriver : hasDeviceFiles && this.#oldDriver;
  }

  /** Whether the local process of this PID is the one that the driver means. */
  trusts({ holdsGpu }: RawIdentity): boolean {
    return !this.#opening.inContainer || (holdsGpu ?? !this.foreign);
  }

  /** Some drivers list a container's processes but look their memory up by the wrong PID, and find none. */
  get zeroMeansUnknown(): boolean {
    return this.#opening.inContainer;
  }

  /** Before 570 the driver translates the PIDs of lists, but not those of utilisation samples. */
  get samplesMatchLists(): boolean {
    return !this.#opening.inContainer || this.foreign || !isBefore(this.#opening.driverVersion, 570, 0);
  }

  /** What is hidden, and why; null when nothing is. */
  get limitation(): Note | null {
    if (this.foreign) {
      return note(
        PIDS_FOREIGN,
        "Inside this container the driver gives the host's PIDs, so processes have no names and the job cannot be told from others. Start the container with --pid=host, or use driver 565 or later.",
      );
    }
    if (!this.#opening.inContainer || !this.#opening.hasDeviceFiles) return null;
    const also = [
      isBefore(this.#opening.driverVersion, 565, 0)
        ? ' Before driver 565 their memory may be hidden too.'
        : '',
      this.samplesMatchLists ? '' : ' Before driver 570 their utilisation cannot be matched to them.',
    ];
    return note(
      PIDS_HIDDEN,
      `Inside this container the driver lists only the container's own processes; others may hold memory unseen.${also.join('')} Start the container with --pid=host to see them all.`,
    );
  }
}
