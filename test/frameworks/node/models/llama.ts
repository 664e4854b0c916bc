import { as, ggufModel } from './gguf.js';

const WIDTH = 256;
const FEED_FORWARD_WIDTH = 512;
const BLOCKS = 4;
const HEADS = 4;
const TOKEN_TYPES = { normal: 1, unknown: 2, control: 3, byte: 6 };

/** A Llama of 11 MiB, whose tokens are bytes and the mark of a space. Its key-value cache takes 4 KiB a token. */
export function llamaModel(): Buffer {
  const bytes = Array.from(
    { length: 256 },
    (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`,
  );
  const tokens = ['<unk>', '<s>', '</s>', ...bytes, '▁'];
  const types = [
    TOKEN_TYPES.unknown,
    TOKEN_TYPES.control,
    TOKEN_TYPES.control,
    ...bytes.map(() => TOKEN_TYPES.byte),
    TOKEN_TYPES.normal,
  ];
  const block = {
    attn_norm: [WIDTH],
    attn_q: [WIDTH, WIDTH],
    attn_k: [WIDTH, WIDTH],
    attn_v: [WIDTH, WIDTH],
    attn_output: [WIDTH, WIDTH],
    ffn_norm: [WIDTH],
    ffn_gate: [WIDTH, FEED_FORWARD_WIDTH],
    ffn_up: [WIDTH, FEED_FORWARD_WIDTH],
    ffn_down: [FEED_FORWARD_WIDTH, WIDTH],
  };
  const shapes: Record<string, number[]> = {
    'token_embd.weight': [WIDTH, tokens.length],
    'output_norm.weight': [WIDTH],
    'output.weight': [WIDTH, tokens.length],
  };
  for (let index = 0; index < BLOCKS; index++) {
    for (const [name, shape] of Object.entries(block)) shapes[`blk.${index}.${name}.weight`] = shape;
  }
  const metadata = {
    'general.architecture': as.string('llama'),
    'llama.context_length': as.uint32(8192),
    'llama.embedding_length': as.uint32(WIDTH),
    'llama.feed_forward_length': as.uint32(FEED_FORWARD_WIDTH),
    'llama.block_count': as.uint32(BLOCKS),
    'llama.attention.head_count': as.uint32(HEADS),
    'llama.attention.head_count_kv': as.uint32(HEADS),
    'llama.attention.layer_norm_rms_epsilon': as.float32(1e-5),
    'tokenizer.ggml.model': as.string('llama'),
    'tokenizer.ggml.tokens': as.string(tokens),
    'tokenizer.ggml.scores': as.float32(tokens.map(() => 0)),
    'tokenizer.ggml.token_type': as.int32(types),
  };
  return ggufModel(metadata, shapes);
}
