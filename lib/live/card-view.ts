import {
  type DeviceInfo,
  type RecoveryAction,
  RECOVERY_ACTIONS,
  type Status,
  STATUSES,
} from '../model/device.js';
import { type Maybe, type Metric, METRICS } from '../model/metrics.js';
import { boardIndex, isInstance } from '../model/mig.js';
import { POWER_SOURCES, type RawCard, type RawState, UNIFIED_MEMORY } from './addon-types.js';
import { readableText } from './readable-text.js';
import { GONE, IMPOSSIBLE_POWER, NOT_READ, reasonFor, SUCCESS } from './reasons.js';

/** A card's slow-changing state, decoded once for all the rows that it covers. */
export interface CardView {
  info: DeviceInfo;
  status: Status;
  /** The fields that only some devices have, or only sometimes. Undefined with none. */
  rareFields:
    | (Pick<DeviceInfo, 'mig' | 'migInstances' | 'unifiedMemory'> & { recoveryAction?: RecoveryAction })
    | undefined;
  /** Why the whole card gives nothing; null while it is ok. */
  failure: string | null;
  /** Why each null field of `info` is null. */
  unavailable: Record<string, string>;
  /** Why a metric is, or last was, unknown. */
  reasons: Record<Metric, string>;
  /** Whether used memory includes the driver's own reservation, which nvidia-smi leaves out. */
  countsReservation: boolean;
  listsFromV3: boolean;
  /** What a memory call takes, while that is too long for the tick. */
  slowMemoryMs: Maybe;
  /** Whether its power sensor is giving, or last failed by giving, what cannot be true. */
  gaveImpossiblePower: boolean;
}

const FIRST_DRIVER_WITH_RESERVATION = 510;

function failureOf(card: RawCard, status: Status): string | null {
  if (status === 'ok') return null;
  if (status === 'stalled') return 'the driver is not answering';
  if (status === 'lost') return reasonFor(card.codes.includes(GONE) ? GONE : 15);
  return reasonFor(card.handleCode || (card.codes.find((code) => code > 0 && code !== 3) ?? NOT_READ));
}

function rareFactsOf(card: RawCard): Pick<DeviceInfo, 'mig' | 'migInstances' | 'unifiedMemory'> {
  const { index, name, gpuInstanceId, computeInstanceId, instances } = card;
  const unifiedMemory = UNIFIED_MEMORY[card.unifiedMemory];
  const profile = /\bMIG (\S+)$/.exec(readableText(name) ?? '')?.[1] ?? null;
  return {
    ...(isInstance(index) && {
      mig: { parent: boardIndex(index), gpuInstanceId, computeInstanceId, profile },
    }),
    ...(instances.length > 0 && { migInstances: instances }),
    ...(unifiedMemory && { unifiedMemory }),
  };
}

function viewOf(card: RawCard, info: DeviceInfo, cudaReason: string): CardView {
  const status = STATUSES[card.status] ?? 'error';
  const failure = failureOf(card, status);
  const reasons = Object.fromEntries(
    METRICS.map((metric, position) => {
      const code = card.codes[position] === SUCCESS ? card.lastFailures[position] : card.codes[position];
      return [metric, failure ?? reasonFor(code ?? NOT_READ)];
    }),
  ) as Record<Metric, string>;
  const specific: Record<string, string> = {
    cudaIndex: info.migInstances ? 'CUDA sees only its MIG instances' : cudaReason,
    memoryTotalBytes: reasons.memoryUsedBytes,
    powerSource: reasons.powerWatts,
  };
  const unavailable = Object.fromEntries(
    Object.entries(info)
      .filter(([, value]) => value === null)
      .map(([field]) => [field, specific[field] ?? failure ?? 'the driver does not give it']),
  );
  const countsReservation =
    card.memoryFromV1 && parseInt(info.driverVersion ?? '', 10) >= FIRST_DRIVER_WITH_RESERVATION;
  const gaveImpossiblePower = card.lastFailures[METRICS.indexOf('powerWatts')] === IMPOSSIBLE_POWER;
  const recoveryAction = RECOVERY_ACTIONS[card.recoveryAction - 1];
  const rare = { ...rareFactsOf(card), ...(recoveryAction && { recoveryAction }) };
  const rareFields = Object.keys(rare).length > 0 ? rare : undefined;
  return {
    info,
    status,
    rareFields,
    failure,
    unavailable,
    reasons,
    countsReservation,
    gaveImpossiblePower,
    listsFromV3: card.listsFromV3,
    slowMemoryMs: card.slowMemoryMs,
  };
}

/** Views of the selected cards. `order` is CUDA's. */
export function cardViews(
  state: RawState,
  selected: number[],
  driverVersion: string,
  order: Maybe[],
): CardView[] {
  const cudaReason = order.includes(null)
    ? "CUDA's order cannot be known here; set CUDA_DEVICE_ORDER=PCI_BUS_ID or use UUIDs in CUDA_VISIBLE_DEVICES"
    : 'hidden from CUDA, by CUDA_VISIBLE_DEVICES or by permissions';
  return selected.flatMap((index) => {
    const card = state.cards[index] ?? state.cards.find((instance) => instance.index === index);
    if (!card) return [];
    const info: DeviceInfo = {
      index,
      uuid: readableText(card.uuid),
      name: readableText(card.name),
      pciBusId: readableText(card.pciBusId),
      driverVersion: readableText(driverVersion),
      cudaIndex: order.includes(index) ? order.indexOf(index) : null,
      memoryTotalBytes: card.memoryTotalBytes,
      maxSmClockMhz: card.maxSmClockMhz,
      maxLinkWidth: card.maxLinkWidth,
      powerSource: POWER_SOURCES[card.powerSource] ?? null,
      ...rareFactsOf(card),
    };
    return [viewOf(card, info, cudaReason)];
  });
}
