import type { DeviceInfo } from './device.js';

// A card's index is NVML's. Its MIG instances are devices too, with indices that no card can have:
// 1000 × (the card's + 1) + the instance's own. So neither depends on which others are watched.
const INSTANCE_INDEX_STEP = 1000;

export function isInstance(index: number): boolean {
  return index >= INSTANCE_INDEX_STEP;
}

export function instanceIndex(cardIndex: number, slot: number): number {
  return INSTANCE_INDEX_STEP * (cardIndex + 1) + slot;
}

/** The physical card that a device is, or is part of. */
export function boardIndex(index: number): number {
  return isInstance(index) ? Math.floor(index / INSTANCE_INDEX_STEP) - 1 : index;
}

/** Whether another of these is a compute instance of the same GPU instance, and so has the same memory. */
export function hasSibling({ index, mig }: DeviceInfo, devices: readonly DeviceInfo[]): boolean {
  if (mig?.gpuInstanceId == null) return false;
  return devices.some(
    (other) =>
      other.index !== index &&
      other.mig?.parent === mig.parent &&
      other.mig.gpuInstanceId === mig.gpuInstanceId,
  );
}

/** `0` for a card, and `0:2` for its instance 2, as NVIDIA's container tools write them. */
export function deviceLabel(index: number): string {
  return isInstance(index) ? `${boardIndex(index)}:${index % INSTANCE_INDEX_STEP}` : String(index);
}
