import { readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { codeSpans } from '../../lib/output/html/code-spans.js';
import { breakablePieces } from '../../lib/output/html/line-breaks.js';
import { prose } from '../../lib/output/html/prose.js';

const marked = (sentence: string) =>
  codeSpans(sentence)
    .map(({ text, isCode }) => (isCode ? `«${text}»` : text))
    .join('');

it.each([
  'PyTorch: «torch.cuda.empty_cache()» returns the cache; set «PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True».',
  "Raise «DataLoader»'s «num_workers», and read with «torch.load(path, map_location='cpu')».",
  'llama.cpp: lower «--ctx-size», pass «--cache-type-k q8_0» or «--flash-attn on», or use «--main-gpu» on each card.',
  'It is at «train.py:41», or «/srv/my-app/src/index.js:7:12», or «C:\\jobs\\train.py:9». See «~/logs/a.txt».',
  'Keep a copy («.item()», «.detach().cpu()») or «await model.dispose()»; pass «{ allocations: true }».',
  'Undo any lock («nvidia-smi -rgc», as root), or see «nvidia-smi -i 0 -q -d PERFORMANCE,CLOCK».',
  'Its columns are «date,gpu,memory.used». Change that with «--columns timestamp,power.draw».',
  `Column "mem" is read as MiB. Change that with «--columns "mem=memory.used [GiB]"», or add «--pattern 'used (.+)'».`,
  'Run there with «CUDA_VISIBLE_DEVICES=1 CUDA_DEVICE_ORDER=PCI_BUS_ID», under «gpuscope run --allocations».',
  'gpuscope saw PID 41 (python) on GPUs 0-7 use 1.5 GiB, e.g. 16 MiB/s and/or 3 kJ of I/O, in 2 process(es).',
  "vLLM, TensorFlow.js and cuDNN don't stop it - the job's 8-bit optimiser is 5% (-2%) off, on macOS.",
])('finds the code in %s', (wanted) => {
  expect(marked(wanted.replace(/[«»]/g, ''))).toBe(wanted);
});

it('takes what is between backticks as it stands', () => {
  expect(marked('Run `ollama ps`, or `kill 7`. A lone ` stays.')).toBe(
    'Run «ollama ps», or «kill 7». A lone ` stays.',
  );
});

it('keeps a time and a date on one line', () => {
  const html = prose('In 1 min 7 s, or 3 d 4 h, from 2026-03-01.').map(({ source }) => source);
  expect(html.filter((part) => part.includes('"pair"')).map((part) => part.replace(/<.*?>/g, ''))).toEqual([
    '1 min 7 s',
    '3 d 4 h',
    '2026-03-01',
  ]);
});

/** The sentences of the source's string literals, with a figure for whatever is put into them. */
function wordingSentences(): string[] {
  return readdirSync('lib/wording').flatMap((name) => {
    const source = readFileSync(`lib/wording/${name}`, 'utf8').replace(/^\s*(\/\/|\/?\*).*$/gm, '');
    let flat = source;
    while (/\$\{[^{}]*\}/.test(flat)) flat = flat.replace(/\$\{[^{}]*\}/g, '7');
    const literals = [...flat.matchAll(/(['"`])((?:\\.|(?!\1).)*)\1/g)];
    return literals.map(([, , text]) => text.replaceAll('\\', '')).filter((text) => /[a-z] [a-z]/.test(text));
  });
}

it('leaves no code in the prose of any sentence of ours, and takes no bare word for code', () => {
  const sentences = wordingSentences();
  expect(sentences.length).toBeGreaterThan(600);
  const words = sentences.flatMap((sentence) =>
    codeSpans(sentence).flatMap(({ text, isCode }) => (isCode ? [] : text.split(' '))),
  );
  const isProduct = (word: string) => /^(llama\.cpp|\w+\.js|vLLM|cuDNN)\W*$/.test(word);
  const looksLikeCode = (word: string) => /[_=`]|^--?[a-z]|\w\(\)|[a-z]\.[a-z]{2}|^[a-z]+[A-Z]/.test(word);
  expect(words.filter((word) => looksLikeCode(word) && !isProduct(word))).toEqual([]);
  const unquoted = sentences.flatMap((sentence) => codeSpans(sentence.replace(/`[^`]*`/g, '')));
  expect(unquoted.filter(({ text, isCode }) => isCode && /^[A-Z]?[a-z]+$|[.,;:]$/.test(text))).toEqual([]);
});

it('changes no text, whatever it is', () => {
  const texts = fc.string({
    unit: fc.constantFrom(...'aB_1 .,:;=-/\\()[]{}\'"<&é'),
    maxLength: 40,
    size: 'max',
  });
  const holds = (text: string) => {
    const html = prose(text)
      .map(({ source }) => source)
      .join('');
    const shown = html.replace(/<\/?(span|code|wbr)[^>]*>/g, '');
    expect(shown).not.toContain('<');
    expect(shown.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code))).toBe(text);
  };
  fc.assert(fc.property(texts, holds), { seed: 1, numRuns: 2000 });
});

it('lets a line break in code only at punctuation', () => {
  expect(breakablePieces('PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True')).toEqual([
    'PYTORCH_CUDA_ALLOC_CONF=',
    'expandable_segments:True',
  ]);
  expect(breakablePieces('/srv/jobs/train.py:41')).toEqual(['/', 'srv/', 'jobs/', 'train.py:41']);
});
