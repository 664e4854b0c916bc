/** A card reads `stalled` once a call has taken this long. */
export const STALLED_AFTER_MS = 1000;
/** A stall that ends within this much more was a pause, as when another process pins much memory. */
export const LASTING_STALL_MS = 4000;
