import fc from 'fast-check';
import { expect, test } from 'vitest';
import { pickRandom, seededRandom } from '../../core/base/random.ts';
import { Markers } from './markers.ts';
import { LETTERS, WORDS } from './words.ts';

const VOCABULARIES = [WORDS, WORDS.slice(0, 192), LETTERS];

test("another's marker is found in any letter case and punctuation, and one's own is not", () => {
  const index = fc.integer({ min: 0, max: 9_999_999 });
  fc.assert(
    fc.property(fc.constantFrom(...VOCABULARIES), index, (words, at) => {
      const markers = new Markers('salt', { words, tokensPerWord: 1 });
      const reply = `Sure: ${words[0]} "${markers.issue(at).toUpperCase().replace(' ', ',\n')}".`;
      expect([markers.findOther(reply, at + 1), markers.findOther(reply, at)]).toEqual([
        at,
        undefined,
      ]);
      expect(new Markers('other', { words, tokensPerWord: 1 }).findOther(reply, 0)).toBeUndefined();
    }),
    { seed: 1 },
  );
});

test.each(VOCABULARIES.map((words) => [words.length, words]))(
  'a model that babbles %i filler words spells no marker',
  (_, words) => {
    const markers = new Markers('salt', { words, tokensPerWord: 1 });
    markers.issue(99_999);
    const random = seededRandom('babble');
    const babble = Array.from({ length: 200_000 }, () => pickRandom(words, random)).join(' ');
    expect(markers.findOther(babble, undefined)).toBeUndefined();
  },
);
