/** A rise of this share of the card, all at once, is a pool being taken. */
const JUMP_SHARE = 0.2;
/** Faster than this, a climb is one allocation seen over several readings. */
const JUMP_MS = 2000;
/** Libraries load their kernels and workspaces after the pool is taken. */
const LATE_LOADING_SHARE = 0.06;
/** A smaller rise than this share of the card is noise. */
export const NEW_HIGH_SHARE = 0.0025;
/** Libraries take no more steps than this. More are growth, once they add this share of the card, which noise does not. */
const LATE_LOADING_STEPS = 5;
const CREEP_SHARE = 0.02;

/** How a card came to hold what it holds. */
export class RiseShape {
  /** The level that the latest jump reached, or that of the first reading. */
  #jumpedToBytes = NaN;
  #jumpSeen = false;
  #jumpMs = -Infinity;
  /** New highs since then. */
  #rises = 0;
  #highBytes = NaN;
  /** Where the rise in progress began. */
  #riseFromBytes = NaN;
  #riseFromMs = NaN;
  #lastBytes = NaN;

  advance(nowMs: number, bytes: number, capacityBytes: number): void {
    if (Number.isNaN(this.#lastBytes)) this.#jumpedToBytes = this.#highBytes = this.#lastBytes = bytes;
    if (bytes < this.#riseFromBytes || !(nowMs - this.#riseFromMs <= JUMP_MS)) {
      this.#riseFromBytes = Math.min(this.#lastBytes, bytes);
      this.#riseFromMs = nowMs;
    }
    const rose = bytes > this.#lastBytes;
    this.#lastBytes = bytes;
    if (
      rose &&
      (bytes - this.#riseFromBytes >= JUMP_SHARE * capacityBytes || nowMs - this.#jumpMs < JUMP_MS)
    ) {
      if (nowMs - this.#jumpMs >= JUMP_MS) this.#jumpMs = nowMs;
      this.#jumpedToBytes = this.#highBytes = bytes;
      this.#jumpSeen = true;
      this.#rises = 0;
    } else if (bytes < this.#jumpedToBytes - JUMP_SHARE * capacityBytes) {
      // That job has gone.
      this.#jumpedToBytes = this.#highBytes = bytes;
      this.#rises = 0;
    } else if (bytes > this.#highBytes + NEW_HIGH_SHARE * capacityBytes) {
      this.#highBytes = bytes;
      this.#rises++;
    }
  }

  cause(capacityBytes: number): 'grew' | 'pool' | 'unknown' {
    const grownShare = (this.#highBytes - this.#jumpedToBytes) / capacityBytes;
    if (grownShare > LATE_LOADING_SHARE || (this.#rises > LATE_LOADING_STEPS && grownShare > CREEP_SHARE))
      return 'grew';
    return this.#jumpSeen ? 'pool' : 'unknown';
  }
}
