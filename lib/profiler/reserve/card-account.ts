import { MIB } from '../../model/units.js';

/** A lease's work may take this much beyond what it asked for, such as a CUDA context, and still be known for its own. */
const SLACK_BYTES = 512 * MIB;

/** One lease's part of one card. */
export interface Claim {
  readonly bytes: number;
  /** How much of the card's rise has been put down to it. */
  shownBytes: number;
  /** How much was put down to older leases, and may have been its own. */
  passedOverBytes: number;
}

/**
 * What the leases on one card have yet to take. With no process list, a rise is put down to the oldest lease that is
 * owed memory, and a fall stays owed until a lease is released, since its work may take that memory again.
 */
export class CardAccount {
  readonly #claims = new Set<Claim>();
  #freeBytes: number;
  #fallenBytes = 0;

  constructor(freeBytes: number) {
    this.#freeBytes = freeBytes;
  }

  /** What is free and not promised. */
  get roomBytes(): number {
    return this.#freeBytes - (this.#claimedBytes - this.#shownBytes);
  }

  get #shownBytes(): number {
    return [...this.#claims].reduce((sum, { shownBytes }) => sum + shownBytes, 0) - this.#fallenBytes;
  }

  get #claimedBytes(): number {
    return [...this.#claims].reduce((sum, { bytes }) => sum + bytes, 0);
  }

  /** A change that is too large to be the leases' is someone else's. */
  read(freeBytes: number): void {
    let riseBytes = this.#freeBytes - freeBytes;
    this.#freeBytes = freeBytes;
    // What has shown already cannot be taken again.
    const mostBytes = this.#claimedBytes - (riseBytes > 0 ? this.#shownBytes : 0);
    if (Math.abs(riseBytes) > mostBytes + this.#claims.size * SLACK_BYTES) return;
    if (riseBytes < 0) {
      this.#fallenBytes += Math.min(-riseBytes, this.#shownBytes);
      return;
    }
    const wholeRiseBytes = riseBytes;
    for (const claim of this.#claims) {
      claim.passedOverBytes += wholeRiseBytes - riseBytes;
      const ownBytes = Math.min(riseBytes, claim.bytes - claim.shownBytes);
      claim.shownBytes += ownBytes;
      riseBytes -= ownBytes;
    }
    this.#fallenBytes = Math.max(0, this.#fallenBytes - riseBytes);
  }

  claim(bytes: number): Claim {
    const claim = { bytes, shownBytes: 0, passedOverBytes: 0 };
    this.#claims.add(claim);
    return claim;
  }

  release(claim: Claim): void {
    this.#claims.delete(claim);
    const { bytes, shownBytes, passedOverBytes } = claim;
    const hasFreed = this.#fallenBytes > 0;
    this.#fallenBytes = Math.max(0, this.#fallenBytes - shownBytes);
    // With no fall, it took nothing or it keeps what it took. Then an older lease may still have all of its own to take.
    if (!hasFreed) this.#fallenBytes = Math.min(passedOverBytes, bytes - shownBytes, this.#shownBytes);
  }
}
