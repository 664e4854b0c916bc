/** `GPU 0`, `GPUs 0 and 1`, `GPUs 0-3 and 6`. */
export function cardNames(devices: readonly number[]): string {
  const sorted = devices.toSorted((a, b) => a - b);
  const parts: string[] = [];
  for (let first = 0; first < sorted.length; first++) {
    const index = sorted[first] ?? 0;
    let length = 1;
    while (sorted[first + length] === index + length) length++;
    parts.push(length > 2 ? `${index}-${index + length - 1}` : String(index));
    if (length > 2) first += length - 1;
  }
  const last = parts.pop() ?? '';
  return `${sorted.length === 1 ? 'GPU' : 'GPUs'} ${parts.length > 0 ? `${parts.join(', ')} and ` : ''}${last}`;
}

/** The cards as a sentence's subject: `GPU 0 is`, `GPUs 0 and 1 are`. */
export function cardsAre(devices: readonly number[]): string {
  return `${cardNames(devices)} ${devices.length === 1 ? 'is' : 'are'}`;
}
