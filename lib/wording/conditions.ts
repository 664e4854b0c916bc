// What `doctor` says of a machine that is out of the ordinary.
import { cardList, cardsAre } from './cards.js';

export function divided(devices: number[]): string {
  return `${cardsAre(devices)} divided into MIG instances, which have the memory, the processes and the findings about those. The whole card has the power, the heat and the faults. MIG gives no utilisation.`;
}

export function managedBySystem(devices: number[]): string {
  return `${cardsAre(devices)} on unified memory, which the operating system manages. It may keep pages after a process exits, so memory that no process holds is no finding.`;
}

export function fromCounters(devices: number[]): string {
  return `On ${cardList(devices)}, each process's memory comes from Windows' counters, with what has spilled into system memory. That has not been tried on real Windows.`;
}

export function processMemoryHidden(): string {
  return "The driver lists processes but not their memory, as under WSL and in some containers, and on Windows when its counters are missing or disagree with the card. Findings go by the whole card's memory instead.";
}

export function clockStuck(devices: number[]): string {
  return `${cardsAre(devices)} busy, but the clock is stuck at a fraction of its maximum. Undo any lock (nvidia-smi -rgc, as root), check the power supply, and power the machine off and on.`;
}

export function lost(devices: number[]): string {
  return `${cardsAre(devices)} lost. A monitor keeps trying, and reads a card again once it has been reset or the driver reloaded. Stop every monitor before you do either, since an open handle blocks them.`;
}

export function stalled(devices: number[]): string {
  return `A call about ${cardList(devices)} stalled for over a second. A single pause is only a gap in the readings. Run this again to see whether it lasts or recurs.`;
}

export function librarySkipped(skipped: readonly string[], used: string): string {
  return `${skipped.join(' and ')} loaded but could not start, so ${used} is used instead. Other programs may stop at the first: remove it, or take it off the library path.`;
}

export function olderListsRefused(devices: number[]): string {
  return `The driver refuses the _v2 process lists of ${cardList(devices)}, so the _v3 lists are read instead.`;
}
