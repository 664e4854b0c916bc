/** What to call the fields whose own names read badly, by their path in the evidence. */
export const LABELS = new Map([
  ['basis', 'based on'],
  ['dataWaitPercent', 'wait for data'],
  ['grownBytes', 'grew by'],
  ['inLiveBytes', 'in live tensors'],
  ['latestMs', 'last grew'],
  ['limitedPercent', 'time limited'],
  ['liveBytes', 'live tensors'],
  ['onlyTogether.devices', 'slow only with load on GPUs'],
  ['onlyTogether.smClockApartMhz', 'clock otherwise'],
  ['onsetBytes', 'grew from'],
  ['peakLiveBytes', 'live at the peak'],
  ['risenBytes', 'rose by'],
  ['straggler', 'straggling GPU'],
  ['worked', 'worked before'],
]);

/** What to say for a field's value, by `name=value`. Null omits the field, for a value that is the usual one. */
export const VALUES = new Map([
  ['basis=process', 'per-process readings'],
  ['basis=device', 'whole-card readings'],
  ['basis=counter', 'the liveBytes counter'],
  ['basis=process-count', 'the number of processes'],
  ['basis=before-job', 'the card before the job'],
  ['cause=gathered-on-first', 'gathered on the first card'],
  ['cause=stray-contexts', "other ranks' contexts"],
  ['cause=uneven-split', 'an uneven split'],
  ['intervalAssumed=false', null],
  ['stalls=0', null],
]);
