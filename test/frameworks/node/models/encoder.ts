import { onnxModel } from './onnx.js';

const WIDTH = 1024;
const SPECIAL_TOKENS = ['[PAD]', '[UNK]', '[CLS]', '[SEP]'];
const CHARACTERS = [...'abcdefghijklmnopqrstuvwxyz0123456789'];
const TOKENS = [...SPECIAL_TOKENS, ...CHARACTERS, ...CHARACTERS.map((character) => `##${character}`)];

/** WordPiece, with one character to a piece. */
function tokenizer(): object {
  const withId = (token: string) => [token, TOKENS.indexOf(token)];
  return {
    version: '1.0',
    added_tokens: SPECIAL_TOKENS.map((content, id) => ({ id, content, special: true })),
    normalizer: { type: 'BertNormalizer', lowercase: true },
    pre_tokenizer: { type: 'BertPreTokenizer' },
    post_processor: { type: 'BertProcessing', cls: withId('[CLS]'), sep: withId('[SEP]') },
    decoder: { type: 'WordPiece', prefix: '##' },
    model: {
      type: 'WordPiece',
      unk_token: '[UNK]',
      continuing_subword_prefix: '##',
      vocab: Object.fromEntries(TOKENS.map(withId)),
    },
  };
}

/** The files of a text encoder of 4 MiB, as transformers.js finds them in a model's folder. It has BERT's interface. */
export function encoderFiles(): Record<string, Buffer | string> {
  return {
    'config.json': JSON.stringify({ model_type: 'bert', hidden_size: WIDTH, vocab_size: TOKENS.length }),
    'tokenizer.json': JSON.stringify(tokenizer()),
    'tokenizer_config.json': JSON.stringify({
      tokenizer_class: 'BertTokenizer',
      model_max_length: 512,
      pad_token: '[PAD]',
      unk_token: '[UNK]',
    }),
    'onnx/model.onnx': onnxModel({
      inputs: ['input_ids', 'attention_mask'].map((name) => ({
        name,
        type: 'int64',
        shape: ['batch', 'tokens'],
      })),
      output: { name: 'last_hidden_state', type: 'float32', shape: ['batch', 'tokens', WIDTH] },
      weights: { embeddings: [TOKENS.length, WIDTH], dense: [WIDTH, WIDTH] },
      nodes: [
        { operator: 'Gather', inputs: ['embeddings', 'input_ids'], output: 'embedded' },
        { operator: 'MatMul', inputs: ['embedded', 'dense'], output: 'projected' },
        { operator: 'Tanh', inputs: ['projected'], output: 'last_hidden_state' },
      ],
    }),
  };
}
