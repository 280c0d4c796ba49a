import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch } from './product.ts';

/** A Hugging Face tokenizer for which every word is one token, after a BOS. */
export function wordTokenizerFolder(config = {}) {
  const folder = scratch();
  const bos = { SpecialToken: { id: '<s>', type_id: 0 } };
  const definition = {
    added_tokens: [{ id: 1, content: '<s>', special: true }],
    normalizer: null,
    pre_tokenizer: { type: 'WhitespaceSplit' },
    post_processor: {
      type: 'TemplateProcessing',
      single: [bos, { Sequence: { id: 'A', type_id: 0 } }],
      pair: [],
    },
    decoder: null,
    model: {
      type: 'WordPiece',
      unk_token: '<unk>',
      continuing_subword_prefix: '##',
      vocab: { '<unk>': 0, '<s>': 1 },
    },
  };
  writeFileSync(join(folder, 'tokenizer.json'), JSON.stringify(definition));
  writeFileSync(join(folder, 'tokenizer_config.json'), JSON.stringify(config));
  return folder;
}
