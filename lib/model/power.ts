// Bursts pass a card's limit, but not by this much. native/nvml/power_sensor.cpp holds live readings to the same.
const MOST_LIMIT_SHARE = 1.5;
const BURST_WATTS = 50;

/** False too when either is unknown. */
export function isImpossiblePower(watts: number, limitWatts: number): boolean {
  return limitWatts > 0 && watts > MOST_LIMIT_SHARE * limitWatts + BURST_WATTS;
}
