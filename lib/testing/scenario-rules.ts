import * as v from 'valibot';
import {
  aBoolean,
  anObject,
  aPid,
  arrayOf,
  aString,
  describedAs,
  either,
  integerBetween,
  numberBetween,
  oneOf,
  optionsOf,
  rule,
  type Rule,
  type Rules,
  satisfying,
} from '../model/options.js';
import { RECOVERY_ACTIONS } from '../model/device.js';
import { GIB } from '../model/units.js';
import { NO_CARD } from './simulator-client.js';
import { CALL_NAMES, someCalls } from './calls.js';
import { CONTAINERS } from './driver.js';
import { NVML_ERRORS } from './faults.js';
import type * as types from './scenario.js';
import { ARCHITECTURES } from './sensors.js';
import {
  aSeed,
  aSignalValue as signal,
  aTimeMs,
  plainOrNested,
  tagged,
  timed,
  withField,
} from './signal-rules.js';

export const DEFAULT_TOTAL_BYTES = 24 * GIB;
export const MIG_SLOTS = 7;

const unsigned = integerBetween(0, 2 ** 32 - 1);
const aSize = integerBetween(0, Number.MAX_SAFE_INTEGER);
export const anXidCode = unsigned;
export const aDriverState = oneOf(['ok', 'not-loaded', 'mismatch', 'no-permission']);

function textUpTo(bytes: number): Rule {
  return satisfying(
    `a string or Uint8Array of up to ${bytes} bytes`,
    (value) =>
      (typeof value === 'string' || value instanceof Uint8Array) && Buffer.byteLength(value) <= bytes,
  );
}

function textLike(pattern: RegExp, allowed: string): Rule {
  return rule(allowed, v.pipe(v.string(), v.regex(pattern)));
}

const DRIVER: Rules<types.DriverScenario> = {
  version: textLike(/^\d{3,4}\.\d{1,3}(\.\d{1,3})?$/, 'a version such as "535.104.05"'),
  state: aDriverState,
  missing: someCalls,
  wddm: aBoolean,
  windowsCounters: aBoolean,
};

const sensorMs = either(integerBetween(0, 0), numberBetween(0.001, 5000));
const SENSORS: Rules<types.SensorTiming> = {
  utilizationMs: sensorMs,
  powerRefreshMs: sensorMs,
  averagePowerWindowMs: sensorMs,
  instantPowerWindowMs: sensorMs,
  energyRefreshMs: sensorMs,
  statusRefreshMs: sensorMs,
};

export const CARD_READINGS: Rules<types.CardReadings> = {
  baseMemoryBytes: signal,
  utilizationPercent: signal,
  memoryBusyPercent: signal,
  powerWatts: signal,
  powerLimitWatts: signal,
  temperatureCelsius: signal,
  smClockMhz: signal,
  memoryClockMhz: signal,
  clockReasons: signal,
  linkWidth: signal,
  uncorrectedEccErrors: signal,
  status: oneOf(['ok', 'lost', 'forbidden', 'no-handle']),
  recoveryAction: oneOf(['none', ...RECOVERY_ACTIONS]),
};

export const HOST_PROCESS_READINGS: Rules<types.HostProcessReadings> = {
  name: textUpTo(4096),
  parentPid: unsigned,
  cpuPercent: signal,
};

const HOST_PROCESS: Rules<types.HostProcessScenario> = {
  ...HOST_PROCESS_READINGS,
  pid: aPid,
  startMs: aTimeMs,
  endMs: aTimeMs,
  real: aBoolean,
  hostPid: aPid,
  outside: aBoolean,
};

export const PROCESS_READINGS: Rules<types.ProcessReadings> = {
  ...HOST_PROCESS_READINGS,
  memoryBytes: signal,
  spilledBytes: signal,
  counterErrorBytes: signal,
  utilizationPercent: signal,
};

const PROCESS: Rules<types.ProcessScenario> = {
  ...HOST_PROCESS,
  ...PROCESS_READINGS,
  kind: oneOf(['compute', 'graphics', 'mps', 'compute-and-graphics']),
};

const percent = numberBetween(0, 100);
const EFFECT_RULES: {
  [Kind in types.Fault as Kind['effect']]: Rules<Omit<Kind, 'effect' | keyof types.FaultScope>>;
} = {
  fail: { error: either(oneOf(Object.keys(NVML_ERRORS)), integerBetween(1, 2 ** 31 - 1)) },
  hang: { blocksDriver: aBoolean },
  delay: { delayMs: aTimeMs },
  'grow-list': {},
  nonsense: {},
  chaos: {
    seed: aSeed,
    failPercent: percent,
    stallPercent: percent,
    nonsensePercent: percent,
    stallMs: aTimeMs,
  },
};

/** Accepts the index of one of a machine's cards. */
export function aCardOf(cardCount: number): Rule {
  return cardCount > 0
    ? integerBetween(0, cardCount - 1)
    : rule('a card, of which there are none', v.never());
}

export function aFault(cardCount: number): Rule {
  const scope: Rules<types.FaultScope> = {
    calls: someCalls,
    device: aCardOf(cardCount),
    startMs: aTimeMs,
    endMs: aTimeMs,
    times: integerBetween(1),
  };
  const effects = Object.entries(EFFECT_RULES).map(
    ([name, rules]) => [name, timed({ effect: aString, ...scope, ...rules }, ['delayMs', 'seed'])] as const,
  );
  return tagged('effect', Object.fromEntries(effects));
}

function processOf(rules: Record<string, Rule>): Rule {
  const real = timed({ ...rules, pid: describedAs(`${aPid.allowed} for a real process`, aPid) }, ['pid']);
  const simulated = timed(rules);
  return rule(
    anObject.allowed,
    v.lazy((value) => (Reflect.get(Object(value), 'real') === true ? real : simulated).schema),
  );
}

export const aHostProcess = processOf(HOST_PROCESS);
export const aProcess = processOf(PROCESS);

const aUuid = textLike(/^[!-~]{1,95}$/, 'up to 95 ASCII characters, with no spaces');

const INSTANCE: Rules<types.InstanceScenario> = {
  uuid: aUuid,
  baseMemoryBytes: signal,
  processes: arrayOf(aProcess),
  memoryTotalBytes: aSize,
  gpuInstanceId: unsigned,
};

const MIG: Rules<types.MigScenario> = {
  instances: rule(
    `an array of up to ${MIG_SLOTS} objects or nulls`,
    v.pipe(v.array(v.nullable(optionsOf(INSTANCE).schema)), v.maxLength(MIG_SLOTS)),
  ),
  privileged: aBoolean,
};

const CARD: Rules<types.CardScenario> = {
  ...CARD_READINGS,
  name: textUpTo(95),
  uuid: aUuid,
  architecture: oneOf(Object.keys(ARCHITECTURES)),
  memoryTotalBytes: aSize,
  memoryReservedBytes: aSize,
  maxSmClockMhz: unsigned,
  maxMemoryClockMhz: unsigned,
  maxLinkWidth: unsigned,
  unsupported: someCalls,
  mig: plainOrNested(aBoolean, optionsOf(MIG, ['instances'])),
  unifiedMemory: oneOf(['system', 'numa']),
  energyCounterPercent: numberBetween(0, 1000),
  processes: arrayOf(aProcess),
  xids: arrayOf(optionsOf({ atMs: aTimeMs, code: anXidCode }, ['atMs', 'code'])),
};

const aCard = withField<types.CardScenario>(optionsOf(CARD), 'memoryReservedBytes', (card) =>
  integerBetween(0, card.memoryTotalBytes ?? DEFAULT_TOTAL_BYTES),
);

const callCosts = Object.fromEntries(CALL_NAMES.map((name) => [name, numberBetween(0, 1e9)]));

const SCENARIO: Rules<types.Scenario> = {
  cards: plainOrNested(
    integerBetween(0, NO_CARD),
    rule(`an array of up to ${NO_CARD} objects`, v.pipe(v.array(aCard.schema), v.maxLength(NO_CARD))),
  ),
  driver: optionsOf(DRIVER),
  hostProcesses: arrayOf(aHostProcess),
  container: either(aBoolean, oneOf(CONTAINERS)),
  sensors: plainOrNested(oneOf(['real', 'instant']), optionsOf(SENSORS)),
  callCostsUs: plainOrNested(oneOf(['published']), optionsOf(callCosts)),
  faults: arrayOf(anObject),
};

export const aScenario = withField<types.Scenario>(optionsOf(SCENARIO), 'faults', ({ cards = 1 }) =>
  arrayOf(aFault(typeof cards === 'number' ? cards : cards.length)),
);
