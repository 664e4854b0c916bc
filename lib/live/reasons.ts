// NVML's return codes, and the negative ones of native/nvml/reading.h.
export const SUCCESS = 0;
export const NO_PERMISSION = 4;
export const DRIVER_NOT_LOADED = 9;
export const LIBRARY_NOT_FOUND = 12;
export const BLOCKED = 17;
export const VERSION_MISMATCH = 18;
export const NO_GPU = 28;
export const NOT_READ = -4;
export const GONE = -7;
export const IMPOSSIBLE_POWER = -11;

const REASONS = new Map([
  [IMPOSSIBLE_POWER, 'the sensor gave a reading that is impossible for this card'],
  [-10, 'the card shares its memory with the system'],
  [-9, "under MIG they are listed with the card's instances"],
  [-8, "a MIG instance has none of its own: see its card's"],
  [GONE, 'it is gone: the driver no longer knows its UUID'],
  [-6, 'no thread could be started'],
  [-5, 'the driver was slow to answer'],
  [NOT_READ, 'it has not been read'],
  [-3, 'the driver is not answering'],
  [-2, 'the driver gave a value that is out of range'],
  [-1, 'this driver is too old to offer it'],
  [1, 'NVML is not initialised'],
  [2, 'the driver refused the request as invalid'],
  [3, 'not supported by this card or its mode'],
  [NO_PERMISSION, 'this user has no permission to read it'],
  [6, 'the driver could not find it'],
  [DRIVER_NOT_LOADED, 'the driver is not loaded'],
  [10, 'the driver timed out'],
  [13, 'this driver does not offer it'],
  [15, 'the card is lost: it has fallen off the bus or stopped responding'],
  [16, 'the card needs a reset'],
  [BLOCKED, 'the operating system or a cgroup blocks access'],
  [VERSION_MISMATCH, "the driver's and the library's versions differ"],
  [25, 'this driver does not know this version of the call'],
  [26, 'this driver no longer offers it'],
]);

/** Why a call gave no value. */
export function reasonFor(code: number): string {
  return REASONS.get(code) ?? `the driver failed with error ${code}`;
}
