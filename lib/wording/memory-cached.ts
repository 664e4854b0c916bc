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
  const { risenBytes, heldBytes, liveBytes, filledCard } = evidence;
  const [who, upTo] =
    holders.length > 1
      ? [`Memory on ${cardList(holders.map(({ card }) => card.index))}`, 'up to ']
      : [nameHolder(largest), ''];
  const live = liveBytes === null ? '' : `, of which ${formatBytes(liveBytes)} is live`;
  const like =
    liveBytes === null
      ? "the model plus its allocator's cache or pool"
      : "the allocator's cache or pool on top";
  const verdict =
    filledCard && liveBytes === null
      ? `this may be ${like}, which returns when the process exits, but it stopped only at a full card, as a leak would too`
      : `this looks like ${like}, not a leak, and returns when the process exits`;
  return {
    summary: `${who} rose by ${upTo}${formatBytes(risenBytes)} and levelled at ${upTo}${formatBytes(heldBytes)}${upTo && ' a card'}${live}: ${verdict}.`,
    advice: [
      'Nothing needs fixing unless something else needs the card: the allocator keeps freed blocks for reuse, so this figure is not what the model needs.',
      ...adviseHolder('limit-pool', largest),
    ],
  };
}
