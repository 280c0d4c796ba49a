/** Each control sets one choice in the URL. */

import { useState } from 'preact/hooks';
import { choose } from '../address.ts';

/** An option is its value, or its value and the text that is shown for it. */
export type Option = string | [value: string, text: string];

interface Control {
  label: string;
  name: string;
  value?: string;
}

/** A longer list gets a field that searches it. */
const MAX_UNSEARCHED = 15;

/** Whether a text has each of the words that were typed. */
export function matches(text: string, typed: string): boolean {
  return typed
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.toLowerCase().includes(word));
}

/** Renders nothing if there are fewer than two options. */
export function Select({ label, name, value = '', options }: Control & { options: Option[] }) {
  const [typed, setTyped] = useState('');
  if (options.length < 2) return null;
  const all = options.map((option) => (typeof option === 'string' ? [option, option] : option));
  const [chosen, chosenText] = all.find(([id]) => id === value) ?? all[0] ?? [];
  const found = all.filter(([, text = '']) => matches(text, typed));
  return (
    <div class="control">
      <label>
        <span>{label}</span>
        {/* A native select cuts a long text off, so an invisible one lies over a text that wraps. */}
        <span class="picker">
          <span aria-hidden="true">{chosenText}</span>
          <select
            name={name}
            value={chosen}
            onChange={({ currentTarget }) => choose({ [name]: currentTarget.value })}
          >
            {all
              .filter((option) => option[0] === chosen || found.includes(option))
              .map(([id, text]) => (
                <option key={id} value={id}>
                  {text}
                </option>
              ))}
          </select>
        </span>
      </label>
      {all.length > MAX_UNSEARCHED && (
        <span class="narrow">
          <input
            type="search"
            name={`${name}-search`}
            aria-label={`Search the list: ${label}`}
            placeholder={`Search these ${all.length}`}
            value={typed}
            onInput={({ currentTarget }) => setTyped(currentTarget.value)}
          />
          <span aria-live="polite">{typed && `${found.length || 'None'} found`}</span>
        </span>
      )}
    </div>
  );
}

export function Field({
  label,
  name,
  value = '',
  hint,
  isNumber,
}: Control & { hint?: string; isNumber?: boolean }) {
  return (
    <div class="control">
      <label>
        <span>{label}</span>
        <input
          name={name}
          size={isNumber ? 8 : 18}
          inputMode={isNumber ? 'decimal' : 'search'}
          placeholder={hint}
          value={value}
          onChange={({ currentTarget }) => choose({ [name]: currentTarget.value.trim() })}
        />
      </label>
    </div>
  );
}
