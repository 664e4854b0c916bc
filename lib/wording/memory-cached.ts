import type { MemoryCachedEvidence } from '../model/memory-evidence.js';
import { formatBytes } from '../model/units.js';
import { cardList } from './cards.js';
import { adviseHolder, type NamedHolder, nameHolder, type PlacedHolder } from './holders.js';
import type { Words } from './phrasing.js';

/** `evidence` is that of the `largest` of a job's `holders`. */
export function finding(
  evidence: MemoryCachedEvidence,
  largest: PlacedHolder,
  holders: readonly NamedHolder[],
): Words {
  const { risenBytes, heldBytes, liveBytes } = evidence;
  const [who, upTo] =
    holders.length > 1
      ? [`Memory on ${cardList(holders.map(({ card }) => card.index))}`, 'up to ']
      : [nameHolder(largest), ''];
  const rose = `${who} rose by ${upTo}${formatBytes(risenBytes)}`;
  const held = `${upTo}${formatBytes(heldBytes)}${upTo && ' a card'}`;
  const { peakLiveBytes, cachedBytes } = evidence;
  if (peakLiveBytes !== null && cachedBytes !== null) {
    return {
      summary: `${who} ${upTo ? 'comes to' : 'holds'} ${held}, of which ${formatBytes(Number(liveBytes))} is live and ${formatBytes(cachedBytes)} is the allocator's cache: this is not a leak, and returns when the process exits.`,
      advice: [
        `The job has needed at most ${formatBytes(peakLiveBytes)} at once. The allocator keeps freed blocks for reuse, which matters only if something else needs the card.`,
        ...adviseHolder('limit-pool', largest),
      ],
    };
  }
  return {
    summary:
      liveBytes === null
        ? `${rose} and levelled at ${held} while the work went on: this looks like the model plus its allocator's cache or pool, not a leak, and returns when the process exits.`
        : `${rose} to ${held}, of which ${formatBytes(liveBytes)} is live: this looks like the allocator's cache or pool on top, not a leak, and returns when the process exits.`,
    advice: [
      'The allocator keeps freed blocks for reuse, so this figure is not what the model needs. It matters only if something else needs the card.',
      ...adviseHolder('limit-pool', largest),
    ],
  };
}
